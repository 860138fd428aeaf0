"""Both priors from a stretch of poses, as the data pipeline computes them."""

import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.motion.direction import turn_angles
from mmhand.motion.grip import tool_steps
from mmhand.motion.rotation import Dominant, Joints, accumulate, twist_steps
from mmhand.motion.skeleton import (
    GRASP_TIPS,
    WRIST,
    Method,
    activity,
    check_choice,
    joint_travel,
    palm_length,
)

_DEAD_BAND_PALMS = 0.25
_DOMINANCE_LAG_S = 0.2
# A wrist that seems to move faster than this, about 4 m/s, has jumped to the other hand.
_MAX_PALMS_PER_S = 45.0


def dominant_hand(poses: Poses) -> int:
    """0 or 1: the hand that moves more, in palm lengths, in the picture and in space together."""
    for lag in (round(_DOMINANCE_LAG_S * poses.fps), 1):
        moved = np.zeros(2)
        for points in (poses.keypoints_2d, poses.keypoints_3d):
            palms = np.array([palm_length(points[:, hand]) for hand in (0, 1)])
            moved += np.nan_to_num(activity(points, lag) / palms)
        if moved.any():
            return int(moved[1] >= moved[0])
    return int(poses.seen[:, 1].sum() >= poses.seen[:, 0].sum())


def _jumps(track_px: np.ndarray, palm_px: float, poses: Poses) -> np.ndarray:
    """(T - 1,) bool: the steps that are too fast for a hand."""
    speed = np.linalg.norm(np.diff(track_px, axis=0), axis=1) / np.diff(poses.timestamps_s)
    # At a high frame rate, jitter alone would be that fast.
    return speed > palm_px * max(_MAX_PALMS_PER_S, poses.fps)


def _track_turns(track_px: np.ndarray, poses: Poses, hand: int, method: Method) -> np.ndarray:
    track, palm = (
        track_px.astype(np.float64),
        np.nan_to_num(palm_length(poses.keypoints_2d[:, hand].astype(np.float64))),
    )
    if method != "paper":
        jumps = np.flatnonzero(_jumps(track, palm, poses))
        track[np.concatenate([jumps, jumps + 1])] = np.nan
    return turn_angles(track, method=method, min_step_px=_DEAD_BAND_PALMS * palm)


def wrist_turns(poses: Poses, hand: int, method: Method = "robust") -> np.ndarray:
    """(T,) radians that one wrist's track turns at each frame."""
    return _track_turns(poses.keypoints_2d[:, hand, WRIST], poses, hand, method)


def tool_priors(poses: Poses, *, joints: Joints | None = None) -> np.ndarray:
    """(2, T) cumulative radians, as `hand_priors`, for the tool in place of the hand.

    Rotation leaves out the strokes made with a loose grip, and adds both hands', as with a jar
    and its lid. Direction follows the fingertips relative to the other hand, which takes out
    the camera's own motion wherever that hand is seen.
    """
    if len(poses) < 2:
        return np.zeros((2, len(poses)))
    left, right = (
        tool_steps(twist_steps(own, joints=joints), own, poses.fps)
        for own in poses.keypoints_3d.swapaxes(0, 1)
    )

    hand = dominant_hand(poses)
    pixels = poses.keypoints_2d.astype(np.float64)
    tips, other = pixels[:, hand, GRASP_TIPS].mean(1), pixels[:, 1 - hand].mean(1)
    shared = np.nan_to_num(np.diff(other, axis=0))
    shared[_jumps(other, palm_length(pixels[:, 1 - hand]), poses)] = 0
    tips[1:] -= shared.cumsum(0)
    return np.stack([accumulate(left + right), _track_turns(tips, poses, hand, "robust").cumsum()])


def hand_priors(
    poses: Poses,
    *,
    method: Method = "robust",
    joints: Joints | None = None,
    dominant: Dominant = "sequence",
) -> np.ndarray:
    """(2, T) cumulative radians: rotation and direction, with `rotation_prior`'s options."""
    check_choice("dominant", dominant, ("sequence", "frame", *HANDS))
    if len(poses) < 2:
        return np.zeros((2, len(poses)))

    def steps(hand: int) -> np.ndarray:
        twist = twist_steps(poses.keypoints_3d[:, hand], method=method, joints=joints)
        return np.stack([twist, wrist_turns(poses, hand, method)[1:]])

    if dominant == "frame":
        travel = joint_travel(poses.keypoints_3d)
        chosen = np.where(travel[:, 0] > travel[:, 1], steps(0), steps(1))
    else:
        chosen = steps(dominant_hand(poses) if dominant == "sequence" else HANDS.index(dominant))
    return np.stack([accumulate(row) for row in chosen])


def moving_average(values: np.ndarray, window: int) -> np.ndarray:
    """Eq. 10 over (T,), for an odd window. The ends are mirrored through themselves, and stay put."""
    padded = np.pad(values, window // 2, mode="reflect", reflect_type="odd")
    return np.convolve(padded, np.full(window, 1 / window), mode="valid")


def motion_buffers(priors: np.ndarray, *, length: int = 512, smoothing: int = 3) -> np.ndarray:
    """Appendix C: (2, T) priors, smoothed and resampled to (2, `length`) float32 radians."""
    if smoothing % 2 != 1:
        raise ValueError(f"smoothing is an odd number of frames, not {smoothing}")
    frames = np.arange(priors.shape[1])
    places = np.linspace(0, frames[-1], length)
    buffers = [np.interp(places, frames, moving_average(prior, smoothing)) for prior in priors]
    return np.array(buffers, np.float32)
