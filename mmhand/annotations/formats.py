"""The tables of readers: one for each kind of file, and one for each public data set's layout."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmhand.annotations.json_files import read_json
from mmhand.annotations.readers import ego_bi, fpha, h2o, label_studio
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.readers.coco import read_coco
from mmhand.annotations.readers.cvat import read_cvat
from mmhand.annotations.readers.elan import read_elan
from mmhand.annotations.readers.fha_kitchens import read_fha_csv, read_vocabulary
from mmhand.annotations.readers.yolo import read_yolo
from mmhand.annotations.records import ClipSet, FrameSet, NotAnnotations, PoseSource
from mmhand.annotations.spreadsheets import TABLE_SUFFIXES, MissingColumns
from mmhand.errors import InputError


class ReadOptions(NamedTuple):
    """What some formats leave for the user to say."""

    tiers: Sequence[str] = ()  # ELAN's
    media: Sequence[Path] = ()  # folders, in which ELAN's cameras are looked for
    frame_rate: float | None = None  # Label Studio's
    empty_is_background: bool = False  # COCO's


class _JsonFormat(NamedTuple):
    fits: Callable[[Any], bool]
    read: Callable[[Path, Any, ReadOptions], FrameSet | ClipSet]


_JSON_FORMATS = (
    _JsonFormat(
        lambda content: isinstance(content, dict),
        lambda path, content, options: read_coco(path, content, options.empty_is_background),
    ),
    _JsonFormat(
        label_studio.has_boxes,
        lambda path, tasks, _: label_studio.read_label_studio_boxes(path, tasks),
    ),
    _JsonFormat(
        label_studio.is_export,
        lambda path, tasks, options: label_studio.read_label_studio_ranges(
            path, tasks, options.frame_rate
        ),
    ),
)


def _read_json(path: Path, options: ReadOptions) -> FrameSet | ClipSet:
    content = read_json(path)
    for fits, read in _JSON_FORMATS:
        if fits(content):
            return read(path, content, options)
    raise NotAnnotations(f"{path}: is neither COCO nor Label Studio's full JSON export")


def _read_table(path: Path, _: ReadOptions) -> FrameSet | ClipSet:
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


_READERS: Mapping[str, Callable[[Path, ReadOptions], FrameSet | ClipSet]] = {
    **dict.fromkeys(TABLE_SUFFIXES, _read_table),
    ".json": _read_json,
    ".eaf": lambda path, options: read_elan(path, options.tiers, options.media),
    ".xml": lambda path, options: read_cvat(path, options.empty_is_background),
    **dict.fromkeys(
        (".yaml", ".yml", ".names"), lambda path, own: read_yolo(path, own.empty_is_background)
    ),
}
ANNOTATION_SUFFIXES = tuple(_READERS)


def read_annotations(path: Path, options: ReadOptions | None = None) -> FrameSet | ClipSet:
    """Any one annotation file."""
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. `mmhand prepare` makes a folder to train on, and --data names it."
        )
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path}: is none of {', '.join(ANNOTATION_SUFFIXES)}")
    return _READERS[path.suffix.lower()](path, options or ReadOptions())


def read_frames(path: Path) -> FrameSet:
    annotations = read_annotations(path)
    if not isinstance(annotations, FrameSet):
        raise InputError(f"{path}: lists clips, and a detector needs boxes")
    return annotations


class _Layout(NamedTuple):
    markers: Sequence[str]  # any one of these files gives it away
    splits: Mapping[str, str]  # a prepared folder's name for each of its owners' splits
    read: Callable[[Path, str, PoseSource], ClipSet]


_LAYOUTS = {
    "ego-bi": _Layout(
        (ego_bi.DATA_FOLDER, ego_bi.ANNOTATION_FILE),
        {"train": "train", "val": "test"},
        lambda root, split, _: ego_bi.read_ego_bi(root, split),
    ),
    "fpha": _Layout(
        (fpha.SPLIT_FILE,),
        {"train": "train", "val": "test"},
        lambda root, split, poses: fpha.read_fpha(root, split, poses=poses),
    ),
    "h2o": _Layout(
        h2o.LABEL_FOLDERS,
        {split: split for split in h2o.SPLITS},
        lambda root, split, poses: h2o.read_h2o(root, split, poses=poses),
    ),
}


def layout_of(root: Path) -> str | None:
    """Which public data set a folder holds in its owners' layout, if any."""
    found = (name for name, own in _LAYOUTS.items() for m in own.markers if (root / m).exists())
    return next(found, None)


def read_layout(name: str, root: Path, poses: PoseSource = "estimated") -> dict[str, ClipSet]:
    """A public data set's splits, under the names that a prepared folder gives them."""
    if name not in _LAYOUTS:
        raise InputError(f"the layout is one of {', '.join(_LAYOUTS)}, not {name!r}")
    _, splits, read = _LAYOUTS[name]
    return {ours: read(root, theirs, poses) for ours, theirs in splits.items()}
