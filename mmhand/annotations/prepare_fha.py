"""Turns FHA-Kitchens' CSV files and videos into a folder that every config can train on."""

import itertools
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.pose_search import usual_pose_folders
from mmhand.annotations.prepared_folder import BOX_FILES, CLIP_FILES, is_same_file, rewritten
from mmhand.annotations.readers.clip_list import write_clip_list
from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.readers.fha_kitchens import frame_number, read_fha_csv, read_vocabulary
from mmhand.annotations.records import Clip, Frame, FrameSet, Problems
from mmhand.annotations.spreadsheets import MissingColumns
from mmhand.errors import InputError
from mmhand.labels.triplets import class_list
from mmhand.media.images import image_size, is_image_file, write_image
from mmhand.media.pose_sources import find_own_poses, pose_candidates
from mmhand.media.poses import POSE_SUFFIX
from mmhand.media.video import Video, is_video_file, open_video
from mmhand.outputs import Outputs

# The authors' timestamps are within a frame of their own videos'.
_TIME_TOLERANCE_S = 0.25
# A clip whose annotated frames stop for longer than this is two clips.
_CLIP_GAP_S = 0.2


def video_sources(videos: Path) -> dict[str, Path]:
    """Video files, and folders of extracted frames, by the name that the CSV uses."""
    entries = sorted(videos.iterdir()) if videos.is_dir() else []
    folders = {path.name: path for path in entries if path.is_dir() and path.name[0] != "."}
    return {**folders, **{path.stem: path for path in entries if is_video_file(path)}}


def _frame_size(frame: Frame, source: Path) -> tuple[int, int]:
    if not is_image_file(Path(frame.image)):
        raise ValueError(f"{frame.image} is not an image's name")
    if source.is_dir():
        return image_size(source.parent / frame.image)
    video, number = open_video(source), frame_number(frame)
    if number is None or number >= len(video):
        raise ValueError(f"{source} has {len(video)} frames, and {frame.image} is not one of them")
    shown_s = video.timestamps_s[number]
    if frame.time_s is not None and abs(shown_s - frame.time_s) > _TIME_TOLERANCE_S:
        raise ValueError(
            f"frame {number} of {source} is at {shown_s:.2f} s, not at {frame.time_s:g} s; "
            "is this copy at another frame rate?"
        )
    return video.stored_size  # boxes are drawn on extracted frames, in the file's own pixels


def place_frames(
    annotations: FrameSet, videos: Path, sources: Mapping[str, Path], skip_missing: bool
) -> None:
    """Check each frame against its video and fill in its size."""
    problems, placed = annotations.problems, []
    for name, frames in _by_video(annotations.frames).items():
        if name not in sources:
            cause = f"{len(frames)} frames need the video {name}, which is not in {videos}"
            if skip_missing:
                problems.warn(annotations.path, frames[0].row, f"{cause}; they are left out")
            else:
                problems.error(annotations.path, frames[0].row, f"{cause}; see --skip-missing")
            continue
        for frame in frames:
            try:
                placed.append(frame._replace(size=_frame_size(frame, sources[name])))
            except (ValueError, InputError) as error:
                problems.error(annotations.path, frame.row, str(error))
                break
            check_boxes(placed[-1], annotations.path, problems)
    if not placed and not problems.errors:
        problems.error(annotations.path, None, "has no frame to prepare")
    annotations.frames = placed


def _by_video(frames: Iterable[Frame]) -> dict[str, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[frame.video].append(frame)
    return groups


def _extract(frames: Sequence[Frame], source: Path, images: Path) -> Iterator[None]:
    """Write one video's frames, yielding after each."""
    if source.is_dir():
        (images / source.name).mkdir(parents=True, exist_ok=True)
        for frame in frames:
            shutil.copyfile(source.parent / frame.image, images / frame.image)
            yield
        return
    names = defaultdict(list)
    for frame in frames:
        names[frame_number(frame) or 0].append(frame.image)
    video = open_video(source)
    for number, image in zip(sorted(names), video.frames(sorted(names), size=video.stored_size)):
        for name in names[number]:
            write_image(images / name, image)
            yield


def _clips(frames: Sequence[Frame], video: Video, poses: Path) -> Iterator[Clip]:
    """The recognition track: each run of frames with one clip name and label."""
    numbered = sorted((frame_number(frame) or 0, frame.clip, frame.clip_label) for frame in frames)
    ends_s = [*video.timestamps_s[1:].tolist(), video.duration_s]
    for (_, label), run in itertools.groupby(numbered, key=lambda entry: entry[1:]):
        spans: list[list[float]] = []
        for number, *_ in run if label else ():
            if not spans or video.timestamps_s[number] - spans[-1][1] > _CLIP_GAP_S:
                spans.append([float(video.timestamps_s[number]), 0.0])
            spans[-1][1] = ends_s[number]
        yield from (Clip(video.path, start, end, label, poses) for start, end in spans)


def _pose_file(video: Video, out: Path, problems: Problems) -> Path:
    """The video's own poses, or else where `mmhand pose` is to put them."""
    try:
        path, _, stale = find_own_poses(video, pose_candidates(video.path, usual_pose_folders(out)))
    except InputError as error:  # a detector needs no poses, so this stops nothing
        path, stale = None, [str(error)]
    for cause in stale:
        problems.warn(video.path, None, cause)
    return path or out / "poses" / (video.path.stem + POSE_SUFFIX)


def _report_overlap(train: FrameSet, val: FrameSet) -> None:
    images = {frame.image for frame in train.frames}
    for frame in val.frames:
        if frame.image in images:
            val.problems.warn(val.path, frame.row, f"{frame.image} is in {train.path} too")
    clips = [{(f.video, f.clip) for f in split.frames if f.clip} for split in (train, val)]
    if shared := clips[0] & clips[1]:
        cause = f"{len(shared)} of its clips also have frames in {train.path}"
        val.problems.warn(val.path, None, f"{cause}, so its scores will flatter a model")


def prepare_fha_kitchens(
    splits: Mapping[str, Path],
    videos: Path,
    out: Path,
    *,
    vocabulary: Path | None = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    progress: Callable[[int], AbstractContextManager[Callable[[], None]]] | None = None,
) -> Problems:
    """Write ``images/`` and, for each split, its regions, its hands and objects, and its clips.

    Everything is checked before anything is written. Returns the warnings. `progress` takes
    the number of frames, and gives a function to call after each.
    """
    sources = video_sources(videos)
    regions = {split: read_fha_csv(path) for split, path in splits.items()}
    declared = read_vocabulary(vocabulary) if vocabulary else FrameSet(out)
    for annotations in regions.values():
        place_frames(annotations, videos, sources, skip_missing)
    if len(regions) == 2:
        _report_overlap(*regions.values())
    problems = Problems(p for each in (declared, *regions.values()) for p in each.problems)
    problems.raise_errors()

    distinct = {frame.image: frame for each in regions.values() for frame in each.frames}
    used = {name: sources[name] for name in _by_video(distinct.values())}
    files = {name: open_video(path) for name, path in used.items() if not path.is_dir()}
    poses = {name: _pose_file(video, out, problems) for name, video in files.items()}
    clips = {
        f"{split}.csv": [
            clip
            for name, frames in _by_video(annotations.frames).items()
            if name in files
            for clip in _clips(frames, files[name], poses[name])
        ]
        for split, annotations in regions.items()
    }
    clips = {name: own for name, own in clips.items() if own}
    boxes = _box_files("", regions, declared)
    boxes |= _box_files("objects_", _hands_and_objects(splits, distinct, problems))
    copies = {
        image: videos / image for image, frame in distinct.items() if frame.video not in files
    }
    in_place = {i for i, path in copies.items() if is_same_file(path, out / "images" / i)}
    new = [frame for image, frame in distinct.items() if image not in in_place]
    names = [*clips, *boxes, *(f"images/{frame.image}" for frame in new)]
    inputs = [*splits.values(), vocabulary, *used.values(), *copies.values(), *poses.values()]
    with (
        Outputs(out, inputs=inputs, overwrite=overwrite) as outputs,
        rewritten(outputs, names, problems, clears=BOX_FILES + CLIP_FILES) as stage,
        progress(len(new)) if progress else nullcontext(lambda: None) as advance,
    ):
        for name, frames in _by_video(new).items():
            for _ in _extract(frames, sources[name], stage / "images"):
                advance()
        for name, (frames, classes) in boxes.items():
            write_coco(stage / name, frames, classes)
        for name, own in clips.items():
            write_clip_list(stage / name, own, out)
    return problems


def _box_files(
    prefix: str, sets: Mapping[str, FrameSet], *declared: FrameSet
) -> dict[str, tuple[list[Frame], list[str]]]:
    """Each split's file name, with its frames and the classes that all share."""
    classes = class_list(name for each in (*declared, *sets.values()) for name in each.classes)
    return {f"{prefix}{split}.json": (each.frames, classes) for split, each in sets.items()}


def _hands_and_objects(
    splits: Mapping[str, Path], placed: Mapping[str, Frame], problems: Problems
) -> dict[str, FrameSet]:
    try:
        objects = {split: read_fha_csv(path, "objects") for split, path in splits.items()}
    except MissingColumns:
        return {}  # annotations of regions alone
    if errors := [error for each in objects.values() for error in each.problems.errors]:
        problems.warn(errors[0].file, errors[0].row, "a broken box: objects_*.json is not written")
        return {}
    for each in objects.values():
        each.vocabulary = each.classes
        each.frames = [
            f._replace(size=placed[f.image].size) for f in each.frames if f.image in placed
        ]
    return objects
