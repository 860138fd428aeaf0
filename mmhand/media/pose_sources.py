"""Where a video's poses may lie, and whether those found there are really its own."""

import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhand.errors import InputError
from mmhand.media.poses import POSE_SUFFIX, Poses, load_poses
from mmhand.media.video import Video, video_stem


def mismatch(poses: Poses, video: Video) -> str | None:
    """Why these are not this video's poses; None if they are, as far as can be told."""
    known = poses.video_fingerprint and video.fingerprint
    if known and poses.video_fingerprint != video.fingerprint:
        return f"they were made from other content than {video.path}"
    if poses.image_size != video.size:
        sizes = (*poses.image_size, video.path, *video.size)
        return "they are for {}x{} frames, and {} is {}x{}".format(*sizes)
    # At a lower rate, the last pose may lie a whole step before the video's end.
    if abs(poses.duration_s - video.duration_s) > 1 / poses.fps + 2 / video.fps:
        return f"they last {poses.duration_s:.2f} s, and {video.path} {video.duration_s:.2f} s"
    return None


def is_own_estimate(poses: Poses) -> bool:
    """Whether mmhand estimated them, and so can do it again."""
    return poses.estimator.startswith("mmhand ") or poses.estimator.endswith(" hand landmarker")


def not_its_poses(path: Path, cause: str) -> str:
    return f"{path}: these are not this video's poses: {cause}"


def pose_candidates(video: Path, folders: Iterable[Path]) -> list[Path]:
    """The pose files of this video's name in `folders`, and then the one beside it.

    `mmhand pose FOLDER` repeats the folders below FOLDER, so within each the file whose folders
    match more of the video's comes first. One in a folder of another name is never a candidate.
    """
    name, above = video_stem(Path(os.path.abspath(video))), Path(os.path.abspath(video)).parent
    parts = above.parts[1:]
    places = [
        folder.joinpath(*parts[skip:], stem + POSE_SUFFIX)
        for folder in folders
        for skip in range(len(parts) + 1)
        for stem in (name, video.name)  # the second keeps take.mov apart from take.mp4
    ]
    beside = (video if video.name else above / name).with_name(name + POSE_SUFFIX)
    return [path for path in dict.fromkeys([*places, beside]) if path.is_file()]


def poses_by_fingerprint(folders: Iterable[Path]) -> dict[str, Path]:
    """The pose files below `folders` that record their video, whatever it has been called since."""
    found: dict[str, Path] = {}
    for path in (path for folder in folders for path in sorted(folder.rglob(f"*{POSE_SUFFIX}"))):
        with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile), np.load(path) as file:
            found.setdefault(str(file["video_fingerprint"]), path)
    return found


class FoundPoses(NamedTuple):
    """`path` and `poses` are None if there are none; `stale` says why each other file would not do."""

    path: Path | None
    poses: Poses | None
    stale: list[str]


def find_own_poses(video: Video, candidates: Iterable[Path]) -> FoundPoses:
    """The candidate that is this video's. One that proves it by its fingerprint comes first.

    Where none is, another estimator's poses are refused, since mmhand's are no stand-in for them.
    """
    unproven, stale, refusals = list[FoundPoses](), list[str](), list[str]()
    for path in candidates:
        poses = load_poses(path)
        if cause := mismatch(poses, video):
            (stale if is_own_estimate(poses) else refusals).append(not_its_poses(path, cause))
        elif poses.video_fingerprint:
            return FoundPoses(path, poses, [])
        else:
            unproven.append(FoundPoses(path, poses, []))
    if refusals and not unproven:
        raise InputError(refusals[0])
    return unproven[0] if unproven else FoundPoses(None, None, stale)
