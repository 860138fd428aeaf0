"""Ego-Bi in its authors' layout, as their loaders read it."""

import dataclasses
import math
import re
from pathlib import Path

from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.readers.layouts import check_option, estimated_poses, require
from mmhand.annotations.records import Clip, ClipSet, HandTypeSpan
from mmhand.annotations.spreadsheets import Table, read_words, shorten
from mmhand.errors import InputError
from mmhand.labels.hand_types import EARLIER_TYPE, EGO_BI_HAND_TYPES, NO_HAND_TYPE
from mmhand.media.images import list_images
from mmhand.media.video import FRAME_FOLDER_FPS

SPLITS = ("train", "test")
DATA_FOLDER = "data_MHAV"
ANNOTATION_FILE = "annotation_0620_final.xlsx"
FRAMES_FOLDER = Path("RGB_undistorted", "processed_270_480")

# People typed these: the colon is sometimes a semicolon, and so is the comma.
_TYPED_RANGE = re.compile(r"([0-9]{1,7}) ?[-~] ?([0-9]{1,7}) ?[:;] ?(-?[0-9]{1,3})(?![0-9])")
_TYPE_NAMES = {-1: NO_HAND_TYPE, 0: NO_HAND_TYPE, **EGO_BI_HAND_TYPES}


def _read_names(path: Path) -> dict[int, str]:
    """``<id> <name>`` lines, in their order."""
    names = {}
    for row, words in read_words(require(path, "Ego-Bi")):
        if len(words) < 2 or not words[0].isdecimal():
            raise InputError(f"{path}, row {row}: is not an id and a name")
        names[int(words[0])] = " ".join(words[1:])
    return names


def parse_hand_types(cell: str, frames: int) -> tuple[HandTypeSpan, ...]:
    """``start-end:type,...`` in inclusive frames, for a sequence with `frames` of them."""
    text = " ".join(cell.split())
    if _TYPED_RANGE.sub("", text).strip(",;. "):
        raise ValueError(f"{shorten(cell)} is not a list of start-end:type")
    ranges = [tuple(map(int, numbers)) for numbers in _TYPED_RANGE.findall(text)]
    for first, last, type_id in ranges:
        if type_id not in _TYPE_NAMES:
            raise ValueError(f"{type_id} is not a hand type's id")
        if not first <= last <= frames:  # one frame too far is common, and harmless
            raise ValueError(f"frames {first}-{last} are not within the sequence's {frames}")
    return tuple(
        HandTypeSpan(first / FRAME_FOLDER_FPS, (last + 1) / FRAME_FOLDER_FPS, _TYPE_NAMES[type_id])
        for first, last, type_id in ranges
    )


def _parse_objects(cell: str, names: dict[int, str]) -> tuple[str, ...] | None:
    ids = re.split(r"[,;\s]+", cell.removesuffix(".0").strip(",; "))
    if cell and not all(each.isdecimal() and int(each) in names for each in ids):
        raise ValueError(f"{shorten(cell)} is not a list of object ids")
    return tuple(names[int(each)] for each in ids) if cell else None


def read_ego_bi(
    root: Path, split: str | None = None, *, test_subject: str = "hg", pose_folder: str = "poses"
) -> ClipSet:
    """`root` is ``data_MHAV`` or its parent. Hand types are the right hand's, as in the paper's code.

    A typing slip in a sequence's hand types or objects costs only those labels, with a warning.
    """
    data = root / DATA_FOLDER if (root / DATA_FOLDER).is_dir() else root
    actions = {name.lower(): name for name in _read_names(data / "action_info.txt").values()}
    objects = _read_names(data / "object_tool_id.txt")
    path = require(data / ANNOTATION_FILE, "Ego-Bi")
    result = ClipSet(path, [], [*actions.values()], [*objects.values()], root=root)
    result.declared_hand_types = [NO_HAND_TYPE, *EGO_BI_HAND_TYPES.values()]
    folders = {f.parents[1].name.lower(): f for f in data.glob(f"*/*/*/{FRAMES_FOLDER.as_posix()}")}
    if split is not None:
        check_option("split", split, SPLITS)

    table = Table(path, ("DATA_MHAV", "R", "object"), problems=result.problems, all_sheets=False)
    for row, (name, right_hand, object_ids) in table:
        action, subject = name.lower().split("_")[0], name.lower().split("_")[-1]
        if split and (subject == test_subject.lower()) != (split == "test"):
            continue
        frames = folders.get(name.lower())
        if action not in actions:
            result.problems.error(path, row, f"{shorten(name)} does not start with an action")
            continue
        if frames is None:
            result.problems.warn(path, row, f"{name} has no {FRAMES_FOLDER}, so it is left out")
            continue
        poses = estimated_poses(root, frames.parents[1].name, frames, pose_folder)
        clip = Clip(frames, 0.0, math.inf, actions[action], poses, str(path), row, subject)
        clip = clip._replace(names_poses=pose_folder != "poses")
        try:
            clip = clip._replace(objects=_parse_objects(object_ids, objects))
        except ValueError as error:
            result.problems.warn(path, row, f"object: {error}; its objects are not used")
        try:
            clip = clip._replace(hand_types=parse_hand_types(right_hand, len(list_images(frames))))
        except ValueError as error:
            result.problems.warn(path, row, f"R: {error}; its hand types are not used")
        result.clips.append(clip)
    tidy_clips(result)
    return result


def with_earlier_hand_types(annotations: ClipSet) -> ClipSet:
    """A copy with the 31 types that the paper started from."""

    def earlier(span: HandTypeSpan) -> HandTypeSpan:
        return span._replace(name=EARLIER_TYPE.get(span.name, span.name))

    clips = [
        clip._replace(hand_types=tuple(map(earlier, clip.hand_types))) for clip in annotations.clips
    ]
    types = [name for name in annotations.declared_hand_types if name not in EARLIER_TYPE]
    return dataclasses.replace(annotations, clips=clips, declared_hand_types=types)
