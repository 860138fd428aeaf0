"""Runs a recogniser's own test pipeline and model on each window of a video."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.annotations.records import Clip
from mmhand.apis.trained import TrainedModel
from mmhand.apis.whole_recordings import Timeline
from mmhand.media.array_video import ArrayVideo
from mmhand.media.poses import Poses
from mmhand.media.video import FRAME_FOLDER_FPS, Size, Video
from mmhand.pipelines.clip_steps import SampleClip, clip_info
from mmhand.results.segments import hand_in_view

# A model that shares its frames' features between windows can afford many.
_HOPS_PER_WINDOW, _HOPS_PER_PLAIN_WINDOW = 8, 2
# For a checkpoint that does not say how long its training clips were.
_PLAIN_WINDOW_S = 2.0


class _ReadAhead(Video):
    """Decodes every `stride`th frame once, for windows that move forwards and overlap."""

    def __init__(self, video: Video, stride: int) -> None:
        self.path, self.timestamps_s, self.size = video.path, video.timestamps_s, video.size
        self._video, self._indices = video, range(0, len(video), stride)
        self._streams: dict[Size, Iterator[tuple[int, np.ndarray]]] = {}
        self._kept: dict[tuple[Size, int], np.ndarray] = {}

    def _frames(self, indices: list[int], size: Size) -> Iterator[np.ndarray]:
        if not all(index in self._indices for index in indices):
            return self._video.frames(indices, size=size)
        if size not in self._streams:
            self._streams[size] = zip(self._indices, self._video.frames(self._indices, size=size))
        self._kept = {key: frame for key, frame in self._kept.items() if key[1] >= indices[0]}
        while (size, indices[-1]) not in self._kept:
            index, frame = next(self._streams[size])
            if index >= indices[0]:
                self._kept[size, index] = frame
        return (self._kept[size, index] for index in indices)


class Windows:
    """The overlapping windows of one video. One that fits in a window is scored as `test` scores it.

    In a longer one the overlap takes the place of ``SampleClip``'s further phases.
    """

    def __init__(self, loaded: TrainedModel, video: Video | None, poses: Poses) -> None:
        self._loaded, self._video, self._poses = loaded, video, poses
        timed = video if loaded.sees_video and video else poses
        self._bounds_s = np.append(timed.timestamps_s, timed.duration_s)
        steps = loaded.pipeline.transforms
        if sampler := next((step for step in steps if isinstance(step, SampleClip)), None):
            stride, length = sampler.stride(timed.fps), sampler.clip_length
            hop = math.ceil(length / _HOPS_PER_WINDOW)
        else:
            window_s = loaded.labels.get("clip_duration_s", _PLAIN_WINDOW_S)
            stride, length = 1, max(round(window_s * timed.fps), 1)
            hop = math.ceil(length / _HOPS_PER_PLAIN_WINDOW)
        self._length, self._hop = length * stride, hop * stride
        last = max(math.ceil(len(timed) / stride) - length, 0) * stride
        self._firsts = [*range(0, last, self._hop), last]
        if video and sampler and len(self) > 1:
            self._video = _ReadAhead(video, stride)

    def __len__(self) -> int:
        return len(self._firsts)

    def _with_a_hand(self, on_window: Callable[[], None]) -> Iterator[tuple[range, dict[str, Any]]]:
        path = self._video.path if self._video else Path()
        for first in self._firsts:
            frames = range(first, min(first + self._length, len(self._bounds_s) - 1))
            start_s, end_s = self._bounds_s[[frames.start, frames.stop]].tolist()
            if hand_in_view(self._poses.between(start_s, end_s)):
                info = clip_info(Clip(path, start_s, end_s, None, path), self._loaded.labels)
                info.update(video=self._video, poses=self._poses, one_phase=len(self) > 1)
                yield frames, info
            on_window()

    def timeline(self, on_window: Callable[[], None] = lambda: None) -> Timeline:
        edges_s = np.append(self._bounds_s[: -1 : self._hop], self._bounds_s[-1])
        votes = np.zeros((len(edges_s) - 1, len(self._loaded.classes)))
        weights = np.zeros(len(votes))
        windows, again = itertools.tee(self._with_a_hand(on_window))
        scores = self._loaded.score_windows(info for _, info in windows)
        for probabilities, (frames, _) in zip(scores, again):
            steps = np.arange(frames[0] // self._hop, frames[-1] // self._hop + 1)
            # A window says most about its middle.
            weight = np.hanning(len(steps) + 2)[1:-1]
            votes[steps] += weight[:, None] * probabilities
            weights[steps] += weight
        return Timeline(edges_s, votes / np.maximum(weights, 1e-9)[:, None])


def packed_example(loaded: TrainedModel, size: Size) -> dict[str, Any]:
    """What the test pipeline makes of two blank frames of that size, with no hand in them."""
    video = ArrayVideo(np.zeros((2, *size[::-1], 3), np.uint8), FRAME_FOLDER_FPS)
    joints = (np.full((2, 2, 21, dims), np.nan) for dims in (3, 2))
    poses = Poses(next(joints), next(joints), np.zeros((2, 2)), video.timestamps_s, size, "")
    info = clip_info(Clip(video.path, 0, video.duration_s, None, video.path), loaded.labels)
    return loaded.pipeline({**info, "video": video, "poses": poses})
