"""The inputs of `predict` and `motion`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mmhand.errors import InputError
from mmhand.media.images import is_image_file, natural_order
from mmhand.media.pose_sources import pose_candidates
from mmhand.media.poses import POSE_SUFFIX, is_pose_file
from mmhand.media.video import find_videos
from mmhand.written import Record, is_in_a_result

Stills = Literal["images", "frames"]


class Source(NamedTuple):
    """A video, a pose file, or some still images. `name` is what its results would be called.

    For a video, `poses` are the files that may be its own.
    """

    name: str
    path: Path
    video: Path | None = None
    poses: tuple[Path, ...] = ()
    images: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.poses, *self.images]


def _is_output(path: Path, out: Path | None) -> bool:
    """A result's poses are saved before the rest, so a stopped run may have left them alone."""
    folder = path.parent
    if out and path.name == folder.name + POSE_SUFFIX and folder.resolve().parent == out.resolve():
        return is_in_a_result(path) or bool(Record(folder).digests(path.name))
    return is_in_a_result(path)


def _below(folder: Path, out: Path | None) -> list[Path]:
    """Its files, but for hidden ones and our own results."""
    files = []
    for parent, folders, names in os.walk(folder):
        if out and Path(parent).resolve() == out.resolve() != folder.resolve():
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names)
        files += [path for path in paths if path.parent == folder or not _is_output(path, out)]
    return sorted(files, key=natural_order)


def _sources_at(
    path: Path, out: Path | None, stills: Stills, pose_folders: Sequence[Path]
) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = _below(path, out) if path.is_dir() else [path]
    kept = {*files, *(file.parent for file in files if stills == "frames")}
    videos = {} if is_image_file(path) or is_pose_file(path) else find_videos(path)
    used = set[Path]()
    for video, name in videos.items():
        if video in kept:
            poses = tuple(pose_candidates(video, [*pose_folders, path / "poses"]))
            used.update(poses)
            yield Source("_".join(name.parts), video, video, poses)
    for file in filter(is_pose_file, files):
        if file not in used:
            yield Source(file.name.removesuffix(POSE_SUFFIX), file, poses=(file,))
    images = tuple(filter(is_image_file, files))
    if images and stills == "images":
        yield Source(path.resolve().name if path.is_dir() else path.stem, path, images=images)


def find_sources(
    inputs: Iterable[Path], out: Path | None, *, stills: Stills, pose_folders: Sequence[Path] = ()
) -> list[Source]:
    """`stills` says whether the images in a folder stand alone or are a video's frames."""
    for folder in pose_folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of poses")
    sources: list[Source] = []
    for path in inputs:
        if not (found := list(_sources_at(path, out, stills, pose_folders))):
            raise InputError(f"{path}: holds no video, frames or poses to work on")
        sources += found
    return sources
