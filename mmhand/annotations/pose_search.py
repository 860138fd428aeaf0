"""Which pose file is a clip's, and where its poses go if it has none."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.records import Clip, ClipSet
from mmhand.errors import InputError
from mmhand.media.pose_sources import (
    FoundPoses,
    find_own_poses,
    mismatch,
    not_its_poses,
    pose_candidates,
)
from mmhand.media.poses import POSE_SUFFIX
from mmhand.media.video import Video, video_stem


def usual_pose_folders(root: Path) -> list[Path]:
    return [root / "poses", root]


def find_poses(video: Path, root: Path) -> Path:
    """By name alone: a video's likeliest pose file, or else its place in ``root/poses``."""
    place = root / "poses" / (video_stem(video) + POSE_SUFFIX)
    return [*pose_candidates(video, usual_pose_folders(root)), place][0]


def pose_files(clip: Clip, annotations: ClipSet, folders: Sequence[Path] = ()) -> list[Path]:
    """Those that might be the clip's. A file that the annotations name has no rival.

    Only `prepare`, which adds `folders`, looks further if that file is missing.
    """
    if clip.names_poses and os.path.exists(clip.poses):
        return [clip.poses]
    if clip.names_poses and not folders:
        return []
    usual = usual_pose_folders(annotations.root or Path(clip.file).parent)
    own = [clip.poses] * (annotations.root is not None and os.path.isfile(clip.poses))
    return list(dict.fromkeys([*own, *pose_candidates(clip.video, [*usual, *folders])]))


def own_poses(
    clip: Clip,
    video: Video | None,
    annotations: ClipSet,
    first_in: Sequence[Path] = (),
    also_in: Sequence[Path] = (),
) -> FoundPoses:
    """The poses that are this video's; without the video, the likeliest by name."""
    if clip.names_poses and os.path.exists(clip.poses):
        poses = clip_poses(clip)
        if video and (cause := mismatch(poses, video)):
            raise InputError(not_its_poses(clip.poses, cause))
        return FoundPoses(clip.poses, poses, [])
    asked = pose_candidates(clip.video, first_in) if first_in else []
    asked = [path for path in asked if any(map(path.is_relative_to, first_in))]
    stale: list[str] = []
    for paths in (asked, pose_files(clip, annotations, also_in)):
        if paths and video is None:
            return FoundPoses(paths[0], clip_poses(clip._replace(poses=paths[0])), [])
        if video:
            if (found := find_own_poses(video, paths)).path:
                return found
            stale += found.stale
    return FoundPoses(None, None, list(dict.fromkeys(stale)))


def pose_places(clips: Sequence[Clip], unposed: Collection[Path], folder: Path) -> dict[Path, Path]:
    """A file in `folder` for each video of `unposed`.

    Namesakes, as with IMG_0001.MOV from two phones, get as many of their folders as tell them
    apart, which is how `pose_candidates` finds them again.
    """
    taken = {os.path.abspath(clip.poses) for clip in clips if clip.video not in unposed}
    whole = {clip.video: Path(os.path.abspath(clip.video)) for clip in clips}
    twins = Counter(str(path.with_name(video_stem(path))).casefold() for path in whole.values())
    parts = {}
    for video, path in whole.items():
        bare = path.with_name(video_stem(path))
        parts[video] = (path if twins[str(bare).casefold()] > 1 else bare).parts[1:]
    places: dict[Path, Path] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        names = {video: "/".join(own[-depth:]) for video, own in parts.items()}
        counts = Counter(name.casefold() for name in names.values())
        for video in set(unposed) - places.keys():
            place = folder / (names[video] + POSE_SUFFIX)
            is_free = counts[names[video].casefold()] == 1 and os.path.abspath(place) not in taken
            if is_free or depth >= len(parts[video]):
                places[video] = place
    return places
