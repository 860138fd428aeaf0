"""Tells the annotation formats apart, and calls the right reader."""

from collections.abc import Sequence
from pathlib import Path

from mmhand.annotations.json_files import read_json
from mmhand.annotations.readers import ego_bi, fpha, h2o
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.readers.coco import read_coco
from mmhand.annotations.readers.elan import read_elan
from mmhand.annotations.readers.fha_kitchens import read_fha_csv, read_vocabulary
from mmhand.annotations.readers.label_studio import (
    has_boxes,
    read_label_studio_boxes,
    read_label_studio_ranges,
)
from mmhand.annotations.records import ClipSet, FrameSet, PoseSource
from mmhand.annotations.spreadsheets import TABLE_SUFFIXES, MissingColumns
from mmhand.errors import InputError

ANNOTATION_SUFFIXES = (*TABLE_SUFFIXES, ".json", ".eaf")


def _read_table(path: Path) -> FrameSet | ClipSet:
    """By its header. Where none fits, the message is that of the nearest format."""
    failures: list[MissingColumns] = []
    for reader in (read_fha_csv, read_clip_list, read_vocabulary):
        if reader is read_vocabulary and any(failure.found for failure in failures):
            break  # its one column is in the annotations too
        try:
            return reader(path)
        except MissingColumns as failure:
            failures.append(failure)
    raise max(reversed(failures[:2]), key=lambda failure: failure.found)


def read_annotations(
    path: Path, *, tiers: Sequence[str] = (), frame_rate: float | None = None
) -> FrameSet | ClipSet:
    """Any one annotation file. `tiers` is for ELAN, and `frame_rate` for Label Studio."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. `mmhand prepare` makes a folder to train on, and --data names it."
        )
    if suffix in TABLE_SUFFIXES:
        return _read_table(path)
    if suffix == ".eaf":
        return read_elan(path, tiers)
    if suffix != ".json":
        raise InputError(f"{path}: is none of {', '.join(ANNOTATION_SUFFIXES)}")
    content = read_json(path)
    if not isinstance(content, list):
        return read_coco(path, content)
    if not content or not isinstance(content[0], dict) or "data" not in content[0]:
        raise InputError(f"{path}: is neither COCO nor Label Studio's full JSON export")
    if has_boxes(content):
        return read_label_studio_boxes(path, content)
    return read_label_studio_ranges(path, content, frame_rate)


def read_frames(path: Path) -> FrameSet:
    annotations = read_annotations(path)
    if not isinstance(annotations, FrameSet):
        raise InputError(f"{path}: lists clips, and a detector needs boxes")
    return annotations


def layout_of(root: Path) -> str | None:
    """Which public data set a folder holds in its owners' layout, if any."""
    markers = {
        "ego-bi": (ego_bi.DATA_FOLDER, ego_bi.ANNOTATION_FILE),
        "fpha": (fpha.SPLIT_FILE,),
        "h2o": h2o.LABEL_FOLDERS,
    }
    return next(
        (name for name, any_of in markers.items() if any((root / m).exists() for m in any_of)), None
    )


def read_layout(name: str, root: Path, poses: PoseSource = "estimated") -> dict[str, ClipSet]:
    """A public data set's splits, under the names that a prepared folder gives them."""
    if name == "h2o":
        return {split: h2o.read_h2o(root, split, poses=poses) for split in h2o.SPLITS}
    splits = {"train": "train", "val": "test"}
    if name == "fpha":
        return {ours: fpha.read_fpha(root, theirs, poses=poses) for ours, theirs in splits.items()}
    return {ours: ego_bi.read_ego_bi(root, theirs) for ours, theirs in splits.items()}
