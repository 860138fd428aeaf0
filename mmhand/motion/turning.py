"""How a hand turns about the axis of the thing that it holds, be that a screwdriver or a lid."""

import numpy as np
import scipy

from mmhand.media.poses import Poses
from mmhand.motion.rotation import Joints, accumulate, fit_steps, joints_of
from mmhand.motion.skeleton import PALM, WRIST
from mmhand.motion.swings import MIN_SWING_RAD, swings

# A held thing's axis leaves the hand between the fingers' line (a screwdriver) and the palm's
# normal (a lid), and leans little to either side: about that third axis, the wrist only bends.
_TILT, _LEAN = (
    grid.ravel() for grid in np.radians(np.meshgrid(np.arange(0, 91, 10), np.arange(-20, 21, 10)))
)
_AXES = np.column_stack(
    [np.cos(_TILT) * np.cos(_LEAN), np.sin(_TILT) * np.cos(_LEAN), np.sin(_LEAN)]
)
# The axis is the one about which the hand turns most around each moment, jitter aside.
_JITTER_S, _AXIS_S = 0.25, 1.5
# In so short a gap, a hand cannot turn far enough for its way to be in doubt.
_MAX_GAP_S = 0.2
# A faster twist is an estimator changing its mind about a half-hidden hand.
_MAX_RAD_PER_S = np.radians(900)
_BLOCK = 4096


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _palm_frames(joints: np.ndarray, hand: int) -> np.ndarray:
    """(T, 3, 3), in rows: towards the knuckles, out of the palm, and across it."""
    bones = joints[:, PALM[1:]] - joints[:, WRIST, None]
    along = _unit(bones.mean(1))
    across = _unit(np.cross(along, np.cross(bones[:, 0], bones[:, -1]) * (2 * hand - 1)))
    return np.stack([along, np.cross(across, along), across], 1)


def axis_of(turn: np.ndarray) -> np.ndarray:
    """(3,): the axis of a held thing about which most of this rotation vector is clockwise."""
    return _AXES[(_AXES @ turn).argmax()]


def turn_steps(spin: np.ndarray, fps: float) -> np.ndarray:
    """(T - 1,) radians of `palm_spin` about the axis, positive the way that a screw tightens."""
    known = np.nan_to_num(spin)
    smooth = scipy.ndimage.gaussian_filter1d(known, _JITTER_S * fps, axis=0, mode="constant")
    energy = smooth[:, :, None] * smooth[:, None]
    energy = scipy.ndimage.gaussian_filter1d(
        energy, _AXIS_S * fps, axis=0, mode="constant"
    ).reshape(-1, 9)
    squares = np.einsum("ai,aj->ija", _AXES, _AXES).reshape(9, -1)
    blocks = np.array_split(energy, len(energy) // _BLOCK + 1)
    axes = _AXES[np.concatenate([(block @ squares).argmax(1) for block in blocks])]
    # A thing keeps its axis through a swing, however slow, so two tilts do not add up to a turn.
    curve = accumulate((known * axes).sum(1))
    for first, last in swings(curve.tolist(), MIN_SWING_RAD):
        way = np.sign(curve[last] - curve[first])
        axes[first:last] = axis_of(way * known[first:last].sum(0))
    return (spin * axes).sum(1)


def palm_spin(poses: Poses, hand: int, joints: Joints) -> np.ndarray:
    """(T - 1, 3) rotation vectors between frames, along the palm's own axes; NaN where unknown.

    Only frames with clear joints count. The turn across a short gap is spread over it.
    """
    times_s, frames = poses.timestamps_s, np.flatnonzero(poses.clear[:, hand])
    spin = np.full((max(len(poses) - 1, 0), 3), np.nan)
    if len(frames) < 2:
        return spin
    points = poses.keypoints_3d[frames, hand].astype(np.float64)
    points -= points[:, PALM].mean(1, keepdims=True)
    # The median of three frames takes out a glitch, and leaves a steady turn as it is.
    inner = np.flatnonzero(frames[2:] - frames[:-2] == 2) + 1
    before, after = points[inner - 1], points[inner + 1]
    points[inner] = points[inner].clip(np.minimum(before, after), np.maximum(before, after))
    vectors, known = fit_steps(points[:, joints_of(joints)])[0], fit_steps(points)[1]
    seconds, spans = np.diff(times_s[frames]), np.diff(frames)
    known &= np.linalg.norm(vectors, axis=1) < _MAX_RAD_PER_S * np.clip(seconds, 1 / 30, 1 / 10)
    known &= (spans == 1) | (seconds <= _MAX_GAP_S)
    palms = _palm_frames(points, hand)
    own = np.einsum("tij,tj->ti", _unit(palms[:-1] + palms[1:]), vectors) / spans[:, None]
    spin[frames[0] : frames[-1]] = np.repeat(np.where(known[:, None], own, np.nan), spans, 0)
    return spin
