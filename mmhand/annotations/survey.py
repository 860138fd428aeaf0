"""What `mmhand check` finds in a file or a folder: counts, the class balance and every problem."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.examine import (
    check_labelled_once,
    check_opposites,
    examine_clips,
    examine_frames,
    merged,
    read_all,
    require_folders,
)
from mmhand.annotations.formats import ANNOTATION_SUFFIXES, ReadOptions, layout_of, read_layout
from mmhand.annotations.prepare_fha import place_frames, video_sources
from mmhand.annotations.records import ClipSet, FrameSet, Problems
from mmhand.annotations.spreadsheets import TABLE_SUFFIXES
from mmhand.errors import InputError
from mmhand.labels.triplets import parse_triplet
from mmhand.media.poses import HANDS, is_pose_file, load_poses


def _check_frames(sets: Sequence[FrameSet], media: Path | None, together: bool) -> bool:
    """Returns whether there were images or videos to check."""
    sources, pictured, folders, has_videos = video_sources(media) if media else {}, [], [], False
    for each in sets:
        filmed = (sources[frame.video].is_file() for frame in each.frames if frame.video in sources)
        if media and each.path.suffix.lower() in TABLE_SUFFIXES and any(filmed):
            place_frames(each, media, sources, skip_missing=False)
            has_videos = True
        elif folder := examine_frames(each, media, optional=not media):
            pictured.append(each)
            folders.append(folder)
    if together:
        check_labelled_once(pictured, folders)
    return has_videos or bool(pictured)


def _check_clips(annotations: ClipSet, media: Sequence[Path], poses: Sequence[Path]) -> bool:
    """Returns whether there were videos or poses to check."""
    unposed = examine_clips(annotations, media, poses, optional=not (media or annotations.root))
    path = annotations.path
    # A held-out list may lack a class of the pairs that it shares with its train.csv.
    if not (path.name.startswith(("val", "test")) and path.with_name("train.csv").is_file()):
        check_opposites(annotations)
    if unposed and path.suffix.lower() in TABLE_SUFFIXES:
        cause = f"{len(unposed)} videos have no pose files yet; `mmhand prepare` estimates them"
        annotations.problems.warn(path, None, cause)
    return unposed is not None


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
    subjects = [{clip.subject.casefold() for clip in each.clips} - {""} for each in (train, val)]
    if both := subjects[0] & subjects[1]:
        problems.warn(val.path, None, f"the subjects {sorted(both)} are in {train.path} too")


def survey(path: Path, options: ReadOptions, poses: Sequence[Path] = ()) -> dict[str, Any]:
    """Without a folder in `options.media`, images and videos are checked if any is found."""
    require_folders([*options.media, *poses])
    problems, report = Problems(), dict[str, Any]()
    layout = layout_of(path) if path.is_dir() else None
    sets: list[FrameSet | ClipSet] = []
    if not (layout or is_pose_file(path)):
        sets += read_all([path], ANNOTATION_SUFFIXES, options, problems)
    pose_files = filter(is_pose_file, sorted(path.glob("*")) if path.is_dir() else [path])
    for file in [path] if layout else pose_files:
        try:
            if layout:
                sets += read_layout(layout, path).values()
            else:
                shares = dict(zip(HANDS, load_poses(file).seen.mean(0).tolist()))
                report.setdefault("hands_seen", {})[str(file)] = shares
        except InputError as error:
            problems.unreadable(file, error)
    frame_sets = [each for each in sets if isinstance(each, FrameSet)]
    clip_sets = [each for each in sets if isinstance(each, ClipSet)]
    # Files that are splits already stay apart. Others are one set, as `prepare` would take them.
    together = not layout and not {"train", "val"} <= {each.path.stem for each in sets}
    if together and len(clip_sets) > 1:
        clip_sets = [merged(clip_sets)]
    checked = [_check_frames(frame_sets, next(iter(options.media), None), together)]
    checked += [_check_clips(each, options.media, poses) for each in clip_sets]
    if frame_sets:
        report.update(_count_frames(frame_sets))
    if clip_sets:
        report.update(_count_clips(clip_sets))
        _leaks(clip_sets, problems)
    if not report and not problems.errors:
        problems.error(path, None, "holds no annotations")
    problems[:0] = [p for each in frame_sets for p in each.problems]
    problems[:0] = [p for each in clip_sets for p in each.problems]
    return {**report, "media_checked": any(checked), "problems": list(dict.fromkeys(problems))}
