"""The clip list: a table of video, start, end and label. ``docs/formats.md`` has the details."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmhand.annotations.pose_search import find_poses
from mmhand.annotations.records import (
    Clip,
    ClipSet,
    HandTypeSpan,
    Problems,
    hand_named_in,
    label_key,
    other_place,
)
from mmhand.annotations.spreadsheets import Table, cell_text, shorten, unguarded
from mmhand.files import write_csv
from mmhand.labels.opposites import Pair
from mmhand.media.video import FRAME_FOLDER_FPS

REQUIRED_COLUMNS = ("video", "start", "end", "label")
OPTIONAL_COLUMNS = ("poses", "subject", "hand", "objects", "hand_type", "fps", "labelling")
OPPOSITES_FILE = "opposites.csv"

_ALIASES = {"start_s": "start", "end_s": "end", "action": "label", "file": "video"}
_TYPED_SPAN = re.compile(r"([0-9.]+) ?- ?([0-9.]+) ?: ?(.+)")
_WHOLE_MINUTES = re.compile(r"[0-9]+:[0-9]{2}:00")
_RETYPED = (
    "every time is in whole minutes, like 0:05:00, which is what a spreadsheet makes of a typed "
    "0:05. Write seconds, or m:ss in cells that are formatted as text"
)
_NO_ONE_HAND = ("", "both", "both hands", "either", "none", "-")


def _items(cell: str) -> list[str]:
    return [item for item in map(cell_text, re.split(r"[;|]", cell)) if item]


def _hand_types(cell: str) -> tuple[HandTypeSpan, ...]:
    spans = [(item, _TYPED_SPAN.fullmatch(item)) for item in _items(cell)]
    if len(spans) > 1 and not all(match for _, match in spans):
        raise ValueError(
            f"hand_type {shorten(cell)} is neither one name nor 'start-end: name; ...'"
        )
    return tuple(
        HandTypeSpan(float(match[1]), float(match[2]), match[3])
        if match
        else HandTypeSpan(0.0, math.inf, item)
        for item, match in spans
    )


def read_clip_list(path: Path, root: Path | None = None) -> ClipSet:
    """Paths in the list are relative to `root`, by default its own folder."""
    root = path.parent if root is None else root
    result = ClipSet(path)
    table = Table(
        path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS, aliases=_ALIASES, problems=result.problems
    )
    sources: dict[tuple[str, str], tuple[Path, Path]] = {}

    def locate(video_cell: str, poses_cell: str) -> tuple[Path, Path]:
        if (video_cell, poses_cell) not in sources:
            video = root / _path_text(video_cell)
            poses = root / _path_text(poses_cell) if poses_cell else find_poses(video, root)
            sources[video_cell, poses_cell] = video, poses
        return sources[video_cell, poses_cell]

    retyped = []
    for row, cells in table:
        video, start, end, label, poses, subject, hand, objects, hand_type, fps, labelling = cells
        retyped.append(_WHOLE_MINUTES.fullmatch(start) and _WHOLE_MINUTES.fullmatch(end))
        if not hand_named_in(hand) and hand.lower() not in _NO_ONE_HAND:
            cause = f"the hand {shorten(hand)} is neither left nor right, so it is not used"
            result.problems.warn(path, row, cause)
        try:
            if not video:
                raise ValueError("names no video")
            if bool(start) != bool(end):
                raise ValueError("needs both start and end, or neither for the whole video")
            start_s, end_s = (table.seconds(start), table.seconds(end)) if end else (0.0, math.inf)
            if not 0 <= start_s < end_s:
                raise ValueError(f"runs from {start_s:g} to {end_s:g} s, which is no span of time")
            folder_fps = table.number(fps) if fps else FRAME_FOLDER_FPS
            if folder_fps <= 0:
                raise ValueError(f"has an fps of {folder_fps:g}")
            if (labelling := cell_text(labelling).lower()) not in ("", "whole", "partial"):
                raise ValueError(f"the labelling {shorten(labelling)} is neither whole nor partial")
            video_path, poses_path = locate(video, poses)
            clip = Clip(
                video_path, start_s, end_s, cell_text(label) or None, poses_path, str(path), row
            )
            result.clips.append(
                clip._replace(
                    subject=cell_text(subject),
                    objects=tuple(_items(objects)) or None,
                    hand_types=_hand_types(hand_type),
                    folder_fps=folder_fps,
                    hand=hand_named_in(hand),
                    names_poses=bool(poses),
                    partial=labelling == "partial",
                )
            )
        except ValueError as error:
            result.problems.error(path, row, str(error))
    if len(retyped) > 1 and all(retyped):
        result.problems.error(path, None, _RETYPED)
    tidy_clips(result)
    if (path.parent / OPPOSITES_FILE).is_file():
        result.declared_opposites = read_opposites(path.parent / OPPOSITES_FILE, result.problems)
        result.opposites_files = [path.parent / OPPOSITES_FILE]
    return result


def _path_text(cell: str) -> str:
    if "\0" in cell:
        raise ValueError(f"{shorten(cell)} is not a file's name")
    return unguarded(cell).replace("\\", "/")


def tidy_clips(annotations: ClipSet) -> None:
    """Join labels that differ in letter case, count repeats once, and report what is left."""
    problems = annotations.problems
    usual: dict[str, str] = {}
    for label, _ in Counter(clip.label for clip in annotations.clips if clip.label).most_common():
        usual.setdefault(label_key(label), label)
    kept: dict[tuple[Path, float, float, str], Clip] = {}
    for clip in annotations.clips:
        if clip.label is None and usual:
            problems.error(clip.file, clip.row, "has no label")
        elif clip.label and clip.label != usual[label_key(clip.label)]:
            label = usual[label_key(clip.label)]
            problems.warn(clip.file, clip.row, f"the label {clip.label!r} is read as {label!r}")
            clip = clip._replace(label=label)
        first = kept.setdefault((clip.video, clip.start_s, clip.end_s, clip.hand), clip)
        if first is clip:
            continue
        place = other_place(first, clip)
        if first.label == clip.label:
            problems.warn(clip.file, clip.row, f"repeats {place}, and is counted once")
        else:
            problems.error(clip.file, clip.row, f"labels the clip of {place} differently")
    annotations.clips = list(kept.values())


def read_opposites(path: Path, problems: Problems) -> list[Pair]:
    pairs = []
    for row, cells in Table(path, ("label", "opposite"), problems=problems):
        label, opposite = map(cell_text, cells)
        if not label or not opposite or label.casefold() == opposite.casefold():
            problems.error(path, row, "does not name two different labels")
        else:
            pairs.append((label, opposite))
    return pairs


def write_opposites(folder: Path, pairs: Iterable[Pair]) -> None:
    write_csv(folder / OPPOSITES_FILE, ("label", "opposite"), pairs)


def relative_path(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def write_clip_list(path: Path, clips: Sequence[Clip], folder: Path | None = None) -> None:
    """Paths are relative to `folder`, by default the list's. Unused optional columns are left out."""
    home = folder or path.parent

    def cells(clip: Clip) -> list[object]:
        whole = math.isinf(clip.end_s)
        spans = [
            span.name if math.isinf(span.end_s) else "{:.4f}-{:.4f}: {}".format(*span)
            for span in clip.hand_types
        ]
        return [
            relative_path(clip.video, home),
            "" if whole else round(clip.start_s, 4),
            "" if whole else round(clip.end_s, 4),
            clip.label or "",
            relative_path(clip.poses, home),
            clip.subject,
            clip.hand,
            "; ".join(clip.objects or ()),
            "; ".join(spans),
            "" if clip.folder_fps == FRAME_FOLDER_FPS else clip.folder_fps,
            "partial" * clip.partial,
        ]

    header = (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)
    rows = [cells(clip) for clip in clips]
    used = [
        i for i, name in enumerate(header) if name in REQUIRED_COLUMNS or any(r[i] for r in rows)
    ]
    write_csv(path, [header[i] for i in used], ([row[i] for i in used] for row in rows))
