"""What a hand's track alone says of the work: when it moved, how far, and how often to and fro.

Lengths are in the picture, in palm lengths (wrist to middle knuckle), so that they do not depend
on the camera's distance.
"""

import itertools
from typing import NamedTuple

import numpy as np
import scipy

from mmhand.media.poses import Poses
from mmhand.motion.skeleton import FINGERTIPS, PALM, palm_length
from mmhand.motion.swings import swings

_SMOOTHING_S = 0.1
# Speed is taken over this long: real movement grows with time, and jitter does not.
_SPEED_SPAN_S = 0.3
_MOVING_PALMS_PER_S = 0.4
# Over a longer gap, nothing is known of where the hand went.
_BRIDGED_S = 0.25
# The way and the size of the main movement are judged anew in each stretch of about this length.
_STRETCH_S = 30.0
# A turning point is left by this share of the stretch's range, and by this many palm lengths.
_REVERSAL_SHARE, _MIN_REVERSAL_PALMS = 0.3, 0.12
# Repetitions come this many in a row, each within this factor of the time of the one before.
_MIN_IN_A_ROW, _MAX_PACE_CHANGE = 3, 2.5


class Activity(NamedTuple):
    """The three times add up to the recording's. `repeating_s` is what the repetitions took."""

    moving_s: float
    still_s: float
    unseen_s: float
    path_palms: float
    repetitions: int
    repeating_s: float
    unseen_spans_s: list[list[float]]

    @property
    def per_minute(self) -> float | None:
        return 60 * self.repetitions / self.repeating_s if self.repetitions else None


def _odd_frames(seconds: float, fps: float) -> int:
    return 2 * int(seconds * fps / 2) + 1


def _speeds(joints: np.ndarray, fps: float) -> np.ndarray:
    """(T,) for (T, joints, 2). By the room that they take, so that a quick to and fro counts too."""
    window = max(_odd_frames(_SPEED_SPAN_S, fps), 3)
    room = scipy.ndimage.maximum_filter1d(joints, window, axis=0) - scipy.ndimage.minimum_filter1d(
        joints, window, axis=0
    )
    return np.linalg.norm(room, axis=-1).mean(1) * fps / (window - 1)


def _main_movement(times_s: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(T,) how far the joints are along their main way, in least reversals."""
    flat, parts = joints.reshape(len(joints), -1), []
    earlier = np.zeros(flat.shape[1])
    count = int(np.clip(round(np.ptp(times_s) / _STRETCH_S), 1, len(flat)))
    for stretch in np.array_split(flat, count):
        centred = stretch - stretch.mean(0)
        way = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        earlier = way if way @ earlier >= 0 else -way
        along = centred @ earlier / np.sqrt(joints.shape[1])
        low, high = np.percentile(along, [5, 95])
        least = max(_REVERSAL_SHARE * (high - low), _MIN_REVERSAL_PALMS)
        parts.append((along - (low + high) / 2) / least)
    return np.concatenate(parts)


def _repetitions(times_s: np.ndarray, along: np.ndarray) -> tuple[int, float]:
    """How many times the curve went there and back at a steady pace, and how long that took."""
    halfway = [
        first + int(np.argmax(np.abs(along[first : last + 1] - along[first]) >= 1))
        for first, last in swings(along.tolist(), 1.0)
    ]
    # Each swing is timed as it gets under way, since a turning point may lie anywhere in a rest.
    periods_s = times_s[halfway[2:]] - times_s[halfway[:-2]]
    changes = np.abs(np.log(periods_s[2:] / periods_s[:-2])) > np.log(_MAX_PACE_CHANGE)
    count, total_s = 0, 0.0
    for steady, run in itertools.groupby(enumerate(changes), lambda each: not each[1]):
        places = [place for place, _ in run]
        own = periods_s[places[0] : places[-1] + 3]
        if steady and (whole := (len(own) + 2) // 2) >= _MIN_IN_A_ROW:
            count, total_s = count + whole, total_s + whole * float(own.mean())
    return count, total_s


def hand_activity(poses: Poses, hand: int) -> Activity:
    edges_s = np.append(poses.timestamps_s, poses.duration_s)
    points = poses.keypoints_2d[:, hand]
    if np.isnan(points[:, 0, 0]).all():  # a sensor's poses may have no pixels
        points = poses.keypoints_3d[:, hand, :, :2]
    seen = np.isfinite(points[:, 0, 0])
    gaps = np.flatnonzero(np.diff(np.concatenate([[False], ~seen, [False]])))
    spans_s = edges_s[gaps].reshape(-1, 2).tolist()
    times_s, shown_s = poses.timestamps_s[seen], np.diff(edges_s)[seen]
    unseen_s = max(poses.duration_s - float(shown_s.sum()), 0.0)
    if not seen.any():
        return Activity(0.0, 0.0, unseen_s, 0.0, 0, 0.0, spans_s)

    pixels = points[seen]
    joints = pixels[:, PALM + FINGERTIPS] / np.nan_to_num(palm_length(pixels), nan=1.0)
    window, moving_s, path = _odd_frames(_SMOOTHING_S, poses.fps), 0.0, 0.0
    breaks = np.flatnonzero(np.diff(times_s) > max(_BRIDGED_S, 1.5 / poses.fps)) + 1
    for run in itertools.starmap(slice, itertools.pairwise([0, *breaks, len(times_s)])):
        steady = scipy.ndimage.median_filter(joints[run], (window, 1, 1), mode="nearest")
        joints[run] = scipy.ndimage.uniform_filter1d(steady, window, axis=0, mode="nearest")
        moves = _speeds(joints[run], poses.fps) > _MOVING_PALMS_PER_S
        steps = np.linalg.norm(np.diff(joints[run, : len(PALM)].mean(1), axis=0), axis=-1)
        moving_s += float(shown_s[run][moves].sum())
        path += float(steps[moves[1:]].sum())
    repetitions = _repetitions(times_s, _main_movement(times_s, joints))
    if moving_s < repetitions[0] * _SPEED_SPAN_S:  # a hand at rest only sways
        repetitions = 0, 0.0
    still_s = max(float(shown_s.sum()) - moving_s, 0.0)
    return Activity(moving_s, still_s, unseen_s, path, *repetitions, spans_s)
