"""What the readers of Ego-Bi, FPHA and H2O share."""

from collections.abc import Sequence
from pathlib import Path

from mmhand.annotations.pose_search import find_poses
from mmhand.errors import InputError
from mmhand.media.poses import POSE_SUFFIX


def require(path: Path, data_set: str) -> Path:
    if not path.exists():
        raise InputError(
            f"{path}: is missing. Unpack {data_set} in {path.parent}, as data/README.md shows, "
            "or name its folder with --data."
        )
    return path


def check_option(name: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"{name} is one of {', '.join(allowed)}, not {value!r}")


def estimated_poses(root: Path, sequence: str, frames: Path, folder: str = "poses") -> Path:
    """``poses/<sequence>.poses.npz``, unless `mmhand pose` on a parent folder has left one."""
    named = root / folder / (sequence.replace("/", "_") + POSE_SUFFIX)
    found = named if named.is_file() or folder != "poses" else find_poses(frames, root)
    return found if found.is_file() else named
