"""Turns time ranges on videos into a folder that a recogniser can train on."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from mmhand.annotations.checks import check_clips
from mmhand.annotations.formats import read_layout
from mmhand.annotations.locate import MediaIndex
from mmhand.annotations.readers.clip_list import (
    find_poses,
    relative_path,
    tidy_clips,
    write_clip_list,
    write_opposites,
)
from mmhand.annotations.records import Clip, ClipSet, PoseSource, Problems
from mmhand.annotations.splits import choose_validation, tail
from mmhand.labels.opposites import BACKGROUND, Pair, opposite_ids
from mmhand.media.poses import POSE_SUFFIX
from mmhand.media.video import is_video_file, open_video, video_stem

# A shorter stretch between two actions is only the slack in their boundaries.
_MIN_BACKGROUND_S = 0.5


def merged(sets: Sequence[ClipSet]) -> ClipSet:
    result = ClipSet(sets[0].path)
    for each in sets:
        result.clips += each.clips
        result.problems += each.problems
        if each.declared_opposites is not None:
            pairs = [*(result.declared_opposites or ()), *each.declared_opposites]
            result.declared_opposites = list(dict.fromkeys(pairs))
    return result


def locate_videos(annotations: ClipSet, folders: Sequence[Path]) -> None:
    """Point each clip at its video: where the annotation says, or else by name in `folders`."""
    index, places = None, {}
    for clip in annotations.clips:
        if clip.video in places:
            continue
        places[clip.video] = clip.video
        if not clip.video.exists():
            index = index or MediaIndex(folders, is_video_file)
            try:
                places[clip.video] = index.find(str(clip.video))
            except ValueError as error:
                annotations.problems.error(clip.file, clip.row, f"{error}; see --videos")
    annotations.clips = [
        clip._replace(video=places[clip.video].resolve()) for clip in annotations.clips
    ]


def place_poses(annotations: ClipSet, out: Path, folders: Sequence[Path] = ()) -> None:
    """Point each clip at its pose file: one that exists, or else its place in ``out/poses``."""
    namesakes = defaultdict(set)
    for clip in annotations.clips:
        namesakes[video_stem(clip.video)].add(clip.video)
    places: dict[Path, Path] = {}
    for stem, videos in namesakes.items():
        for video in videos:
            beside = video.with_name(stem + POSE_SUFFIX)
            if len(videos) == 1:
                found = [find_poses(video, out), *(f / beside.name for f in folders)]
                places[video] = next((path for path in found if path.is_file()), found[0])
            else:  # as with IMG_0001.MOV from two phones
                own = out / "poses" / video.parent.name / (video.name + POSE_SUFFIX)
                mirrored = own.with_name(beside.name)
                places[video] = next((path for path in (beside, mirrored) if path.is_file()), own)
    annotations.clips = [
        clip
        if clip.poses.name.endswith(".npz") and clip.poses.is_file()
        else clip._replace(poses=places[clip.video])
        for clip in annotations.clips
    ]


def background_clips(clips: Sequence[Clip]) -> Iterator[Clip]:
    """The unlabelled stretches of each video, in pieces about as long as a typical action."""
    piece_s = max(median(clip.end_s - clip.start_s for clip in clips), 2 * _MIN_BACKGROUND_S)
    by_video = defaultdict(list)
    for clip in clips:
        by_video[clip.video].append(clip)
    for path, own in by_video.items():
        blank = own[0]._replace(label=BACKGROUND, row=None, objects=None, hand_types=())
        duration_s = open_video(path, folder_fps=blank.folder_fps).duration_s
        free_from = 0.0
        for start_s, end_s in [*sorted(clip[1:3] for clip in own), (duration_s, math.inf)]:
            if (gap_s := start_s - free_from) >= _MIN_BACKGROUND_S:
                pieces = max(round(gap_s / piece_s), 1)
                edges = [free_from + gap_s * index / pieces for index in range(pieces + 1)]
                yield from (
                    blank._replace(start_s=a, end_s=b) for a, b in itertools.pairwise(edges)
                )
            free_from = max(free_from, end_s)


def _split(annotations: ClipSet, share: float, named: Sequence[str]) -> dict[str, list[Clip]]:
    clips = sorted(annotations.clips, key=lambda clip: clip[:3])
    subjects = defaultdict(set)
    for clip in clips:
        subjects[clip.video].add(clip.subject.casefold())
    everyone = set().union(*subjects.values())
    # A video with two subjects in it would land on both sides.
    by_subject = len(everyone) > 1 and "" not in everyone and max(map(len, subjects.values())) == 1
    if by_subject and {name.casefold() for name in named} <= everyone:
        groups = [clip.subject.casefold() for clip in clips]
    else:
        groups = [video_stem(clip.video) if named else str(clip.video) for clip in clips]
    if len(set(groups)) > 1 or named:
        chosen = choose_validation(groups, [[clip.label or ""] for clip in clips], share, named)
        held = [group in chosen for group in groups]
    else:
        held = tail(len(clips), share)
        cause = "all clips are from one video, so its last part is the validation set"
        annotations.problems.warn(annotations.path, None, f"{cause}, and will flatter a model")
    splits = {
        "train": [c for c, h in zip(clips, held) if not h],
        "val": [c for c, h in zip(clips, held) if h],
    }
    if unseen := {clip.label for clip in clips} - {clip.label for clip in splits["train"]}:
        annotations.problems.warn(annotations.path, None, f"no training clip is of {unseen}")
    return splits


def prepare_clips(
    annotations: ClipSet,
    out: Path,
    *,
    videos: Sequence[Path],
    poses: Sequence[Path] = (),
    background: bool = True,
    opposites: Sequence[Pair] = (),
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> dict[str, list[Clip]]:
    """Check the clips, split them, and write ``train.csv``, ``val.csv`` and ``opposites.csv``."""
    locate_videos(annotations, videos)
    if not annotations.clips or annotations.clips[0].label is None:
        annotations.problems.error(annotations.path, None, "has no labelled clip")
    annotations.problems.raise_errors()
    place_poses(annotations, out, poses)
    tidy_clips(annotations)
    check_clips(annotations, poses=False)
    annotations.problems.raise_errors()

    if opposites:
        annotations.declared_opposites = list(opposites)
    opposite_ids(annotations.classes, annotations.opposites)
    if background:
        annotations.clips += list(background_clips(annotations.clips))
        tidy_clips(annotations)
    splits = _split(annotations, val_share, val)
    _write_splits(out, splits, annotations.opposites)
    return splits


def _write_splits(
    out: Path, splits: Mapping[str, Sequence[Clip]], opposites: Sequence[Pair]
) -> None:
    for name, clips in splits.items():
        write_clip_list(out / f"{name}.csv", clips)
    trained = {clip.label for clip in splits["train"]}
    write_opposites(out, [pair for pair in opposites if trained.issuperset(pair)])


def _link_layout(root: Path, out: Path) -> None:
    """Make `out` a view of a data set's own folder, so that ``--data out`` serves every config."""
    out.mkdir(parents=True, exist_ok=True)
    ours = ("poses", "train.csv", "val.csv", "test.csv", "opposites.csv")
    for entry in root.iterdir():
        link = out / entry.name
        if entry.name not in ours and entry.resolve() != out.resolve() and not link.exists():
            link.symlink_to(relative_path(entry, out))


def prepare_layout(
    name: str, root: Path, out: Path, poses: PoseSource
) -> tuple[dict[str, list[Clip]], Problems]:
    """Check a public data set, and list its own splits as clips, with their poses under `out`."""
    sets = read_layout(name, root, poses)
    for annotations in sets.values():
        check_clips(annotations, poses=poses == "measured")
    problems = Problems(problem for each in sets.values() for problem in each.problems)
    problems.raise_errors()
    if out.resolve() != root.resolve():
        _link_layout(root, out)
        if (root / "poses").is_dir() and not (out / "poses").exists():
            (out / "poses").symlink_to(relative_path(root / "poses", out))
    sets = read_layout(name, out, poses)
    splits = {split: annotations.clips for split, annotations in sets.items()}
    _write_splits(out, splits, sets["train"].opposites)
    return splits, problems
