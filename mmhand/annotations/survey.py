"""What `mmhand check` finds in a file or a folder: counts, the class balance and every problem."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.checks import check_clips, check_images
from mmhand.annotations.formats import ANNOTATION_SUFFIXES, layout_of, read_annotations, read_layout
from mmhand.annotations.prepare_boxes import default_image_folder, locate_images
from mmhand.annotations.prepare_clips import locate_videos
from mmhand.annotations.readers.clip_list import OPPOSITES_FILE
from mmhand.annotations.records import ClipSet, FrameSet, Problems
from mmhand.annotations.spreadsheets import MissingColumns
from mmhand.errors import InputError
from mmhand.labels.opposites import opposite_ids
from mmhand.labels.triplets import parse_triplet
from mmhand.media.poses import HANDS, is_pose_file, load_poses


def _files_in(folder: Path) -> list[Path]:
    """A prepared folder's hand and object boxes are another task, and are checked by name."""
    files = [*sorted(folder.glob("*")), *sorted(folder.glob("annotations/*"))]
    wanted = (
        path for path in files if path.suffix.lower() in ANNOTATION_SUFFIXES or is_pose_file(path)
    )
    return [
        p
        for p in wanted
        if p.name != OPPOSITES_FILE and not p.name.startswith((".", "~$", "objects_"))
    ]


def _check_frame_media(annotations: FrameSet, images: Path | None) -> bool:
    """Returns whether there were images to check."""
    folder = images or default_image_folder(annotations.path)
    is_there = any((folder / frame.image).is_file() for frame in annotations.frames[:100])
    if not (images or is_there or (folder.name == "images" and annotations.frames)):
        return False
    before = len(annotations.problems.errors)
    locate_images(annotations, folder)
    if len(annotations.problems.errors) == before:
        check_images(annotations, folder)
    return True


def _check_clip_media(annotations: ClipSet, videos: Path | None) -> bool:
    """Returns whether there were videos or poses to check."""
    if videos:
        before = len(annotations.problems.errors)
        locate_videos(annotations, [videos])
        if len(annotations.problems.errors) > before:
            return True
    has_videos = any(path.exists() for path in {clip.video for clip in annotations.clips})
    # The readers of ELAN and Label Studio know of no pose file, and put the video in its place.
    pose_files = {clip.poses for clip in annotations.clips if clip.poses.name != clip.video.name}
    has_poses = any(path.exists() for path in pose_files)
    check_clips(annotations, videos=has_videos, poses=has_poses)
    if has_videos and pose_files and not has_poses:
        annotations.problems.warn(annotations.path, None, "no pose files yet; run `mmhand pose`")
    return has_videos or has_poses


def _count_frames(sets: Sequence[FrameSet]) -> dict[str, Any]:
    regions = [region for each in sets for frame in each.frames for region in frame.regions]
    boxed = [region for region in regions if region.box]
    balance = Counter(label for region in boxed for label in region[:2] if label)
    return {
        "frames": sum(len(each.frames) for each in sets),
        "regions": len(regions),
        "boxed_regions": len(boxed),
        "triplets": sum(parse_triplet(label) is not None for label in balance),
        "declared_classes": len({name for each in sets for name in each.vocabulary}),
        "boxes_by_class": dict(balance.most_common()),
    }


def _count_clips(sets: Sequence[ClipSet]) -> dict[str, Any]:
    clips = [clip for each in sets for clip in each.clips]
    balance = Counter(clip.label for clip in clips if clip.label)
    return {
        "clips": len(clips),
        "classes": len(balance),
        "videos": len({clip.video for clip in clips}),
        "subjects": len({clip.subject for clip in clips} - {""}),
        "opposites": sorted({pair for each in sets for pair in each.opposites}),
        "clips_by_class": dict(balance.most_common()),
    }


def _leaks(sets: Sequence[ClipSet], problems: Problems) -> None:
    by_name = {each.path.name: each for each in sets}
    if not {"train.csv", "val.csv"} <= by_name.keys():
        return
    train, val = by_name["train.csv"], by_name["val.csv"]
    if shared := {clip.video for clip in train.clips} & {clip.video for clip in val.clips}:
        problems.warn(val.path, None, f"{len(shared)} of its videos are in {train.path} too")
    try:
        opposite_ids(train.classes, train.opposites)
    except InputError as error:
        problems.error(train.path.with_name(OPPOSITES_FILE), None, str(error))


def survey(
    path: Path,
    *,
    media: Path | None = None,
    tiers: Sequence[str] = (),
    frame_rate: float | None = None,
) -> dict[str, Any]:
    """`media` is the folder of images or videos; without it they are checked if they are found."""
    problems, report = Problems(), dict[str, Any]()
    seen: dict[str, dict[str, float]] = {}

    def unreadable(file: Path, error: InputError) -> None:
        problems.error(file, None, str(error).removeprefix(str(file)).lstrip(":, "))

    def read() -> Iterator[FrameSet | ClipSet]:
        if path.is_dir() and (layout := layout_of(path)):
            yield from read_layout(layout, path).values()
            return
        for file in _files_in(path) if path.is_dir() else [path]:
            try:
                if is_pose_file(file):
                    seen[str(file)] = dict(zip(HANDS, load_poses(file).seen.mean(0).tolist()))
                else:
                    yield read_annotations(file, tiers=tiers, frame_rate=frame_rate)
            except InputError as error:
                if file != path and isinstance(error, MissingColumns) and not error.found:
                    problems.warn(file, None, "is not an annotation file, so it is passed over")
                else:
                    unreadable(file, error)

    sets: list[FrameSet | ClipSet] = []
    try:
        sets.extend(read())
    except InputError as error:
        unreadable(path, error)
    frame_sets = [each for each in sets if isinstance(each, FrameSet)]
    clip_sets = [each for each in sets if isinstance(each, ClipSet)]
    checked = [_check_frame_media(each, media) for each in frame_sets]
    checked += [_check_clip_media(each, media) for each in clip_sets]
    if frame_sets:
        report.update(_count_frames(frame_sets))
    if clip_sets:
        report.update(_count_clips(clip_sets))
        _leaks(clip_sets, problems)
    if seen:
        report["hands_seen"] = seen
    if not report and not problems.errors:
        problems.error(path, None, "holds no annotations")
    problems[:0] = [problem for each in sets for problem in each.problems]
    return {**report, "media_checked": any(checked), "problems": list(dict.fromkeys(problems))}
