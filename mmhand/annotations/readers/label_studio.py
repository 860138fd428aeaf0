"""Label Studio's JSON export: boxes on images, and time ranges on videos.

Its COCO export is read as COCO, but drops each box's subject, verb and object.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.json_files import MALFORMED, describe
from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.readers.coco import checked_box, triplet_of
from mmhand.annotations.records import Clip, ClipSet, Frame, FrameSet, Problems, Region
from mmhand.labels.triplets import REGIONS, canonical_label
from mmhand.media.images import is_image_file
from mmhand.media.video import is_video_file

# What Label Studio puts before the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")

Task = dict[str, Any]
Results = list[dict[str, Any]]


def _media_name(task: Task, is_media: Callable[[Path], bool]) -> str:
    """From ``/data/upload/1/1a2b3c4d-a.mp4``, ``/data/local-files/?d=x/a.mp4`` or a URL."""
    for value in task["data"].values():
        name = unquote(str(value).rpartition("?d=")[2].partition("?")[0]).replace("\\", "/")
        if is_media(Path(name)):
            return name
    raise ValueError("its data names no file of the kind that it labels")


def has_boxes(tasks: list[Any]) -> bool:
    data = [
        task["data"]
        for task in tasks
        if isinstance(task, dict) and isinstance(task.get("data"), dict)
    ]
    names = [
        Path(str(value).rpartition("?d=")[2].partition("?")[0])
        for d in data
        for value in d.values()
    ]
    return any(map(is_image_file, names)) and not any(map(is_video_file, names))


def _read_tasks(
    path: Path, tasks: list[Any], problems: Problems, read: Callable[[Task, Results, str], None]
) -> None:
    """Call `read` with each task's newest finished annotation."""
    for index, task in enumerate(tasks):
        place = f"task {task.get('id', index) if isinstance(task, dict) else index}"
        try:
            finished = [each for each in task["annotations"] if not each.get("was_cancelled")]
            if not finished:
                problems.warn(path, place, "was never annotated, so it is left out")
                continue
            if len(finished) > 1:
                problems.warn(path, place, f"has {len(finished)} annotations; the newest is used")
            newest = max(
                finished, key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or "")
            )
            read(task, newest["result"], place)
        except MALFORMED as error:
            problems.error(path, place, describe(error))


def _only(values: list[str], what: str) -> str:
    if len(values) != 1:
        raise ValueError(f"a region has {len(values)} {what}, not one")
    return " ".join(values[0].split())


def _region(parts: Results) -> Region:
    """One box: its rectangle, and a choice or a text for each of subject, verb and object."""
    labels, attributes = list[str](), {}
    for part in parts:
        value = part["value"]
        labels += value.get("rectanglelabels") or value.get("labels") or []
        if words := value.get("choices") or value.get("text"):
            attributes[part["from_name"]] = words[0] if len(words) == 1 else ", ".join(words)
        if value.get("rotation") or part.get("image_rotation"):
            raise ValueError("a box is rotated; draw upright boxes")
    percent = parts[0]["value"]
    across, down = parts[0]["original_width"] / 100, parts[0]["original_height"] / 100
    box = checked_box(
        percent["x"] * across,
        percent["y"] * down,
        percent["width"] * across,
        percent["height"] * down,
    )
    label = canonical_label(_only(labels, "labels"))
    return (
        Region(label, triplet_of(attributes), box) if label in REGIONS else Region(None, label, box)
    )


def read_label_studio_boxes(path: Path, tasks: list[Any]) -> FrameSet:
    result = FrameSet(path)

    def read(task: Task, results: Results, place: str) -> None:
        by_id = defaultdict(list)
        for part in results:
            if "width" in part.get("value", ()):
                by_id[part["id"]].append(part)
        first = next(iter(by_id.values()), [None])[0]
        size = (int(first["original_width"]), int(first["original_height"])) if first else None
        regions = tuple(map(_region, by_id.values()))
        result.frames.append(Frame(_media_name(task, is_image_file), regions, place, size))
        check_boxes(result.frames[-1], path, result.problems)

    _read_tasks(path, tasks, result.problems, read)
    return result


def _ranges(results: Results, fps: float | None) -> Iterator[tuple[float, float, str]]:
    for value in (part.get("value", {}) for part in results):
        if "ranges" in value:
            if not fps:
                raise ValueError(
                    "counts frames at the frameRate of its <Video> tag (24 if the tag has none), "
                    "which the export leaves out; give it with --frame-rate"
                )
            label = _only(value.get("timelinelabels", []), "labels")
            # Frames count from 1, and the last one belongs to the range.
            yield from (((r["start"] - 1) / fps, r["end"] / fps, label) for r in value["ranges"])
        elif "labels" in value and "start" in value:
            yield float(value["start"]), float(value["end"]), _only(value["labels"], "labels")
        elif "sequence" in value:
            raise ValueError(
                "has boxes on a video; label frames as images, or times with TimelineLabels"
            )


def read_label_studio_ranges(
    path: Path, tasks: list[Any], frame_rate: float | None = None
) -> ClipSet:
    """Each clip's video is the name in the export, which `locate_videos` turns into a file."""
    result = ClipSet(path)

    def read(task: Task, results: Results, place: str) -> None:
        video, data = Path(_media_name(task, is_video_file)), task["data"]
        ranges = list(_ranges(results, frame_rate or float(data.get("fps") or 0)))
        if not ranges:
            result.problems.warn(path, place, "has no time range, so it is left out")
        for start_s, end_s, label in ranges:
            if not 0 <= start_s < end_s < float("inf"):
                raise ValueError(f"{label!r} runs from {start_s:g} to {end_s:g} s")
            clip = Clip(video, start_s, end_s, label, video, str(path), place)
            result.clips.append(clip._replace(subject=str(data.get("subject") or "")))

    _read_tasks(path, tasks, result.problems, read)
    tidy_clips(result)
    return result
