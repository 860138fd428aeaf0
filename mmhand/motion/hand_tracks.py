"""Each hand's joints, place and priors at evenly spaced times: what the network reads."""

import numpy as np
import scipy

from mmhand.media.poses import Poses
from mmhand.motion.buffers import wrist_turns
from mmhand.motion.rotation import accumulate, twist_steps
from mmhand.motion.skeleton import PALM, palm_length

# A track's channels. Lengths are in palms, and the priors are cumulative radians.
JOINTS = slice(0, 63)  # about the palm's centre
PLACE = slice(63, 66)  # x and y from the picture's centre, and depth from its median
AWAY = slice(66, 68)  # from where the hand has lately been
NEARNESS = slice(68, 69)  # the log of its size in the picture, over its usual size
PRIORS = slice(69, 71)  # rotation and direction
IN_VIEW = 71
CHANNELS = 72

# A hand that is lost for no longer than this is taken to have moved straight on.
BRIDGED_GAP_S = 1.0
_LATELY_S = 20.0


def resampled(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(T, ...) at fractional indices, linearly. Places outside take the nearest end."""
    places = np.clip(places, 0, len(rows) - 1)
    before = places.astype(int)
    share = (places - before).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    first, result = rows[before], rows[np.minimum(before + 1, len(rows) - 1)]
    result -= first
    result *= share
    result += first
    return result


def in_view(seen_s: np.ndarray, times_s: np.ndarray, frame_s: float) -> np.ndarray:
    """Whether each of `times_s` is in a frame of `seen_s`, or in a short gap between two."""
    padded = np.concatenate([[-np.inf], seen_s, [np.inf]])
    after = np.searchsorted(padded, times_s + 1e-6)
    is_bridged = padded[after] - padded[after - 1] <= BRIDGED_GAP_S + frame_s
    return is_bridged | (times_s - padded[after - 1] < frame_s - 1e-6)


def seen_in_timelines(poses: Poses, per_hand: bool) -> np.ndarray:
    """(T, 2) bool, or (T, 1) for either hand."""
    return poses.seen if per_hand else poses.seen[:, :1] | poses.seen[:, 1:]


def _spread(points: np.ndarray) -> np.ndarray:
    flat = points[..., :2] - points[:, :1, :2]
    return np.sqrt(np.einsum("tjd,tjd->t", flat, flat)) + 1e-9


def _one_hand(poses: Poses, hand: int, times_s: np.ndarray) -> tuple[np.ndarray, float]:
    """(times, CHANNELS) but for `AWAY`, and the pixels in a palm; NaN if they cannot be told."""
    space, pixels = poses.keypoints_3d[:, hand], poses.keypoints_2d[:, hand]
    priors = np.transpose([accumulate(twist_steps(space)), wrist_turns(poses, hand).cumsum()])
    middle_px = np.divide(poses.image_size, 2)
    if np.isnan(space[:, 0, 0]).all():
        space = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
    elif np.isnan(pixels[:, 0, 0]).all():
        pixels, middle_px = space[..., :2], 0 * middle_px
    # An estimator may know a hand's place in frames where it cannot give the joints.
    placed = np.isfinite(pixels[:, 0, 0])
    clear, track = (
        placed & np.isfinite(space[:, 0, 0]),
        np.zeros((len(times_s), CHANNELS), np.float32),
    )
    if not np.isfinite(palm := palm_length(space[clear])):
        return track, np.nan

    def in_time(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
        places = np.interp(times_s, poses.timestamps_s[known], np.arange(len(rows)))
        return resampled(rows.reshape(len(rows), -1), places)

    space = space[clear] / palm
    centre = space[:, PALM].mean(1)
    # Unlike a bone's length in the picture, this does not shrink as the hand tilts.
    palms_px = _spread(pixels[clear]) / _spread(space)
    palm_px = float(np.median(palms_px))
    track[:, JOINTS] = in_time(clear, space - centre[:, None])
    track[:, PLACE][:, :2] = in_time(
        placed, (pixels[placed][:, PALM].mean(1) - middle_px) / palm_px
    )
    track[:, PLACE][:, 2:] = in_time(clear, centre[:, 2] - np.median(centre[:, 2]))
    track[:, NEARNESS] = in_time(clear, np.log(palms_px / palm_px))
    track[:, PRIORS] = in_time(placed, priors[placed])
    track[:, IN_VIEW] = in_view(poses.timestamps_s[placed], times_s, 1 / poses.fps)
    return track, palm_px


def hand_tracks(poses: Poses, times_s: np.ndarray) -> np.ndarray:
    """(times, 2, CHANNELS) float32 at evenly spaced `times_s`; zeros for a hand never seen."""
    tracks = np.zeros((len(times_s), 2, CHANNELS), np.float32)
    step_s = times_s[1] - times_s[0] if len(times_s) > 1 else 1.0
    palms_px = np.full(2, np.nan)
    for hand in np.flatnonzero(poses.seen.any(0)).tolist():
        track, palms_px[hand] = _one_hand(poses, hand, times_s)
        place, weights = track[:, PLACE][:, :2].astype(float), track[:, IN_VIEW, None] + 1e-3
        width = min(round(_LATELY_S / step_s), 2 * len(times_s))
        sums = scipy.ndimage.uniform_filter1d(
            np.hstack([place * weights, weights]), width, 0, mode="constant"
        )
        track[:, AWAY] = place - sums[:, :2] / sums[:, 2:]
        tracks[:, hand] = track
    if np.isfinite(palms_px).all():  # one unit for both, so that their places can be compared
        tracks[..., PLACE][..., :2] *= (palms_px / palms_px.mean())[:, None]
    return tracks
