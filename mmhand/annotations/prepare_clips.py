"""Turns time ranges on videos into a folder that a recogniser can train on."""

import itertools
import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from mmhand.annotations.examine import check_opposites, examine_clips
from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.media_names import original_stem
from mmhand.annotations.pose_search import pose_places
from mmhand.annotations.prepared_folder import CLIP_FILES, Prepared, rewritten
from mmhand.annotations.readers.clip_list import (
    OPPOSITES_FILE,
    read_opposites,
    tidy_clips,
    write_clip_list,
    write_opposites,
)
from mmhand.annotations.records import Clip, ClipSet, Problems, label_key
from mmhand.annotations.splits import Item, Rule, split
from mmhand.labels.opposites import BACKGROUND, Pair
from mmhand.media.fingerprint import fingerprint
from mmhand.media.pose_jobs import PoseJob
from mmhand.media.video import open_video, video_stem
from mmhand.outputs import Outputs, Owner

# A shorter stretch between two actions is only the slack in their boundaries.
_MIN_BACKGROUND_S = 0.5

_VIDEO = ("video", "content")
_BY_SUBJECT = (Rule("subject", ("subject", *_VIDEO, "name")), Rule("subject", ("subject", *_VIDEO)))
_BY_VIDEO = (Rule("video", (*_VIDEO, "name")), Rule("video", _VIDEO))
_BY_TIME = Rule(
    "time",
    ("moment",),
    "all clips are from one video, so its last part is the validation set, and will flatter a model",
    by_time=True,
)
_SUBJECTS_SHARED = (
    "no subject can be held out alone, so one is on both sides; that flatters a model"
)


def background_clips(clips: Sequence[Clip]) -> Iterator[Clip]:
    """The unlabelled stretches of each video, in pieces about as long as a typical action."""
    piece_s = max(median(clip.end_s - clip.start_s for clip in clips), 2 * _MIN_BACKGROUND_S)
    by_video = defaultdict(list)
    for clip in clips:
        by_video[clip.video].append(clip)
    for path, own in by_video.items():
        if any(clip.partial for clip in own):
            continue
        blank = own[0]._replace(label=BACKGROUND, row=None, objects=None, hand_types=(), hand="")
        whole = (
            open_video(path, folder_fps=blank.folder_fps) if path.exists() else clip_poses(blank)
        )
        duration_s = whole.duration_s
        free_from = 0.0
        for start_s, end_s in [*sorted(clip[1:3] for clip in own), (duration_s, math.inf)]:
            if (gap_s := start_s - free_from) >= _MIN_BACKGROUND_S:
                pieces = max(round(gap_s / piece_s), 1)
                edges = [free_from + gap_s * index / pieces for index in range(pieces + 1)]
                yield from (
                    blank._replace(start_s=a, end_s=b) for a, b in itertools.pairwise(edges)
                )
            free_from = max(free_from, end_s)


def _items(clips: Sequence[Clip]) -> Iterator[Item]:
    """`clips` are in the order of their starts."""
    content: dict[Path, str] = {}
    moment, busy_until_s = 0, -math.inf
    for clip in clips:
        video, stem = clip.video, video_stem(clip.video)
        if video not in content:
            content[video] = fingerprint(video if video.exists() else clip.poses)
        moment += clip.start_s >= busy_until_s - 1e-3
        busy_until_s = max(busy_until_s, clip.end_s)
        ties = {
            "subject": label_key(clip.subject),
            "video": video,
            "content": content[video],
            "name": (os.path.abspath(video.parent), original_stem(stem).casefold()),
            "moment": moment,
        }
        names = {
            "subject": [clip.subject],
            "video": [stem, video.name, f"{video.parent.name}/{stem}"],
        }
        yield Item([clip.label or ""], ties, names)


def _split(
    annotations: ClipSet, share: float, named: Sequence[str]
) -> tuple[dict[str, list[Clip]], str]:
    clips = sorted(annotations.clips, key=lambda clip: (clip.start_s, *clip[:3], clip.hand))
    known = {clip.video for clip in clips if clip.subject}
    rules = [*_BY_VIDEO, _BY_TIME]
    if known:
        rules = [*_BY_SUBJECT, *(r._replace(caveat=_SUBJECTS_SHARED) for r in _BY_VIDEO), _BY_TIME]
    held, summary, warnings = split(list(_items(clips)), rules, share, named)
    splits = {
        name: sorted((c for c, h in zip(clips, held) if h == (name == "val")), key=lambda c: c[:3])
        for name in ("train", "val")[: 1 + any(held)]
    }
    if known and any(held) and (unknown := {clip.video for clip in clips} - known):
        cause = f"{len(unknown)} videos name no subject, such as {min(unknown)}"
        warnings.append(f"{cause}; each is taken for a person who is in no other")
    if unseen := {clip.label for clip in clips} - {clip.label for clip in splits["train"]}:
        warnings.append(f"no training clip is of {unseen}")
    for cause in warnings:
        annotations.problems.warn(annotations.path, None, cause)
    return splits, summary


def prepare_clips(
    annotations: ClipSet,
    outputs: Outputs,
    *,
    videos: Sequence[Path] = (),
    poses: Sequence[Path] = (),
    background: bool = True,
    partial: bool = False,
    opposites: Sequence[Pair] = (),
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> Prepared:
    """Check the clips, split them, and write ``train.csv``, ``val.csv`` and ``opposites.csv``."""
    problems, own_poses = annotations.problems, outputs.root / "poses"
    outputs.protect(annotations.opposites_files)
    if opposites:
        annotations.declared_opposites, annotations.opposites_files = list(opposites), []
    unposed = examine_clips(annotations, videos, poses, own_poses=own_poses) or set()
    if not (problems.errors or any(clip.label for clip in annotations.clips)):
        problems.error(annotations.path, None, "has no labelled clip")
    check_opposites(annotations)
    problems.raise_errors()

    places = pose_places(annotations.clips, unposed, own_poses)
    annotations.clips = [c._replace(poses=places.get(c.video, c.poses)) for c in annotations.clips]
    if partial:
        annotations.clips = [clip._replace(partial=True) for clip in annotations.clips]
    if background:
        annotations.clips += list(background_clips(annotations.clips))
        tidy_clips(annotations)
    splits, summary = _split(annotations, val_share, val)
    with written_splits(outputs, splits, annotations.opposites, unposed, problems) as (_, prepared):
        prepared.split_by = summary
    return prepared


def _holds(path: Path, pairs: Sequence[Pair]) -> bool:
    def keys(some: Sequence[Pair]) -> set[frozenset[str]]:
        return {frozenset(map(label_key, pair)) for pair in some}

    return keys(read_opposites(path, Problems())) == keys(pairs)


@contextmanager
def written_splits(
    outputs: Outputs,
    splits: Mapping[str, Sequence[Clip]],
    opposites: Sequence[Pair],
    unposed: Collection[Path],
    problems: Problems,
    more: Sequence[Path] = (),
    stale: Sequence[Path] = (),
) -> Iterator[tuple[Path, Prepared]]:
    """Stage the lists, and yield the stage for the files `more`, which move in with them."""
    out, clips = outputs.root, [clip for members in splits.values() for clip in members]
    outputs.protect({clip.video for clip in clips})
    found = sorted({clip.poses for clip in clips if clip.video not in unposed})
    outputs.protect(found)
    trained = {clip.label for clip in splits["train"]}
    pairs = [pair for pair in opposites if trained.issuperset(pair)]
    theirs = out / OPPOSITES_FILE
    is_there = outputs.owner(theirs) is Owner.INPUT and _holds(theirs, pairs)
    names = [f"{name}.csv" for name in splits] + [OPPOSITES_FILE] * (not is_there)
    jobs = {c.video: PoseJob(c.video, c.poses, c.folder_fps) for c in clips if c.video in unposed}
    sizes = {name: len(members) for name, members in splits.items()}
    with rewritten(outputs, [*names, *more], problems, clears=CLIP_FILES, stale=stale) as stage:
        for name, members in splits.items():
            write_clip_list(stage / f"{name}.csv", members, out)
        if not is_there:
            write_opposites(stage, pairs)
        yield (
            stage,
            Prepared(problems, sizes, "clips", pose_jobs=[*jobs.values()], found_poses=found),
        )
