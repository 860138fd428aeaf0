"""The inputs of `predict` and `motion`, and the folder that each one's results go in."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from mmhand.errors import InputError
from mmhand.media.images import is_image_file, natural_order
from mmhand.media.poses import POSE_SUFFIX, is_pose_file
from mmhand.media.video import find_videos, video_stem
from mmhand.results.result_files import RESULT_FILE

Stills = Literal["images", "frames"]


class Source(NamedTuple):
    """A video, a pose file, both, or some still images. `name` is its results' folder."""

    name: str
    path: Path
    video: Path | None = None
    poses: Path | None = None
    images: tuple[Path, ...] = ()


def _below(folder: Path, out: Path) -> list[Path]:
    """Its files, but for hidden ones and our own results."""
    files = []
    for parent, folders, names in os.walk(folder):
        is_out = Path(parent).resolve() == out.resolve() != folder.resolve()
        if is_out or (RESULT_FILE in names and Path(parent) != folder):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names]
    return sorted(files, key=natural_order)


def _pose_file(video: Path, name: Path, pose_folders: Iterable[Path]) -> Path | None:
    own = video_stem(video) + POSE_SUFFIX
    candidates = [folder / f"{name}{POSE_SUFFIX}" for folder in pose_folders] + [
        video.with_name(own)
    ]
    return next((path for path in candidates if path.is_file()), None)


def _sources_at(
    path: Path, out: Path, stills: Stills, pose_folders: list[Path]
) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    files = _below(path, out) if path.is_dir() else [path]
    kept = {*files, *(file.parent for file in files if stills == "frames")}
    pose_folders = [*pose_folders, path / "poses"]
    videos = {} if is_image_file(path) or is_pose_file(path) else find_videos(path)
    used = set()
    for video, name in videos.items():
        if video in kept:
            poses = _pose_file(video, name, pose_folders) or _pose_file(
                video, Path(name.name), pose_folders
            )
            used.add(poses)
            yield Source("_".join(name.parts), video, video, poses)
    for poses in filter(is_pose_file, files):
        if poses not in used:
            yield Source(poses.name.removesuffix(POSE_SUFFIX), poses, poses=poses)
    images = tuple(filter(is_image_file, files))
    if images and stills == "images":
        yield Source(path.resolve().name if path.is_dir() else path.stem, path, images=images)


def find_sources(
    inputs: Iterable[Path], out: Path, *, stills: Stills, pose_folders: Iterable[Path] = ()
) -> list[Source]:
    """`stills` says whether the images in a folder stand alone or are a video's frames.

    Inputs of the same name are numbered, so that none takes another's place.
    """
    sources: dict[str, Source] = {}
    for path in inputs:
        found = list(_sources_at(path, out, stills, list(pose_folders)))
        if not found:
            raise InputError(f"{path}: holds no video, frames or poses to work on")
        for source in found:
            name, number = source.name, 1
            while name.casefold() in sources:
                name, number = f"{source.name}_{number + 1}", number + 1
            sources[name.casefold()] = source._replace(name=name)
    return list(sources.values())


@contextmanager
def result_folder(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes `target` only once it is whole."""
    if target.exists() and not (target / RESULT_FILE).is_file():
        raise InputError(
            f"{target}: is in the way, and is not an earlier result; choose another --out"
        )
    if target.exists() and not overwrite:
        raise InputError(f"{target}: holds an earlier result; --overwrite replaces it")
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        shutil.rmtree(target, ignore_errors=True)
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
