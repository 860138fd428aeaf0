"""The timeline's pipeline: load a recording's tracks, and perhaps cut a stretch of them."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mmhand.annotations.recordings import IGNORED
from mmhand.errors import InputError
from mmhand.media.poses import MAX_FRAMES
from mmhand.motion.hand_tracks import IN_VIEW, hand_tracks, resampled
from mmhand.pipelines.step import Results, Step, poses_of

FULL_FRAME_RATE = 30.0


@dataclass(frozen=True)
class Tracks:
    """Both hands at the evenly spaced `times_s`.

    Attributes:
        motion: (times, 2, CHANNELS).
        appearance: (pictures, 2, dims) image features, one for every `appearance_stride` times.
    """

    times_s: np.ndarray
    motion: np.ndarray
    appearance: np.ndarray | None = None
    appearance_stride: int = 1

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def nbytes(self) -> int:
        return self.motion.nbytes

    def at(self, places: np.ndarray) -> np.ndarray:
        """(places, 2, channels) at fractional indices."""
        rows = resampled(self.motion, places)
        if self.appearance is None:
            return rows
        return np.concatenate(
            [rows, resampled(self.appearance, places / self.appearance_stride)], 2
        )


class LoadTracks(Step):
    """Adds the ``tracks`` of ``clip``. A data set's are computed once, and held in memory.

    Args:
        frame_rate: frames a second that the network reads, whatever the recording's own rate.
            `mmhand train` replaces "auto" by one that suits the shortest steps.
    """

    needs = {"poses"}

    def __init__(self, frame_rate: float | Literal["auto"] = FULL_FRAME_RATE) -> None:
        self.frame_rate = FULL_FRAME_RATE if frame_rate == "auto" else frame_rate
        self._kept: dict[Any, Tracks] = {}

    def load(self, results: Results) -> Tracks:
        clip = results["clip"]
        poses = poses_of(results).between(clip.start_s, clip.end_s)
        first_s, last_s = poses.timestamps_s[[0, -1]]
        count = math.ceil((last_s - first_s) * self.frame_rate - 1e-3) + 1
        if count > MAX_FRAMES:
            hours = (last_s - first_s) / 3600, MAX_FRAMES / self.frame_rate / 3600
            cause = "its poses last {:.0f} hours, and the limit is {:.0f}".format(*hours)
            raise InputError(
                f"{results.get('clip_name', 'the recording')}: {cause}; are its times in seconds?"
            )
        times_s = first_s + np.arange(count) / self.frame_rate
        return Tracks(times_s, hand_tracks(poses, times_s))

    def transform(self, results: Results) -> Results:
        if "poses" in results:
            results["tracks"] = self.load(results)
            return results
        if results["clip"] not in self._kept:
            self._kept[results["clip"]] = self.load(results)
        results["tracks"] = self._kept[results["clip"]]
        return results


def _uneven_steps(count: int, knots: int, spread: float) -> np.ndarray:
    """(count,) positive steps about 1, which change smoothly."""
    return np.exp(
        np.interp(np.arange(count), np.linspace(0, count, knots), np.random.randn(knots) * spread)
    )


class RandomStretch(Step):
    """Cuts `frames` frames about the time ``around_s``, played at a random and uneven speed.

    Args:
        speed: the most that the log of the speed is changed.
        unevenness: the spread of its log within the stretch.
        hide: how often a hand is lost for a part of the stretch.
    """

    def __init__(
        self, *, frames: int = 128, speed: float = 0.3, unevenness: float = 0.15, hide: float = 0.1
    ) -> None:
        self.frames, self.speed, self.unevenness, self.hide = frames, speed, unevenness, hide
        self._labels: dict[Any, np.ndarray] = {}

    def transform(self, results: Results) -> Results:
        tracks, clip, frames = results["tracks"], results["clip"], self.frames
        if clip not in self._labels:
            self._labels[clip] = results["label_frames"](tracks.times_s)
        speed = math.exp(np.random.uniform(-self.speed, self.speed))
        places = (speed * _uneven_steps(frames, 9, self.unevenness)).cumsum()
        middle = np.searchsorted(tracks.times_s, results["around_s"])
        places += middle - places[int(np.random.uniform(0.1, 0.9) * frames)]
        # Past an end of the recording, the hands stand still and nothing is learned.
        nearest = places.round().astype(int)
        inside = nearest.clip(0, len(tracks) - 1)
        results["frame_labels"] = np.where(
            (nearest == inside)[:, None], self._labels[clip][inside], IGNORED
        )
        results["tracks"] = rows = tracks.at(places)
        if np.random.rand() < self.hide:
            first, stop = np.sort(np.random.randint(-frames // 2, frames * 3 // 2, 2)).clip(0)
            rows[first:stop, np.random.randint(2), IN_VIEW] = 0
        return results


class ResampleClip(Step):
    """Brings a trimmed clip to `frames` frames. Training moves its ends and varies its pace.

    Args:
        trim: the most that is cut from each end, as a share of the clip.
    """

    def __init__(
        self,
        *,
        frames: int = 32,
        trim: float = 0.15,
        unevenness: float = 0.3,
        test_mode: bool = False,
    ) -> None:
        self.frames, self.trim, self.unevenness, self.test_mode = (
            frames,
            trim,
            unevenness,
            test_mode,
        )

    def transform(self, results: Results) -> Results:
        tracks, shares = results["tracks"], np.linspace(0, 1, self.frames)
        if not self.test_mode:
            steps = _uneven_steps(self.frames, 5, self.unevenness).cumsum()
            start, end = np.random.uniform(-self.trim / 2, self.trim, 2)
            shares = start + (steps - steps[0]) / (steps[-1] - steps[0]) * (1 - start - end)
        results["tracks"] = tracks.at(shares * (len(tracks) - 1))
        return results
