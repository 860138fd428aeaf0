"""First-Person Hand Action (FPHA) in its owners' layout."""

import math
from pathlib import Path

from mmhand.annotations.measured_poses import FPHA_SKELETON
from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.readers.layouts import check_option, estimated_poses, require
from mmhand.annotations.records import Clip, ClipSet, PoseSource
from mmhand.annotations.spreadsheets import read_words
from mmhand.errors import InputError

SPLITS = ("train", "test")
SPLIT_FILE = "data_split_action_recognition.txt"

_POSE_FOLDERS = ("Hand_pose_annotation_v1_1", "Hand_pose_annotation_v1")


def _read_actions(path: Path) -> dict[str, str]:
    """Each action's object, in the order of the actions' ids."""
    rows = list(read_words(require(path, "FPHA")))[1:]
    for row, words in rows:
        if len(words) < 3 or not words[0].isdecimal():
            raise InputError(f"{path}, row {row}: is not an id, an action and an object")
    return {words[1]: words[2] for _, words in sorted(rows, key=lambda row: int(row[1][0]))}


def read_fpha(root: Path, split: str | None = None, *, poses: PoseSource = "estimated") -> ClipSet:
    check_option("poses", poses, ("estimated", "measured"))
    if split is not None:
        check_option("split", split, SPLITS)
    path = require(root / SPLIT_FILE, "FPHA")
    objects = _read_actions(root / "action_object_info.txt")
    result = ClipSet(path, [], list(objects), list(dict.fromkeys(objects.values())), root=root)
    measured = next(
        (root / n for n in _POSE_FOLDERS if (root / n).is_dir()), root / _POSE_FOLDERS[1]
    )

    section = "train"
    for row, (sequence, *_) in list(read_words(path))[1:]:
        parts = sequence.split("/")
        if sequence.lower().startswith("test"):
            section = "test"
        elif len(parts) != 3 or parts[1] not in objects:
            result.problems.error(
                path, row, f"{sequence} is not subject/action/repeat of a known action"
            )
        elif split in (None, section):
            frames = root / "Video_files" / sequence / "color"
            pose_path = measured / sequence / FPHA_SKELETON
            if poses == "estimated":
                pose_path = estimated_poses(root, sequence, frames)
            clip = Clip(frames, 0.0, math.inf, parts[1], pose_path, str(path), row, parts[0])
            result.clips.append(
                clip._replace(objects=(objects[parts[1]],), names_poses=poses == "measured")
            )
    tidy_clips(result)
    return result
