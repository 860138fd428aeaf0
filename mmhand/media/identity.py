"""Turns an estimator's hands, frame by frame, into a left and a right hand through time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhand.media.poses import Poses

# Two finds closer than this, in hand sizes, are one hand found twice.
_DUPLICATE_DISTANCE = 0.15
# Beyond this gap, a hand's last place says nothing about who it is now.
_MEMORY_S = 0.5
# A hand that stays in place keeps its side until the estimator has disagreed for about this long.
_PATIENCE_S = 0.3
_SUREST = 0.98


class Hand(NamedTuple):
    """One find: (21, 3) metres, (21, 2) pixels, the chance that it is a right hand, its score."""

    keypoints_3d: np.ndarray
    keypoints_2d: np.ndarray
    p_right: float
    score: float


def chirality(keypoints_3d: np.ndarray) -> np.ndarray:
    """(..., 21, 3) to (...): positive for the shape of a right hand, negative for a left one.

    Fingers and thumb bend to the palm's side, whichever way the hand is turned. A flat hand
    gives about 0, and a fist about 1.
    """
    joints = keypoints_3d - keypoints_3d[..., :1, :]
    normal = np.cross(joints[..., 5, :], joints[..., 17, :])
    tips = joints[..., 4::4, :].mean(-2)
    size = np.linalg.norm(normal, axis=-1) * np.linalg.norm(joints[..., 9, :], axis=-1) / 2
    return (normal * tips).sum(-1) / np.maximum(size, 1e-20)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between (..., 21, 2) hands, in hand sizes."""
    size = sum(np.linalg.norm(np.ptp(hand, axis=-2), axis=-1) for hand in (first, second)) / 2
    return np.linalg.norm(first - second, axis=-1).mean(-1) / np.maximum(size, 1e-9)


class HandTracker:
    """Holds up to two finds for each frame, in arrays no larger than the poses themselves."""

    def __init__(self, timestamps_s: np.ndarray, image_size: tuple[int, int]) -> None:
        self._times, self._size = timestamps_s, image_size
        self._3d = np.full((len(timestamps_s), 2, 21, 3), np.nan, np.float32)
        self._2d = np.full((len(timestamps_s), 2, 21, 2), np.nan, np.float32)
        self._p_right = np.full((len(timestamps_s), 2), 0.5)
        self._scores = np.zeros((len(timestamps_s), 2), np.float32)

    def add(self, frame: int, hands: Sequence[Hand]) -> None:
        """Keeps the two surest that are not the same hand."""
        kept: list[Hand] = []
        for hand in sorted(hands, key=lambda hand: -hand.score):
            whole = np.isfinite(hand.keypoints_3d).all() and np.isfinite(hand.keypoints_2d).all()
            near = (_distance(hand.keypoints_2d, other.keypoints_2d) for other in kept)
            if whole and hand.keypoints_3d.any() and min(near, default=1) > _DUPLICATE_DISTANCE:
                kept.append(hand)
        for slot, hand in enumerate(kept[:2]):
            at = frame, slot
            self._3d[at], self._2d[at], self._p_right[at], self._scores[at] = hand

    def _first_is_right(self, frames: np.ndarray) -> np.ndarray:
        """The likeliest side of each frame's first find (Viterbi); the second takes the other."""
        p = self._p_right[frames].clip(1 - _SUREST, _SUREST)
        log_odds = np.log(p / (1 - p))
        evidence = log_odds[:, 0] - log_odds[:, 1]

        # Positive where the first find continues the frame before's first find.
        points, gaps = self._2d[frames], np.diff(self._times[frames])
        alike = np.zeros(len(gaps))
        for before in (0, 1):
            for after in (0, 1):
                # From 1 for the same place, to -0.3 for a place that must be the other hand's.
                distance = _distance(points[:-1, before], points[1:, after])
                closeness = np.nan_to_num(1.3 * np.exp(-((distance / 0.4) ** 2)) - 0.3)
                alike += closeness if before == after else -closeness
        frames_of_patience = max(_PATIENCE_S / np.median(gaps), 1.5) if len(gaps) else 0
        alike *= (gaps <= _MEMORY_S) * frames_of_patience * np.log(_SUREST / (1 - _SUREST))

        # With two states, the forward pass needs only the right side's lead over the left's.
        lead = evidence.copy()
        for t, link in enumerate(alike.tolist()):
            lead[t + 1] += np.sign(link) * min(max(lead[t], -abs(link)), abs(link))
        right = lead >= 0
        for t in np.flatnonzero(np.abs(lead[:-1]) <= np.abs(alike))[::-1]:
            right[t] = right[t + 1] == (alike[t] > 0)
        return right

    def poses(self, estimator: str) -> Poses:
        """Call once: the finds are put in their places without a copy."""
        frames = np.flatnonzero(np.isfinite(self._2d[:, 0, 0, 0]))
        swap = frames[self._first_is_right(frames)]
        for array in (self._3d, self._2d, self._p_right, self._scores):
            array[swap] = array[swap, ::-1]
        # An estimator that took a hand for the other one may have mirrored it in depth to fit.
        frame, side = np.nonzero((self._p_right > 0.5) != [False, True])
        mirrored = chirality(self._3d[frame, side]) * (2 * side - 1) < 0
        self._3d[frame[mirrored], side[mirrored], :, 2] *= -1
        return Poses(self._3d, self._2d, self._scores, self._times, self._size, estimator)
