"""H2O in its owners' layout, from the head-worn camera."""

from pathlib import Path

from mmhand.annotations.measured_poses import H2O_POSE_FOLDER
from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.readers.layouts import check_option, estimated_poses, require
from mmhand.annotations.records import Clip, ClipSet, PoseSource
from mmhand.annotations.spreadsheets import read_words
from mmhand.errors import InputError
from mmhand.media.video import FRAME_FOLDER_FPS

SPLITS = ("train", "val", "test")
LABEL_FOLDERS = ("action_labels", "label_split")

OBJECTS = ("book", "espresso", "lotion", "spray", "milk", "cocoa", "chips", "cappuccino")
_OBJECTS_OF_VERB = {
    "grab": OBJECTS,
    "place": OBJECTS,
    "open": ("lotion", "milk", "chips"),
    "close": ("lotion", "milk", "chips"),
    "pour": ("milk",),
    "take out": ("espresso", "cocoa", "chips", "cappuccino"),
    "put in": ("espresso", "cocoa", "cappuccino"),
    "apply": ("lotion", "spray"),
    "read": ("book", "espresso"),
    "spray": ("spray",),
    "squeeze": ("lotion",),
}
# In the order of H2O's labels, which start at 1.
ACTIONS = [f"{verb} {name}" for verb, names in _OBJECTS_OF_VERB.items() for name in names]


def _clip(root: Path, cells: dict[str, str], poses: PoseSource) -> Clip:
    first, last = int(cells["start_act"]), int(cells["end_act"])
    if not 0 <= first <= last:
        raise ValueError(f"frames {first} to {last} are no span of time")
    number = int(cells["action_label"]) if "action_label" in cells else None
    if number is not None and not 1 <= number <= len(ACTIONS):
        raise ValueError(f"the label {number} is not from 1 to {len(ACTIONS)}")
    label = ACTIONS[number - 1] if number else None
    subject, _, take = cells["path"].partition("/")
    # The download of the head-worn camera alone unpacks to subject1_ego.
    cameras = [root / name / take / "cam4" for name in (subject, f"{subject}_ego")]
    camera = next((each for each in cameras if (each / "rgb").is_dir()), cameras[0])
    estimated = estimated_poses(root, cells["path"], camera / "rgb")
    return Clip(
        camera / "rgb",
        first / FRAME_FOLDER_FPS,
        (last + 1) / FRAME_FOLDER_FPS,
        label,
        estimated if poses == "estimated" else camera / H2O_POSE_FOLDER,
        subject=subject,
        names_poses=poses == "measured",
        objects=(label.split()[-1],) if label else None,
    )


def read_h2o(root: Path, split: str, *, poses: PoseSource = "estimated") -> ClipSet:
    check_option("poses", poses, ("estimated", "measured"))
    check_option("split", split, SPLITS)
    folder = next((root / n for n in LABEL_FOLDERS if (root / n).is_dir()), root / LABEL_FOLDERS[0])
    path = require(require(folder, "H2O") / f"action_{split}.txt", "H2O's labels")
    result = ClipSet(path, [], list(ACTIONS), list(OBJECTS), root=root)
    lines = read_words(path)
    header = [name.lower() for name in next(lines, (0, []))[1]]
    if not {"path", "start_act", "end_act"} <= set(header):
        raise InputError(f"{path}: its first row does not name path, start_act and end_act")
    for row, words in lines:
        try:
            if len(words) != len(header):
                raise ValueError(f"has {len(words)} cells where the header has {len(header)}")
            clip = _clip(root, dict(zip(header, words)), poses)
            result.clips.append(clip._replace(file=str(path), row=row))
        except ValueError as error:
            result.problems.error(path, row, str(error))
    tidy_clips(result)
    return result
