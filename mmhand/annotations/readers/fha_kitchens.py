"""The FHA-Kitchens authors' CSV files: annotations, one row a frame, and the vocabulary."""

import functools
import math
import re
import sys
from pathlib import Path
from typing import Literal

from mmhand.annotations.records import NOT_BOXED, Box, Frame, FrameSet, Problems, Region, place_name
from mmhand.annotations.spreadsheets import Table, shorten
from mmhand.labels.triplets import REGION_OF_HAND, REGIONS, parse_triplet

Boxes = Literal["regions", "objects"]

REQUIRED_COLUMNS = (
    "video_name",
    "frame_name",
    *(f"{region}_{part}" for region in REGIONS for part in ("triplet", "action_bbox")),
)
# For each region, the boxes of its triplet's subject and object.
_PART_COLUMNS = (
    *("left_hand_bbox", "O1_bbox"),
    *("right_hand_bbox", "O2_bbox"),
    *("subject_bbox", "object_bbox"),
)
_OPTIONAL_COLUMNS = (*_PART_COLUMNS, "timestamp", "clip_name", "action_verb triplet")

_NOTHING = frozenset({"", "none", "null", "n/a", "na", "nan", "-", "[]", "{}"})
_BOX_KEYS = ("x", "y", "width", "height")
_BOX_LAYOUT = r"\{" + ", ".join(f"'{key}': %s" for key in _BOX_KEYS) + r"\}"
_USUAL_BOX = re.compile(_BOX_LAYOUT % (("([^,}]*)",) * 4))
_DECIMAL = r"[0-9]{1,9}\.[0-9]*"
# Plainly a box with area. Parsing 17-digit numbers is most of the time that a large file takes.
_SOUND_BOX = re.compile(_BOX_LAYOUT % (_DECIMAL, _DECIMAL, f"(?!0){_DECIMAL}", f"(?!0){_DECIMAL}"))
_PATH_MARK = re.compile(r"[/\\\0]")
_BOX_ITEM = re.compile(r"""['"]?(\w+)['"]? ?: ?([-+.\w]+)""")


def parse_box(cell: str) -> Box | None:
    """Read ``{'x': .., 'y': .., 'width': .., 'height': ..}``; None for an empty cell."""
    usual = _USUAL_BOX.fullmatch(cell)
    if usual is None and cell.lower() in _NOTHING:
        return None
    try:
        x, y, width, height = map(float, usual.groups() if usual else _box_in_any_order(cell))
    except ValueError:
        raise ValueError(f"{shorten(cell)} is not a box with x, y, width and height") from None
    if not (width > 0 and height > 0 and math.isfinite(x + y + width + height)):
        raise ValueError(f"the box {shorten(cell)} has no area, or a side that is not finite")
    return x, y, x + width, y + height


def _box_in_any_order(cell: str) -> list[str]:
    items = [_BOX_ITEM.fullmatch(" ".join(item.split())) for item in cell[1:-1].split(",", 4)]
    values = {item[1].lower(): item[2] for item in items if item}
    if cell[0] + cell[-1] != "{}" or len(items) != 4 or set(values) != set(_BOX_KEYS):
        raise ValueError
    return [values[key] for key in _BOX_KEYS]


@functools.lru_cache(maxsize=16384)
def _triplet_name(cell: str) -> str | None:
    if cell.lower() in _NOTHING:
        return None
    triplet = parse_triplet(cell)
    if triplet is None:
        raise ValueError(f"{shorten(cell)} is not one triplet of subject, verb and object")
    return None if set(triplet) == {"none"} else sys.intern(triplet.name)


class _RowReader:
    """Turns rows into frames. Boxes of the kind that is not wanted are checked, and only warn."""

    def __init__(self, path: Path, boxes: Boxes) -> None:
        self.result = FrameSet(path, vocabulary=list(REGIONS) if boxes == "regions" else [])
        self.wants_regions = boxes == "regions"
        required = REQUIRED_COLUMNS + (() if self.wants_regions else _PART_COLUMNS)
        optional = [name for name in _OPTIONAL_COLUMNS if name not in required]
        self.table = Table(path, required, optional, problems=self.result.problems)
        self.row: int | str = 0

    def error(self, cause: str) -> None:
        self.result.problems.error(self.result.path, self.row, cause)

    def warn(self, cause: str) -> None:
        self.result.problems.warn(self.result.path, self.row, cause)

    def box(self, column: str, cell: str, wanted: bool) -> Box | None:
        try:
            box = parse_box(cell)
        except ValueError as error:
            (self.error if wanted else self.warn)(f"{column}: {error}")
            return None
        if wanted and box is None:
            self.warn(f"{column}: {NOT_BOXED}")
        return box

    def regions(self, cells: list[str]) -> tuple[Region, ...]:
        regions = []
        for index, coarse in enumerate(REGIONS):
            triplet_cell, box_cell = cells[2 + 2 * index], cells[3 + 2 * index]
            try:
                name = _triplet_name(triplet_cell)
            except ValueError as error:
                self.error(f"{coarse}_triplet: {error}")
                continue
            if name is None:
                if box_cell.lower() not in _NOTHING:
                    self.error(f"{coarse}_action_bbox has a box, but {coarse}_triplet is empty")
                continue
            subject, _, target = name.split(", ")
            if REGION_OF_HAND.get(subject, coarse) != coarse:
                self.warn(f"{coarse}_triplet: the subject {subject} is not this region's")
            box = self.box(REQUIRED_COLUMNS[3 + 2 * index], box_cell, self.wants_regions)
            if self.wants_regions:
                regions.append(Region(coarse, name, box))
            for part, label in enumerate((subject, target), 2 * index):
                if self.wants_regions and _SOUND_BOX.fullmatch(cells[8 + part]):
                    continue
                box = self.box(_PART_COLUMNS[part], cells[8 + part], not self.wants_regions)
                if not self.wants_regions:
                    regions.append(Region(None, sys.intern(label), box))
        # An object that is both held and cut is boxed twice.
        return tuple(dict.fromkeys(regions))

    def frame(self, cells: list[str]) -> Frame | None:
        video, image, (timestamp, clip, verbs) = cells[0], cells[1], cells[-3:]
        if not (_is_plain_name(video) and _is_plain_name(image)):
            self.error(
                f"{shorten(video)} and {shorten(image)} are not a video's and a frame's name"
            )
            return None
        time_s, clip_label = None, None
        try:
            time_s = self.table.seconds(timestamp) if timestamp else None
            clip_label = _triplet_name(verbs)
        except ValueError as error:
            self.warn(f"the timestamp or the clip's label is not used: {error}")
        video, clip = sys.intern(video), sys.intern(clip)
        regions = self.regions(cells)
        return Frame(
            f"{video}/{image}", regions, self.row, None, video, time_s, clip, clip_label or ""
        )


def _is_plain_name(name: str) -> bool:
    """Whether a name stays inside the folder that it is joined to."""
    return bool(name.strip(".")) and not _PATH_MARK.search(name)


def read_fha_csv(path: Path, boxes: Boxes = "regions") -> FrameSet:
    """Read the three interaction regions of each frame, or the hands and objects in them."""
    reader = _RowReader(path, boxes)
    by_image: dict[str, Frame] = {}
    for row, cells in reader.table:
        reader.row = row
        frame = reader.frame(cells)
        if frame is None:
            continue
        first = by_image.setdefault(frame.image, frame)
        if first is not frame and first.regions == frame.regions:
            reader.warn(f"repeats {place_name(first.row)}, and is counted once")
        elif first is not frame:
            reader.error(f"labels {frame.image} differently from {place_name(first.row)}")
    reader.result.frames = list(by_image.values())
    return reader.result


def read_vocabulary(path: Path) -> FrameSet:
    """The list of all triplets, as a set with classes and no frames."""
    problems = Problems()
    names = []
    for row, (cell,) in Table(path, ["action_triplet"], problems=problems):
        triplet = parse_triplet(cell)
        if triplet is None:
            problems.error(path, row, f"{shorten(cell)} is not a triplet")
        else:
            names.append(triplet.name)
    return FrameSet(path, vocabulary=[*REGIONS, *names], problems=problems)


def frame_number(frame: Frame) -> int | None:
    """``img_000021.jpg`` is frame 21 of its video, counted from 0."""
    numbers = re.findall(r"[0-9]{1,9}", Path(frame.image).stem)
    return int(numbers[-1]) if numbers else None
