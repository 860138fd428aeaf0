"""The SHREC'17 hand gestures in their owners' layout: joints from a depth camera, and no video."""

from pathlib import Path

import numpy as np

from mmhand.annotations.measured_poses import read_numbers
from mmhand.annotations.records import Clip, ClipSet
from mmhand.errors import InputError
from mmhand.media.poses import Poses

SPLIT_FILES = {"train": "train_gestures.txt", "val": "test_gestures.txt"}
GESTURES = (
    *("grab", "tap", "expand", "pinch", "rotate clockwise", "rotate counter-clockwise"),
    *("swipe right", "swipe left", "swipe up", "swipe down", "swipe X", "swipe +", "swipe V"),
    "shake",
)
_FINGERS = ("one finger", "whole hand")
_FPS, _SIZE, _FOCAL_PX = 30.0, (640, 480), np.array([440.44, 461.04])


def class_name(gesture: int, finger: int, classes: int) -> str:
    """Both are counted from 1."""
    return GESTURES[gesture - 1] + f", {_FINGERS[finger - 1]}" * (classes == 28)


def read_shrec17_poses(path: Path) -> Poses:
    """The file's right hand is mirrored, and its axis is through the picture's corner."""
    stored = np.delete(read_numbers(path, 66).reshape(-1, 22, 3), 1, axis=1)  # the palm's centre
    if not len(stored):
        raise InputError(f"{path}: has no frames")
    depth = np.where(stored[..., 2:] > 0, stored[..., 2:], np.nan)
    pixels = (_SIZE[0], 0) - _FOCAL_PX * stored[..., :2] / depth
    space = np.concatenate([(pixels - np.divide(_SIZE, 2)) / _FOCAL_PX * depth, depth], -1)
    both = (np.stack([np.full_like(right, np.nan), right], 1) for right in (space, pixels))
    times = np.arange(len(stored)) / _FPS
    return Poses(next(both), next(both), np.ones((len(times), 2)), times, _SIZE, "SHREC'17 joints")


def read_shrec17(root: Path, split: str, classes: int) -> ClipSet:
    """Each clip's `poses` is its text file of joints, and its `video` a name with no file."""
    path = root / SPLIT_FILES[split]
    result = ClipSet(path, root=root)
    for row, numbers in enumerate(read_numbers(path, 7).astype(int).tolist(), 1):
        gesture, finger, subject, trial = numbers[:4]
        folder = root / f"gesture_{gesture}/finger_{finger}/subject_{subject}/essai_{trial}"
        joints = folder / "skeletons_world.txt"
        if not (1 <= gesture <= len(GESTURES) and finger in (1, 2)):
            result.problems.error(path, row, f"there is no gesture {gesture} with finger {finger}")
        elif not joints.is_file():
            result.problems.error(path, row, f"{joints} is not there")
        else:
            name = Path(f"g{gesture}_f{finger}_s{subject}_t{trial}")
            label = class_name(gesture, finger, classes)
            result.clips.append(Clip(name, 0, np.inf, label, joints, str(path), row, str(subject)))
    turns = ((class_name(5, f, classes), class_name(6, f, classes)) for f in (1, 2))
    result.declared_opposites = list(dict.fromkeys(turns))
    return result
