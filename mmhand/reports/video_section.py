"""What the page needs of one video's result: its summary, and the data that its script shows."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from mmhand.media.poses import HANDS, POSE_SUFFIX
from mmhand.results.segments import Segment
from mmhand.results.work_segments import (
    action_of,
    split_work,
    verb_first,
    video_named_for,
    work_kind,
)
from mmhand.results.work_summary import WorkSummary, summarise

OVERLAY_FILE = "overlay.mp4"

# Results of version 0.1.0 do not say.
_ASSUMED_FPS = 30.0

Section = dict[str, Any]


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def link(path: Path, home: Path) -> str:
    """From a page in the folder `home`. Both paths are absolute."""
    return "./" + quote(Path(os.path.relpath(path, home)).as_posix(), errors="surrogateescape")


def script_rows(segments: Iterable[Segment]) -> list[list[Any]]:
    """As the script reads them: hand, start, end, label, score, and a bout's amounts."""
    rows = []
    for each in segments:
        times_s = round(each.start_s, 4), round(each.end_s, 4)
        whole = [each.label] * (each.label != action_of(each))
        rows.append([each.hand or "", *times_s, action_of(each), each.score, *whole])
    return rows


def shown_names(labels: Iterable[str]) -> list[tuple[str, str]]:
    return [(label, verb_first(label)) for label in sorted(set(labels))]


def _unseen(result: Mapping[str, Any], hand: str) -> list[list[float]]:
    if "activity" in result:
        return result["activity"][hand]["unseen_spans_s"]
    motion = result["motion"]
    missing = np.array([False, *(value is None for value in motion[hand]["direction_deg"]), False])
    edges = np.array([*motion["times_s"], result["duration_s"]])[np.flatnonzero(np.diff(missing))]
    return edges.reshape(-1, 2).tolist()


def _sight(result: Mapping[str, Any]) -> dict[str, Any]:
    """For each hand, the share of the time in which it was seen, and the spans in which not."""
    if not (result["motion"] or "activity" in result):
        return {}
    spans = {hand: _unseen(result, hand) for hand in HANDS}
    return {
        hand: {"seen": 1 - sum(b - a for a, b in own) / result["duration_s"], "unseen": own}
        for hand, own in spans.items()
    }


def _curves(motion: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [
        {"name": name, **{hand: motion[hand][f"{name}_deg"] for hand in HANDS}}
        for name in ("rotation", "direction")
        if motion
    ]


def _clip_list(result: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The cells that all rows of a download share, with absolute paths."""
    if not (cells := result.get("clip_list")):
        # Version 0.1.0 has the input's path as it was typed, most likely beside --out.
        linked = result["video"] not in (None, OVERLAY_FILE)
        typed = video_named_for(folder.parent.parent / result["source"])
        poses = folder / f"{folder.name}{POSE_SUFFIX}"
        cells = {"video": result["video"] if linked else typed, "poses": poses.exists() and poses}
    places = {key: cells[key] and _place(folder, cells[key]) for key in ("video", "poses")}
    return {**cells, **places}


def _place(folder: Path, name: str | Path) -> Path:
    return Path(os.path.normpath(folder / name))


def _cycle_rows(work: WorkSummary) -> list[list[Any]]:
    return [
        [each.hand or "", cycle.start_s, cycle.end_s, number, cycle.is_regular]
        for each in work.cycles
        for number, cycle in enumerate(each.cycles, 1)
    ]


def video_section(title: str, result: Mapping[str, Any], folder: Path) -> Section:
    """`result` is a video's ``predictions.json``, and its paths start from `folder`."""
    folder, kind, motion = folder.resolve(), work_kind(result), result["motion"] or {}
    (segments, others), work = split_work(result), summarise(title, result)
    rows, cells = script_rows(segments), _clip_list(result, folder)
    model = result["models"].get("recognizer" if kind == "action" else "detector", {})
    labels = [*map(action_of, segments + others), *model.get("classes", ())]
    data = {
        "title": title,
        "kind": kind,
        "video": result.get("fingerprint") or f"{result['source']} {result['duration_s']}",
        "version": hashlib.sha256(ascii(rows).encode()).hexdigest()[:16],
        "duration": result["duration_s"],
        "fps": result.get("fps", _ASSUMED_FPS),
        "frameTimes": result.get("frame_times_s"),
        "startsAtZero": result["video"] == OVERLAY_FILE,
        "segments": rows,
        "others": {
            other: script_rows(each for each in others if each.kind == other)
            for other in sorted({each.kind for each in others})
        },
        "cycles": _cycle_rows(work),
        "names": shown_names(labels),
        "sight": _sight(result),
        "times": motion.get("times_s", []),
        "curves": _curves(motion),
        "cells": {key: cells[key] for key in ("fps", "subject") if cells.get(key)},
    }
    played = result["video"] and _place(folder, result["video"])
    places = {"played": played, "video": cells["video"], "poses": cells["poses"]}
    return {
        "template": "video.html",
        "title": title,
        "data": data,
        "places": {key: path for key, path in places.items() if path},
        "work": work,
        "names": labels,
        "cycle_start": result.get("cycle_start"),
        "judged": motion.get("judged", True),
        "notes": motion.get("notes", []),
    }
