"""Reads annotations and holds them against their media: the work of both `check` and `prepare`."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmhand.annotations.checks import check_clips, check_images
from mmhand.annotations.formats import ReadOptions, read_annotations
from mmhand.annotations.locate import MediaFinder, Wanted
from mmhand.annotations.pose_search import pose_files
from mmhand.annotations.prepared_folder import BOX_FILES, CLIP_FILES, is_same_file
from mmhand.annotations.readers.clip_list import OPPOSITES_FILE, read_opposites, tidy_clips
from mmhand.annotations.readers.yolo import YoloFrames
from mmhand.annotations.records import Clip, ClipSet, FrameSet, NotAnnotations, Problems
from mmhand.annotations.scanning import files_below, holds_prepared_boxes
from mmhand.errors import InputError
from mmhand.labels.opposites import opposite_ids
from mmhand.media.images import image_size, is_image_file, list_images
from mmhand.media.video import is_video_file
from mmhand.written import Record, content_digest, looks_like_ours

# If none of this many frames has an image, the annotations came without them.
_FRAMES_TRIED = 500


def require_folders(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")


def _files_in(
    folder: Path, suffixes: Sequence[str], out: Path | None, problems: Problems
) -> Iterator[Path]:
    record = functools.cache(Record)
    for file in files_below(folder):
        suffix, is_nested = file.suffix.lower(), file.parent != folder
        # Further down, text files are poses and notes. Hands and objects are another task.
        if suffix not in suffixes or (suffix == ".txt" and is_nested):
            continue
        if file.name in (OPPOSITES_FILE, *BOX_FILES[2:]):
            continue
        is_output = file.name in CLIP_FILES + BOX_FILES and out and is_same_file(file.parent, out)
        if (digests := record(file.parent).digests(file.name)) and (is_nested or is_output):
            if not is_output and content_digest(file) not in digests:
                problems.warn(file, None, "is mmhand's output, so it is read only if it is named")
        elif not (is_nested and is_output and looks_like_ours(file)):
            yield file


def read_all(
    paths: Sequence[Path],
    suffixes: Sequence[str],
    options: ReadOptions,
    problems: Problems,
    out: Path | None = None,
) -> list[FrameSet | ClipSet]:
    """Files, and those below folders that have one of `suffixes`, but for earlier output in `out`."""
    sets, seen = [], set()
    for path in paths:
        for file in _files_in(path, suffixes, out, problems) if path.is_dir() else [path]:
            if file.resolve() in seen or (file.name == OPPOSITES_FILE and len(paths) > 1):
                continue
            seen.add(file.resolve())
            try:
                sets.append(read_annotations(file, options))
                _take_opposites(sets[-1], out)
            except InputError as error:
                if file != path and isinstance(error, NotAnnotations) and not error.found:
                    problems.warn(file, None, "is not an annotation file, so it is passed over")
                else:
                    problems.unreadable(file, error)
    return sets


def _take_opposites(annotations: FrameSet | ClipSet, out: Path | None) -> None:
    path = annotations.path.with_name(OPPOSITES_FILE)
    if not (isinstance(annotations, ClipSet) and path.is_file()):
        return
    is_ours = content_digest(path) in Record(path.parent).digests(path.name)
    if is_ours and out and is_same_file(path.parent, out):  # what the last run wrote
        annotations.declared_opposites, annotations.opposites_files = None, []
    elif not annotations.opposites_files:
        annotations.declared_opposites = read_opposites(path, annotations.problems)
        annotations.opposites_files = [path]


def merged(sets: Sequence[ClipSet]) -> ClipSet:
    result = ClipSet(sets[0].path)
    for each in sets:
        result.clips += each.clips
        result.problems += each.problems
        result.opposites_files += each.opposites_files
        if each.declared_opposites is not None:
            pairs = [*(result.declared_opposites or ()), *each.declared_opposites]
            result.declared_opposites = list(dict.fromkeys(pairs))
    return result


def check_opposites(annotations: ClipSet) -> None:
    try:
        opposite_ids(annotations.classes, annotations.opposites)
    except InputError as error:
        file = [*annotations.opposites_files, annotations.path][0]
        annotations.problems.error(file, None, str(error))


def examine_clips(
    annotations: ClipSet,
    videos: Sequence[Path] = (),
    poses: Sequence[Path] = (),
    *,
    own_poses: Path | None = None,
    optional: bool = False,
) -> set[Path] | None:
    """Point each clip at its video and its poses, and check them. Returns the videos without poses.

    Where the media are `optional` and none is there, only the labels are checked, and None comes
    back. A video may be absent if its poses are there.
    """

    def wanted(clip: Clip) -> Wanted:
        return Wanted.at(clip.video, annotations.root or Path(clip.file).parent)

    problems, firsts = annotations.problems, {wanted(c): c for c in reversed(annotations.clips)}
    matches = MediaFinder(videos, is_video_file).find_all(reversed(firsts))
    more_poses = [own_poses] if own_poses else []
    absent = [firsts[each] for each, match in matches.items() if not match.path]
    lost = {c.video for c in absent if not pose_files(c, annotations, [*poses, *more_poses])}
    namesakes = any(match.has_namesakes for match in matches.values())
    if optional and len(lost) == len({c.video for c in firsts.values()}) and not namesakes:
        tidy_clips(annotations)
        check_clips(annotations, videos=False, poses=False)
        return None
    places, spelt = {}, dict[str, Path]()
    for each, match in matches.items():
        clip, path = firsts[each], match.path or each.path
        places[each] = spelt.setdefault(os.path.realpath(path), path)
        if clip.video in lost:
            problems.error(clip.file, clip.row, f"{match.note}; see --videos")
        elif match.path and match.note:
            problems.warn(clip.file, clip.row, match.note)
    if posed := [clip for clip in absent if clip.video not in lost]:
        cause = (
            f"{len(posed)} videos are absent, such as {posed[0].video}, but their poses are here"
        )
        problems.warn(posed[0].file, None, f"{cause}: only a model of poses can train on them")
    annotations.clips = [clip._replace(video=places[wanted(clip)]) for clip in annotations.clips]
    tidy_clips(annotations)
    for clip in {clip.video: clip for clip in reversed(annotations.clips)}.values():
        for image in list_images(clip.video) if os.path.isdir(clip.video) else ():
            try:
                image_size(image)
            except InputError as error:
                problems.error(clip.file, clip.row, str(error))
    return check_clips(annotations, preparing=True, first_in=poses, also_in=more_poses, skip=lost)


def default_image_folder(annotations: FrameSet) -> Path:
    """Label Studio puts ``images`` beside the file, and CVAT beside its ``annotations`` folder."""
    if isinstance(annotations, YoloFrames):
        return annotations.folder
    home = annotations.path.parent
    is_beside = any(os.path.isfile(home / frame.image) for frame in annotations.frames[:1])
    for folder in (home / "images", home.resolve().parent / "images"):
        if folder.is_dir() and not (is_beside and holds_prepared_boxes(folder.parent)):
            return folder
    return home


def examine_frames(
    annotations: FrameSet, folder: Path | None = None, *, optional: bool = False
) -> Path | None:
    """Make each frame's name relative to its folder of images, check them, and return the folder.

    Where the images are `optional` and none is there, None comes back.
    """
    problems, given = annotations.problems, [folder] if folder else []
    folder = folder or default_image_folder(annotations)
    finder = MediaFinder(given, is_image_file)
    if optional and not (annotations.frames and folder.name == "images"):
        some = annotations.frames[:: len(annotations.frames) // _FRAMES_TRIED + 1]
        tried = finder.find_all(Wanted(folder, Path(frame.image)) for frame in some)
        if not any(match.path or match.has_namesakes for match in tried.values()):
            return None
    wanted = [Wanted(folder, Path(frame.image)) for frame in annotations.frames]
    matches = finder.find_all(wanted)
    found = FrameSet(annotations.path, problems=problems)
    missing = []
    for frame, each in zip(annotations.frames, wanted):
        match = matches[each]
        name = Path(os.path.relpath(match.path, folder)) if match.path else None
        if name is None or ".." in name.parts:
            cause = match.note or f"{frame.image} is not in {folder}"
            problems.error(annotations.path, frame.row, f"{cause}; see --images")
            missing.append(frame)
            continue
        if match.note:
            problems.warn(annotations.path, frame.row, match.note)
        found.frames.append(frame._replace(image=name.as_posix()))
    check_images(found, folder)
    annotations.frames = found.frames + missing
    return folder


def check_labelled_once(sets: Sequence[FrameSet], folders: Sequence[Path]) -> None:
    seen = set()
    for annotations, folder in zip(sets, folders):
        for frame in annotations.frames:
            if (path := os.path.realpath(folder / frame.image)) in seen:
                cause = f"{frame.image} is labelled twice"
                annotations.problems.error(annotations.path, frame.row, cause)
            seen.add(path)
