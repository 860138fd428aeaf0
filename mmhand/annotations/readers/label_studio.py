"""Label Studio's JSON export: boxes on images, and time ranges on videos.

Its COCO export is read as COCO, but drops each box's subject, verb and object.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.json_files import MALFORMED, describe
from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.readers.coco import triplet_of
from mmhand.annotations.readers.shapes import brush_box, checked_box, ellipse_box, points_box
from mmhand.annotations.records import (
    NOT_BOXED,
    Box,
    Clip,
    ClipSet,
    Frame,
    FrameSet,
    Problems,
    Region,
    hand_named_in,
)
from mmhand.labels.triplets import REGIONS, canonical_label
from mmhand.media.images import is_image_file
from mmhand.media.video import is_video_file

_SHAPE_KEYS = frozenset({"x", "points", "rle", "vertices", "imageDataURL"})

Task = dict[str, Any]
Results = list[dict[str, Any]]


def _file_name(value: Any) -> str:
    """From ``/data/upload/1/1a2b3c4d-a.mp4``, ``/data/local-files/?d=x/a.mp4`` or a URL."""
    _, is_local, name = str(value).rpartition("?d=")
    name = unquote(name.partition("?")[0]).replace("\\", "/")
    return "/" + name.lstrip("/") if is_local else name  # from the server's document root


def _media_name(task: Task, is_media: Callable[[Path], bool]) -> str:
    for name in map(_file_name, task["data"].values()):
        if is_media(Path(name)):
            return name
    raise ValueError("its data names no file of the kind that it labels")


def is_export(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "data" in first


def has_boxes(content: Any) -> bool:
    tasks = content if is_export(content) else []
    data = [task.get("data") for task in tasks if isinstance(task, dict)]
    names = [Path(_file_name(value)) for d in data if isinstance(d, dict) for value in d.values()]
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


class _Mark(NamedTuple):
    """One region. Its shape, its label and each choice about it are results that share an id."""

    value: dict[str, Any]
    labels: list[str]
    attributes: dict[str, str]
    size: tuple[int, int] | None
    is_turned: bool


def _marks(results: Results) -> Iterator[_Mark]:
    by_id = defaultdict(list)
    for index, part in enumerate(results):
        if "value" in part:  # a relation has none
            by_id[part.get("id", index)].append(part)
    for parts in by_id.values():
        value, labels, attributes, size = dict[str, Any](), list[str](), {}, None
        for part in parts:
            value.update(own := part["value"])
            labels += [name for key in own if key.endswith("labels") for name in own[key] or ()]
            if words := own.get("choices") or own.get("text"):
                attributes[part["from_name"]] = (
                    words if isinstance(words, str) else ", ".join(words)
                )
            if part.get("original_width"):
                size = int(part["original_width"]), int(part["original_height"])
        is_turned = any(part.get("image_rotation") for part in parts)
        yield _Mark(value, list(dict.fromkeys(labels)), attributes, size, is_turned)


def _box(mark: _Mark) -> Box | None:
    """None for a shape that encloses nothing, such as a keypoint. All but masks are in per cent."""
    if mark.size is None:
        raise ValueError("a shape has no original_width and original_height")
    value, (across, down) = mark.value, (side / 100 for side in mark.size)
    if mark.is_turned or ("height" in value and value.get("rotation")):
        raise ValueError("a box is rotated; draw upright boxes")
    if "rle" in value:
        return brush_box(value["rle"], *mark.size)
    if "points" in value:
        return points_box([(x * across, y * down) for x, y in value["points"]])
    if "radiusX" in value:
        radii = value["radiusX"] * across, value["radiusY"] * down
        return ellipse_box(value["x"] * across, value["y"] * down, *radii, value.get("rotation", 0))
    if "height" in value:
        sides = value["width"] * across, value["height"] * down
        return checked_box(value["x"] * across, value["y"] * down, *sides)
    return None


def read_label_studio_boxes(path: Path, tasks: list[Any]) -> FrameSet:
    """A task that was submitted with no shape is a frame with nothing in it."""
    result = FrameSet(path)

    def read(task: Task, results: Results, place: str) -> None:
        marks = [m for m in _marks(results) if m.labels or not _SHAPE_KEYS.isdisjoint(m.value)]
        regions, points = [], []
        for mark in marks:
            box, label = _box(mark), canonical_label(_only(mark.labels, "labels"))
            if label in REGIONS:
                regions.append(Region(label, triplet_of(mark.attributes), box))
            elif box or "x" not in mark.value:
                regions.append(Region(None, label, box))
            else:
                points.append(label)
        if points:
            fate = "they are" if regions else "the frame is"
            cause = f"the keypoints {sorted(set(points))} are no boxes, so {fate} left out"
            result.problems.warn(path, place, cause)
        if not all(region.box for region in regions):
            result.problems.warn(path, place, NOT_BOXED)
        if regions or not points:
            size = marks[0].size if marks else None
            frame = Frame(_media_name(task, is_image_file), tuple(regions), place, size)
            result.frames.append(frame)
            check_boxes(frame, path, result.problems)

    _read_tasks(path, tasks, result.problems, read)
    return result


def _spans_s(value: dict[str, Any], fps: float | None) -> list[tuple[float, float]]:
    if "sequence" in value:
        raise ValueError(
            "has boxes on a video; label frames as images, or times with TimelineLabels"
        )
    if "ranges" not in value:
        return [(float(value["start"]), float(value["end"]))] if "start" in value else []
    if not fps:
        raise ValueError(
            "counts frames at the frameRate of its <Video> tag (24 if the tag has none), "
            "which the export leaves out; give it with --frame-rate"
        )
    # Frames count from 1, and the last one belongs to the range.
    return [
        ((float(each["start"]) - 1) / fps, float(each["end"]) / fps) for each in value["ranges"]
    ]


def _hand(attributes: dict[str, str]) -> str:
    """From a choice whose name or value says that it is about the hand, or is only the side."""
    for name, words in attributes.items():
        is_about_hand = re.search("hand|side", f"{name} {words}".lower())
        is_a_side = len(attributes) == 1 and "direction" not in name.lower() and " " not in words
        if (is_about_hand or is_a_side) and (hand := hand_named_in(words)):
            return hand
    return ""


def read_label_studio_ranges(
    path: Path, tasks: list[Any], frame_rate: float | None = None
) -> ClipSet:
    """Each clip's video is the name in the export, which `examine_clips` turns into a file."""
    result = ClipSet(path)

    def read(task: Task, results: Results, place: str) -> None:
        video, data = path.parent / _media_name(task, is_video_file), task["data"]
        fps, before = frame_rate or float(data.get("fps") or 0), len(result.clips)
        for mark in _marks(results):
            for start_s, end_s in _spans_s(mark.value, fps):
                label = _only(mark.labels, "labels")
                if not 0 <= start_s < end_s < float("inf"):
                    raise ValueError(f"{label!r} runs from {start_s:g} to {end_s:g} s")
                clip = Clip(video, start_s, end_s, label, video, str(path), place)
                subject = str(data.get("subject") or "")
                result.clips.append(clip._replace(subject=subject, hand=_hand(mark.attributes)))
        if len(result.clips) == before:
            result.problems.warn(path, place, "has no time range, so it is left out")

    _read_tasks(path, tasks, result.problems, read)
    tidy_clips(result)
    return result
