"""Prepares YOLO's folders and CVAT's XML, whose pictures are not simply beside one file."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmhand.annotations.box_naming import BoxNaming
from mmhand.annotations.examine import default_image_folder, require_folders
from mmhand.annotations.locate import MediaFinder, Wanted
from mmhand.annotations.prepare_boxes import prepare_boxes
from mmhand.annotations.prepared_folder import Prepared
from mmhand.annotations.readers.cvat import TrackedFrames, cvat_frame_name, read_cvat
from mmhand.annotations.readers.yolo import read_yolo
from mmhand.annotations.records import FrameSet
from mmhand.annotations.scanning import files_below
from mmhand.errors import InputError
from mmhand.media.images import is_image_file, write_image
from mmhand.media.video import is_video_file, open_video
from mmhand.outputs import Outputs
from mmhand.written import HIDDEN_FOLDER


def prepare_yolo(
    paths: Sequence[Path],
    outputs: Outputs,
    naming: BoxNaming,
    *,
    empty_is_background: bool = False,
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> Prepared:
    sets = [read_yolo(path, empty_is_background) for path in paths]
    outputs.protect(each.path for each in sets)
    folders = [each.folder for each in sets]
    return prepare_boxes(sets, folders, outputs, val_share=val_share, val=val, naming=naming)


def _exported_pictures(tracks: TrackedFrames) -> Path | None:
    """Their folder, if CVAT saved the frames too. The frames then get those files' names."""
    folder = tracks.path.parent / "images"
    saved = {path.stem: path for path in files_below(folder) if is_image_file(path)}
    has_rivals = any(path.name != tracks.path.name for path in tracks.path.parent.glob("[!.]*.xml"))
    if has_rivals or not all(cvat_frame_name(number) in saved for number in tracks.numbers):
        return None
    tracks.frames = [
        frame._replace(image=saved[cvat_frame_name(number)].relative_to(folder).as_posix())
        for frame, number in zip(tracks.frames, tracks.numbers)
    ]
    return folder


def _video_of(tracks: TrackedFrames, media: Sequence[Path], is_only_file: bool) -> Path:
    files = [path for path in media if not path.is_dir()]
    named = [path for path in files if path.name == tracks.source]
    if len(named) == 1 or (is_only_file and len(files) == 1):
        return (named or files)[0]
    if not tracks.source:
        raise InputError(
            f"{tracks.path}: does not name its video, as a job's export does not. Export it with "
            "its images, or prepare it by itself with --videos FILE."
        )
    wanted = Wanted(tracks.path.parent, Path(tracks.source))
    folders = [path for path in media if path.is_dir()]
    match = MediaFinder(folders, is_video_file).find_all([wanted])[wanted]
    if match.path is None:
        raise InputError(f"{tracks.path}: {match.note}; see --videos")
    if match.note:
        tracks.problems.warn(tracks.path, None, match.note)
    return match.path


def _extract(tracks: TrackedFrames, path: Path, folder: Path) -> None:
    """Write the frames into `folder`, and give them those files' names."""
    video, drawn_at = open_video(path), tracks.frames[0].size
    if drawn_at not in (None, video.size, video.stored_size):
        sizes = "{}x{}, but the boxes were drawn at {}x{}".format(*video.size, *drawn_at or ())
        raise InputError(f"{tracks.path}: {path} is {sizes}")
    if tracks.numbers[-1] >= len(video):
        cause = f"has a box on frame {tracks.numbers[-1]}, but {path} has {len(video)} frames"
        raise InputError(f"{tracks.path}: {cause}")
    images = video.frames(tracks.numbers, size=drawn_at or video.stored_size)
    for index, (number, image) in enumerate(zip(tracks.numbers, images)):
        name = f"{path.stem}/{cvat_frame_name(number)}.jpg"
        write_image(folder / name, image)
        tracks.frames[index] = tracks.frames[index]._replace(image=name, video=path.stem)


def prepare_cvat(
    paths: Sequence[Path],
    media: Sequence[Path],
    outputs: Outputs,
    naming: BoxNaming,
    *,
    empty_is_background: bool = False,
    every: int | None = None,
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> Prepared:
    """`paths` are XML files or folders of them; `media` are videos, or folders to search."""
    require_folders([path for path in media if not path.is_file()])
    below = (f for p in paths if p.is_dir() for f in files_below(p) if f.suffix.lower() == ".xml")
    files = {path.resolve(): path for path in (*below, *(p for p in paths if not p.is_dir()))}
    if not files:
        raise InputError(f"{paths[0]}: holds no .xml file")
    sets = [read_cvat(path, empty_is_background, every) for path in files.values()]
    for each in sets:
        each.problems.raise_errors()
    outputs.protect(files)
    hidden, videos = outputs.root / HIDDEN_FOLDER, dict[str, int]()
    with tempfile.TemporaryDirectory(prefix="partial-", dir=hidden) as scratch:

        def pictures_of(each: FrameSet) -> Path:
            if not (isinstance(each, TrackedFrames) and each.frames):
                return next(filter(Path.is_dir, media), None) or default_image_folder(each)
            if exported := _exported_pictures(each):
                return exported
            video = _video_of(each, media, len(sets) == 1)
            outputs.protect([video])
            folder = Path(scratch, str(videos.setdefault(os.path.realpath(video), len(videos))))
            _extract(each, video, folder)
            return folder

        folders = list(map(pictures_of, sets))
        return prepare_boxes(sets, folders, outputs, val_share=val_share, val=val, naming=naming)
