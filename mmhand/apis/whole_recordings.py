"""Runs a timeline model's own test pipeline and model on a recording."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhand.annotations.records import Clip
from mmhand.apis.trained import TrainedModel
from mmhand.media.poses import Poses
from mmhand.media.video import Video
from mmhand.results.segments import Segment


class Timeline(NamedTuple):
    """(steps + 1,) times between steps, and (steps, classes) probabilities; 0 with no hand in view."""

    edges_s: np.ndarray
    scores: np.ndarray
    # Those of a model that labels every frame, and so finds its own.
    segments: list[Segment] | None = None


class WholeRecording:
    """Takes the place of `Windows`, as one window that holds it all."""

    def __init__(self, loaded: TrainedModel, video: Video | None, poses: Poses) -> None:
        self._loaded, path = loaded, video.path if video else Path()
        self._info = {"clip": Clip(path, 0, math.inf, None, path), "video": video, "poses": poses}

    def __len__(self) -> int:
        return 1

    def timeline(self, on_window: Callable[[], None] = lambda: None) -> Timeline:
        """The scores are the mean of both hands', where each has its own labels and is in view."""
        edges_s, scores, segments = self._loaded.label_frames(self._info)
        on_window()
        total = scores.sum(1)
        return Timeline(edges_s, total / total.sum(1, keepdims=True).clip(1e-9), segments)
