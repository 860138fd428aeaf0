"""Untrimmed recordings, from the same clip lists as the recognisers'."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset

from mmhand.annotations.checks import check_clips
from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.recordings import (
    IGNORED,
    Recording,
    background_first,
    other_splits,
    recordings_of,
    runs,
)
from mmhand.engine.logging import report_problems
from mmhand.errors import InputError
from mmhand.motion.hand_tracks import BRIDGED_GAP_S, seen_in_timelines
from mmhand.pipelines.track_steps import FULL_FRAME_RATE
from mmhand.registry import DATASETS

# The network reads the lowest of these rates that gives a short step this many frames.
_FRAME_RATES, _FRAMES_PER_SHORT_STEP = (10.0, 15.0, FULL_FRAME_RATE), 6
# It takes this many gaps in the middle of an action to show what the labels do at one.
_MIN_GAPS = 10


def _labelled_gaps(seen: np.ndarray, labels: np.ndarray, longest: float) -> list[bool]:
    """For each short gap with an action on both sides, whether it is labelled too."""
    return [
        bool(labels[first:stop].all())
        for first, stop, is_seen in runs(seen.astype(int))[1:-1]
        if not is_seen and stop - first <= longest and min(labels[first - 1], labels[stop]) > 0
    ]


@DATASETS.register_module()
class TimelineDataset(BaseDataset):
    """For testing, a sample is a whole recording. For training, it is a random moment of one.

    Its metainfo's ``settings`` say what suits these labels: see `TimelineModel` and `LoadTracks`.

    Args:
        samples_per_minute: an epoch has this many for one labelled minute, and grows with the
            square root of the minutes.
        near_actions: the share of moments that are drawn from an action, each action alike, so
            that rare and short ones are seen.
    """

    def __init__(
        self, *, samples_per_minute: float = 160, near_actions: float = 0.7, **stock_options: Any
    ) -> None:
        self.samples_per_minute, self.near_actions = samples_per_minute, near_actions
        super().__init__(**{**stock_options, "data_prefix": {}, "serialize_data": False})

    def load_data_list(self) -> list[dict[str, Any]]:
        annotations = read_clip_list(Path(self.ann_file))
        sees_video = any("video" in getattr(s, "needs", ()) for s in self.pipeline.transforms)
        check_clips(annotations, videos=sees_video)
        report_problems(annotations.problems)
        found = background_first(annotations.classes)
        known = background_first(self._metainfo.get("classes", found))
        # For testing, a class that the model lacks comes after its own, where it can only be missed.
        self._metainfo["classes"] = classes = background_first([*known, *found])
        if not annotations.classes or len(classes) < 2:
            raise InputError(f"{annotations.path}: has no labelled action")
        if classes != known and not self.test_mode:
            raise InputError(
                f"{annotations.path}: the model has no class for {classes[len(known) :]}"
            )
        self._recordings = recordings_of(annotations)
        if self.test_mode:
            return [self._info(recording) for recording in self._recordings]
        minutes = self._survey()
        return [{}] * math.ceil(self.samples_per_minute * math.sqrt(minutes))

    def _survey(self) -> float:
        """Finds the settings and the spans to draw from. Returns the labelled minutes."""
        per_hand = any(recording.names_hands for recording in self._recordings)
        spans, gaps = [], []
        for index, recording in enumerate(self._recordings):
            poses = clip_poses(recording.whole)
            edges_s = np.append(poses.timestamps_s, poses.duration_s)
            labels = recording.labels(poses.timestamps_s, self._metainfo["classes"], per_hand)
            seen = seen_in_timelines(poses, per_hand)
            for own, is_seen in zip(labels.T, seen.T):
                gaps += _labelled_gaps(is_seen, own, BRIDGED_GAP_S * poses.fps)
                spans += [
                    (index, edges_s[a], edges_s[b], k) for a, b, k in runs(own) if k != IGNORED
                ]
        self._spans = np.array(spans).reshape(-1, 4)
        lengths_s, is_action = self._spans[:, 2] - self._spans[:, 1], self._spans[:, 3] > 0
        if not is_action.any():
            raise InputError(f"{self.ann_file}: has no labelled action")
        chances = (1 - self.near_actions) * lengths_s / lengths_s.sum()
        self._chances = np.cumsum(chances + self.near_actions * is_action / is_action.sum())
        needed = _FRAMES_PER_SHORT_STEP / np.quantile(lengths_s[is_action], 0.25)
        self._metainfo["settings"] = {
            "frame_rate": next((rate for rate in _FRAME_RATES if rate >= needed), FULL_FRAME_RATE),
            "per_hand": per_hand,
            "stops_at_gaps": bool(len(gaps) >= _MIN_GAPS and np.mean(gaps) < 0.1),
        }
        return lengths_s.sum() / 60

    def _info(self, recording: Recording) -> dict[str, Any]:
        clip = recording.whole
        return {"clip": clip, "clip_name": str(clip.video), "recording": recording}

    def _labels(self, recording: Recording, times_s: np.ndarray) -> np.ndarray:
        """Where the labels stop at gaps, the network learns to go on, and its answer is cut."""
        settings, classes = self._metainfo["settings"], self._metainfo["classes"]
        labels = recording.labels(times_s, classes, settings["per_hand"])
        if settings["stops_at_gaps"]:
            poses = clip_poses(recording.whole)
            seen = seen_in_timelines(poses, settings["per_hand"])
            is_seen = seen[np.searchsorted(poses.timestamps_s, times_s + 1e-3) - 1]
            last_seen = np.maximum.accumulate(is_seen * np.arange(len(times_s))[:, None])
            labels = np.take_along_axis(labels, last_seen, 0)
        return labels

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """Unlike the stock method, it copies no recording."""
        self.full_init()
        if self.test_mode:
            return dict(self.data_list[idx])
        drawn = np.searchsorted(self._chances, np.random.rand() * self._chances[-1])
        index, start_s, end_s, _ = self._spans[drawn]
        recording = self._recordings[int(index)]
        return {
            **self._info(recording),
            "around_s": np.random.uniform(start_s, end_s),
            "label_frames": functools.partial(self._labels, recording),
        }

    def files(self) -> list[Path]:
        """All that it may read."""
        clips, path = (recording.whole for recording in self._recordings), Path(self.ann_file)
        return [path, *other_splits(path), *(p for clip in clips for p in (clip.video, clip.poses))]
