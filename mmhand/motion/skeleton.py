"""The 21 joints, and what is measured directly on them."""

from typing import Literal

import numpy as np

Method = Literal["robust", "paper"]

WRIST = 0
PALM = (0, 5, 9, 13, 17)
# Eq. 3 and 4: the tips of thumb, index and middle finger; the wrist and the outer knuckles.
GRASP_TIPS = (4, 8, 12)
PALM_CORNERS = (0, 5, 17)
FINGERTIPS = (4, 8, 12, 16, 20)
# The palm and the first bone of each finger.
KNUCKLES = (0, 1, 2, 5, 6, 9, 10, 13, 14, 17, 18)
JOINT_SETS = {
    "hand": tuple(range(21)),
    "knuckles": KNUCKLES,
    "palm": PALM,
    "fingertips": GRASP_TIPS,
}
BONES = tuple((WRIST if joint % 4 == 1 else joint - 1, joint) for joint in range(1, 21))


def check_choice(name: str, value: object, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} is one of {allowed}, not {value!r}")


def grasp_axis(hand: np.ndarray) -> np.ndarray:
    """Eq. 5: from the palm's centre to the fingertips'. (..., 21, 3) to (..., 3)."""
    return hand[..., GRASP_TIPS, :].mean(-2) - hand[..., PALM_CORNERS, :].mean(-2)


def palm_length(hand: np.ndarray) -> float:
    """The median distance from wrist to middle knuckle over (T, 21, dims); NaN if never seen."""
    lengths = np.linalg.norm(hand[:, 9] - hand[:, WRIST], axis=-1)
    lengths = lengths[lengths > 0]
    return float(np.median(lengths)) if len(lengths) else np.nan


def joint_travel(keypoints: np.ndarray, lag: int = 1) -> np.ndarray:
    """(T - lag, 2): how far each hand's joints move in `lag` frames; 0 across a gap."""
    moved = keypoints[lag:] - keypoints[:-lag]
    distance = np.sqrt(np.einsum("thjd,thjd->thj", moved, moved)).mean(-1)
    present = np.asarray(keypoints.any((2, 3)))  # some tools store a missing hand as zeros
    return np.nan_to_num(distance, posinf=0.0) * (present[lag:] & present[:-lag])


def activity(keypoints: np.ndarray, lag: int) -> np.ndarray:
    """(2,): each hand's movement over (T, 2, 21, dims), to choose the dominant one.

    Real movement grows with the lag and an estimator's jitter does not, so comparing frames
    some way apart keeps a still but noisy hand from winning.
    """
    lag = max(min(lag, len(keypoints) // 2), 1)
    return joint_travel(keypoints, lag).sum(0, dtype=np.float64)
