"""The rotation prior (the Ego-Bi paper's Eq. 3 to 9)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import scipy

from mmhand.motion.skeleton import (
    JOINT_SETS,
    Method,
    activity,
    check_choice,
    grasp_axis,
    joint_travel,
)

Joints = Literal["hand", "knuckles", "palm", "fingertips"] | Sequence[int]
Dominant = Literal["sequence", "frame", "left", "right"]

# Points whose second axis is under this share of their first (as variances) lie on a line.
_COLLINEAR = 1e-4
# Between two frames no hand turns this far, changes shape this much, or becomes its mirror image.
_MAX_STEP_RAD = np.pi / 2
_MAX_MISFIT = 0.5
_MIRROR_ADVANTAGE = 4.0
_DOMINANCE_LAG = 6


def fit_steps(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kabsch between consecutive frames of (T, joints, 3).

    Returns:
        Rotation vectors (T - 1, 3) in radians, zero across a gap or for points on a line; and
        (T - 1,), whether both frames are there and can be one hand.
    """
    centred = points - points.mean(1, keepdims=True)
    spread = np.einsum("tjd,tjd->t", centred, centred)
    present = np.isfinite(spread) & (spread > 0)
    steps = np.flatnonzero(present[:-1] & present[1:])
    vectors = np.zeros((max(len(points) - 1, 0), 3))
    one_hand = np.zeros(len(vectors), bool)
    if not len(steps):
        return vectors, one_hand

    u, singular, vt = np.linalg.svd(centred[steps + 1].transpose(0, 2, 1) @ centred[steps])
    handedness = np.sign(np.linalg.det(u @ vt))
    u[:, :, 2] *= handedness[:, None]
    fitted = scipy.spatial.transform.Rotation.from_matrix(u @ vt).as_rotvec()
    vectors[steps] = fitted * (singular[:, 1:2] > _COLLINEAR * singular[:, :1])

    # What the best rotation leaves unexplained, and what it would if it might also mirror.
    size = 2 * np.sqrt(spread[steps] * spread[steps + 1])
    misfit = 2 - 4 * (singular[:, :2].sum(1) + handedness * singular[:, 2]) / size
    mirrored_misfit = 2 - 4 * singular.sum(1) / size
    one_hand[steps] = (
        (np.linalg.norm(fitted, axis=1) < _MAX_STEP_RAD)
        & (misfit < _MAX_MISFIT**2)
        & (misfit <= _MIRROR_ADVANTAGE * mirrored_misfit + 1e-6)
    )
    return vectors, one_hand


def joints_of(joints: Joints) -> list[int]:
    if isinstance(joints, str):
        check_choice("joints", joints, tuple(JOINT_SETS))
        return list(JOINT_SETS[joints])
    return list(joints)


def twist_steps(
    hand: np.ndarray, *, method: Method = "robust", joints: Joints | None = None
) -> np.ndarray:
    """(T - 1,) radians that one hand, (T, 21, 3), turns about its grasp axis; NaN where unknown."""
    check_choice("method", method, ("robust", "paper"))
    if joints is None:
        joints = "fingertips" if method == "paper" else "hand"
    joints = joints_of(joints)
    hand = np.asarray(hand, np.float64)
    whole_hand = len(set(joints)) == 21
    vectors, known = fit_steps(hand if whole_hand else hand[:, joints])
    axis = grasp_axis(hand)
    if method == "paper":
        return np.sign((vectors * axis[:-1]).sum(1)) * np.linalg.norm(vectors, axis=1)

    if not whole_hand:
        known = fit_steps(hand)[1]
    # Both frames' axes count alike, so that a step backwards is exactly the negative.
    axis = axis[:-1] + axis[1:]
    length = np.maximum(np.linalg.norm(axis, axis=1), np.finfo(float).tiny)
    return np.where(known, (vectors * axis).sum(1) / length, np.nan)


def accumulate(steps: np.ndarray) -> np.ndarray:
    """(T - 1,) steps to (T,) sums from 0, in which a gap adds nothing."""
    return np.concatenate([[0.0], np.nancumsum(steps)])


def rotation_prior(
    keypoints_3d: np.ndarray,
    *,
    method: Method = "robust",
    joints: Joints | None = None,
    dominant: Dominant = "sequence",
) -> np.ndarray:
    """How far the dominant hand has turned about its palm-to-fingertips axis.

    Positive is by the right-hand rule: the way a normal screw tightens, for either hand.

    Args:
        keypoints_3d: (T, 2, 21, 3), left hand first, in any one unit; NaN where missing.
        method: "robust" fits the whole hand, keeps only the part of each step that is about the
            axis, and skips steps that no hand can make. "paper" is Eq. 9 on three fingertips.
        joints: which joints to fit. Only "fingertips" sees a screw rolled between the fingers.
        dominant: the hand that moves more over the "sequence", in each "frame", or a fixed one.

    Returns:
        (T,) cumulative radians.
    """
    keypoints = np.asarray(keypoints_3d)
    if keypoints.shape[1:] != (2, 21, 3):
        raise ValueError(f"keypoints_3d has the shape (T, 2, 21, 3), not {keypoints.shape}")
    check_choice("dominant", dominant, ("sequence", "frame", "left", "right"))
    if len(keypoints) < 2:
        return np.zeros(len(keypoints))
    if dominant == "frame":
        left, right = (twist_steps(keypoints[:, h], method=method, joints=joints) for h in (0, 1))
        travel = joint_travel(keypoints)
        return accumulate(np.where(travel[:, 0] > travel[:, 1], left, right))
    if dominant == "sequence":
        moved = activity(keypoints, _DOMINANCE_LAG)
        moved = moved if moved.any() else activity(keypoints, 1)
        dominant = "left" if moved[0] > moved[1] else "right"
    hand = keypoints[:, int(dominant == "right")]
    return accumulate(twist_steps(hand, method=method, joints=joints))
