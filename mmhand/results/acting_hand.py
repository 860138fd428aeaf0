"""Which hand did an action whose labels name none."""

import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.media.video import frames_between
from mmhand.motion.skeleton import palm_length

# Over this long, real movement outgrows an estimator's jitter.
_LAG_S = 0.2
# A hand that is seen this shortly before and after is still at work, hidden by its own grip.
_HIDDEN_S = 5.0


class ActingHand:
    """The hand that moves faster while it is seen.

    How long each is seen has no part in it: an estimator keeps the hand that lies still on a
    thing far better than the one that works on it.
    """

    def __init__(self, poses: Poses) -> None:
        self._times_s, self._seen = poses.timestamps_s, poses.seen
        lag = max(min(round(_LAG_S * poses.fps), len(poses) // 2), 1)
        self._speeds = np.full((len(poses), 2), np.nan)
        if self._seen.any(0).all():
            # The picture has a hand's place even where an estimator gives no joints in space.
            has_pixels = np.isfinite(poses.keypoints_2d[:, :, 0, 0]).any()
            points = poses.keypoints_2d if has_pixels else poses.keypoints_3d
            moved = np.linalg.norm(points[lag:] - points[:-lag], axis=3).mean(2)
            palms = [palm_length(points[:, hand]) for hand in (0, 1)]
            self._speeds[lag // 2 :][: len(moved)] = moved / palms

    def _during(self, values: np.ndarray, start_s: float, end_s: float) -> np.ndarray:
        frames = frames_between(self._times_s, start_s, end_s)
        return values[frames.start : frames.stop]

    def _speed(self, hand: int, start_s: float, end_s: float) -> float:
        speeds = self._during(self._speeds[:, hand], start_s, end_s)
        around = (start_s - _HIDDEN_S, start_s), (end_s, end_s + _HIDDEN_S)
        if np.isnan(speeds).all() and all(
            self._during(self._seen[:, hand], *s).any() for s in around
        ):
            speeds = self._during(self._speeds[:, hand], around[0][0], around[1][1])
        return -1.0 if np.isnan(speeds).all() else float(np.nanmedian(speeds))

    def __call__(self, start_s: float, end_s: float) -> str:
        seen = self._during(self._seen, start_s, end_s).sum(0)
        left, right = ((self._speed(hand, start_s, end_s), seen[hand]) for hand in (0, 1))
        return HANDS[int(right >= left)]
