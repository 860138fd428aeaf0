"""Clip data sets. Each is a thin preset over one reader."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset

from mmhand.annotations.checks import check_clips
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.readers.ego_bi import read_ego_bi, with_earlier_hand_types
from mmhand.annotations.readers.fpha import read_fpha
from mmhand.annotations.readers.h2o import read_h2o
from mmhand.annotations.readers.layouts import check_option
from mmhand.annotations.records import Clip, ClipSet, PoseSource, extended
from mmhand.engine.logging import report_problems
from mmhand.errors import InputError
from mmhand.labels.opposites import opposite_ids
from mmhand.pipelines.clip_steps import clip_info
from mmhand.recipes.walking import walk
from mmhand.registry import DATASETS


def pipeline_needs(pipeline: Any) -> set[str]:
    """Which of "video" and "poses" the steps of a built pipeline say that they read."""
    return {need for step in pipeline.transforms for need in getattr(step, "needs", ())}


def _few_of_each(clips: Sequence[Clip], count: int, seed: int) -> list[Clip]:
    """A smaller count's clips are among a larger one's."""
    taken, kept = Counter[str | None](), []
    for index in np.random.default_rng(seed).permutation(len(clips)):
        taken[clips[index].label] += 1
        kept += [index] * (taken[clips[index].label] <= count)
    return [clips[index] for index in sorted(kept)]


def _refuse_unfit_steps(pipeline: Sequence[Any]) -> None:
    kinds = {str(step.get("type")) for _, step in walk(list(pipeline))}
    if unfit := kinds & {"Flip", "TenCrop", "DecordInit", "PyAVInit", "OpenCVInit"}:
        raise InputError(
            f"{min(unfit)} would mirror a clip, which reverses its turns, or read its whole file. "
            "`mmhand train` and `mmhand.apis.with_data` adapt a stock pipeline."
        )


@DATASETS.register_module()
class HandClipDataset(BaseDataset):
    """Anyone's own clips: `ann_file` is a table of video, start, end and label.

    The classes, objects, hand types and opposite pairs come from the data, or from `metainfo`,
    against which the data is then matched by name. For testing, a class that is not among those
    is added after them, where the model can only miss it.

    Args:
        seconds_per_sample: an action appears in each training epoch once for every this many
            seconds of it, so that a long one is seen as fully as a short one. None: once.
        epoch_scale: a training epoch repeats its samples until it has about this many times
            the square root of their number, so that a few clips still get enough steps.
        clips_per_class: train on only this many clips of each class, drawn with `subset_seed`.
    """

    def __init__(
        self,
        *,
        seconds_per_sample: float | None = None,
        epoch_scale: float = 0,
        clips_per_class: int | None = None,
        subset_seed: int = 0,
        **stock_options: Any,
    ) -> None:
        self.seconds_per_sample, self.epoch_scale = seconds_per_sample, epoch_scale
        self.clips_per_class, self.subset_seed = clips_per_class, subset_seed
        _refuse_unfit_steps(stock_options.get("pipeline", ()))
        super().__init__(**{**stock_options, "data_prefix": {}, "serialize_data": False})

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """A shallow copy. Steps replace its values, and a deep one would take as long as they do."""
        self.full_init()
        return {**self.data_list[idx], "sample_idx": idx % len(self.data_list)}

    def read(self) -> ClipSet:
        return read_clip_list(Path(self.ann_file))

    def load_data_list(self) -> list[dict[str, Any]]:
        self.annotations = annotations = self.read()
        if self.clips_per_class:
            annotations.clips = _few_of_each(
                annotations.clips, self.clips_per_class, self.subset_seed
            )
        needs = pipeline_needs(self.pipeline)
        if self.pipeline.transforms and not needs:
            raise InputError(
                "the pipeline reads neither a clip's video nor its hands. A skeleton model needs "
                "mmhand.OpenClip and mmhand.LoadSkeletons, as in the config stgcn_hands."
            )
        check_clips(annotations, videos="video" in needs, poses="poses" in needs)
        report_problems(annotations.problems)
        if not annotations.clips:
            raise InputError(f"{annotations.path}: has no usable clip")
        self._take_labels(annotations)
        if lengths_s := [c.end_s - c.start_s for c in annotations.clips if math.isfinite(c.end_s)]:
            self._metainfo["clip_duration_s"] = float(np.median(lengths_s))
        self._lists = [annotations.path, annotations.path.with_name("opposites.csv")]
        infos = [
            info for clip in annotations.clips for info in [self._info(clip)] * self._repeats(clip)
        ]
        return infos * (
            1 if self.test_mode else max(round(self.epoch_scale / len(infos) ** 0.5), 1)
        )

    def files(self) -> list[Path]:
        """All that it may read."""
        clips = (self.get_data_info(index)["clip"] for index in range(len(self)))
        return [*self._lists, *(path for clip in clips for path in (clip.video, clip.poses))]

    def _take_labels(self, annotations: ClipSet) -> None:
        meta = self._metainfo
        for key in ("classes", "objects", "hand_types", "opposites"):
            meta[key] = list(meta[key] if key in meta else getattr(annotations, key))
        self._class_ids = {name.casefold(): index for index, name in enumerate(meta["classes"])}
        labels = {clip.label for clip in annotations.clips}
        unknown = {name for name in labels if name and name.casefold() not in self._class_ids}
        if not self.test_mode:
            if None in labels or len(meta["classes"]) < 2:
                raise InputError(
                    f"{annotations.path}: training needs labels, of two classes or more"
                )
            if unknown:
                raise InputError(
                    f"{annotations.path}: the model has no class for {sorted(unknown)}"
                )
        meta["classes"] = extended(meta["classes"], unknown)
        meta["opposites"] = [list(pair) for pair in meta["opposites"]]
        self._class_ids = {name.casefold(): index for index, name in enumerate(meta["classes"])}
        self._opposite_ids = opposite_ids(meta["classes"], meta["opposites"])

    def _repeats(self, clip: Clip) -> int:
        if self.test_mode or self.seconds_per_sample is None or math.isinf(clip.end_s):
            return 1
        return math.ceil((clip.end_s - clip.start_s) / self.seconds_per_sample)

    def _info(self, clip: Clip) -> dict[str, Any]:
        label = self._class_ids[clip.label.casefold()] if clip.label else -1
        return clip_info(
            clip, self._metainfo, label, self._opposite_ids[label] if clip.label else -1
        )


@DATASETS.register_module()
class EgoBiDataset(HandClipDataset):
    """Ego-Bi in its authors' layout, with ``poses/<sequence>.poses.npz`` for each sequence.

    Args:
        split: "test" is the subject `test_subject`, and "train" all the others.
        num_hand_types: 38, or 31 with the paper's seven new ones folded by our own mapping.
        pose_folder: another folder of pose files than ``poses``, such as another estimator's.
    """

    def __init__(
        self,
        *,
        split: str,
        test_subject: str = "hg",
        num_hand_types: int = 38,
        pose_folder: str = "poses",
        **options: Any,
    ) -> None:
        self.split, self.test_subject = split, test_subject
        self.num_hand_types, self.pose_folder = num_hand_types, pose_folder
        super().__init__(**options)

    def read(self) -> ClipSet:
        annotations = read_ego_bi(
            Path(self.data_root),
            self.split,
            test_subject=self.test_subject,
            pose_folder=self.pose_folder,
        )
        check_option("num_hand_types", str(self.num_hand_types), ("31", "38"))
        return with_earlier_hand_types(annotations) if self.num_hand_types == 31 else annotations


@DATASETS.register_module()
class FPHADataset(HandClipDataset):
    """FPHA in its owners' layout. `split` is "train" or "test"."""

    def __init__(self, *, split: str, poses: PoseSource = "estimated", **options: Any) -> None:
        self.split, self.poses = split, poses
        super().__init__(**options)

    def read(self) -> ClipSet:
        return read_fpha(Path(self.data_root), self.split, poses=self.poses)


@DATASETS.register_module()
class H2ODataset(FPHADataset):
    """H2O in its owners' layout. `split` is "train", "val" or "test"; the last has no labels."""

    def read(self) -> ClipSet:
        return read_h2o(Path(self.data_root), self.split, poses=self.poses)
