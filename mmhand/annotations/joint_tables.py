"""Reads tables of joints, as MediaPipe's users, DeepLabCut and SLEAP save them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmhand.annotations.joint_columns import Column, joint_named, parse_column
from mmhand.annotations.records import hand_named_in
from mmhand.annotations.spreadsheets import column_key, shorten, table_rows
from mmhand.errors import InputError
from mmhand.media.poses import MAX_FRAMES

_FRAME_COLUMNS = ("frame", "frameidx", "frameindex", "frameid", "framenumber", "frameno", "coords")
# With the seconds in one of their units.
_TIME_COLUMNS = {
    **dict.fromkeys(("time", "times", "timesec", "seconds", "timestamp", "timestamps"), 1.0),
    **dict.fromkeys(("timems", "timestampms"), 1e-3),
}
_HAND_COLUMNS = ("handedness", "hand", "side", "handlabel", "track", "handindex", "handid")
_JOINT_COLUMNS = ("landmark", "landmarkid", "landmarkindex", "landmarkname", "joint", "node", "id")
_EMPTY = ("", "nan", "na", "n/a", "none", "null")
_HEADER_WITHIN_ROWS = 50
_IN_A_POINT = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|nan")


@dataclass
class JointTable:
    """Each hand is (frames, 21, 4): x, y, z and confidence, with NaN for what the file lacks.

    `world` has those of MediaPipe's columns that say so in their name.
    """

    hands: dict[str, np.ndarray] = field(default_factory=dict)
    world: dict[str, np.ndarray] = field(default_factory=dict)
    times_s: np.ndarray | None = None


def _first(keys: list[str], names: tuple[str, ...] | dict[str, float]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


class _Header:
    """The place of each thing in a row. In a long table a row is one joint, and `joint` names it."""

    def __init__(self, names: list[str], individuals: list[str]) -> None:
        keys = [column_key(name) for name in names]
        self.width = len(names)
        self.frame, self.time = _first(keys, _FRAME_COLUMNS), _first(keys, _TIME_COLUMNS)
        self.unit_s = 1.0 if self.time is None else _TIME_COLUMNS[keys[self.time]]
        self.hand = _first(keys, _HAND_COLUMNS)
        self.joint = _first(keys, _JOINT_COLUMNS) if {"x", "y"} <= set(keys) else None
        if self.joint is not None:
            names = [
                f"wrist {name}" if key.removeprefix("world") in ("x", "y", "z", "score") else ""
                for name, key in zip(names, keys)
            ]
        parsed = map(parse_column, names, itertools.chain(individuals, itertools.repeat("")))
        self.columns: dict[int, Column] = {i: each for i, each in enumerate(parsed) if each}
        # Pandas saves its index in a first column that has no name.
        if (
            self.frame is None
            and keys[:1] in ([""], ["unnamed0"])
            and self.hand is self.joint is None
        ):
            self.frame = 0

    @property
    def has_joints(self) -> bool:
        return self.joint is not None or len({each.joint for each in self.columns.values()}) > 1

    def check(self, path: Path) -> None:
        """Also counts from 0 the joints that are numbered from 1."""
        if self.joint is not None:
            return
        if {each.joint for each in self.columns.values()} == set(range(1, 22)):
            self.columns = {i: c._replace(joint=c.joint - 1) for i, c in self.columns.items()}
        if len(set(self.columns.values())) < len(self.columns):
            raise InputError(f"{path}: two of its columns name the same joint of the same hand")
        for hand, is_world in {(each.hand, each.is_world) for each in self.columns.values()}:
            own = [c for c in self.columns.values() if (c.hand, c.is_world) == (hand, is_world)]
            for axis in (0, 1):
                found = {each.joint for each in own if each.axis in (axis, None)}
                if found != set(range(21)):
                    raise InputError(
                        f"{path}: has {'xy'[axis]} for {len(found)} joints of a hand, and mmhand needs "
                        f"all 21, from 0 to 20; it differs in {sorted(found ^ set(range(21)))[:21]}"
                    )


def _header(rows: Iterator[tuple[int, list[str]]]) -> _Header | None:
    """DeepLabCut's has a row each for the individuals, the body parts and the coordinates."""
    levels: dict[str, list[str]] = {}
    for _, cells in itertools.islice(rows, _HEADER_WITHIN_ROWS):
        levels[level := column_key(cells[0])] = cells
        if level == "coords" and "bodyparts" in levels:
            names = ["frame", *map(" ".join, list(zip(levels["bodyparts"], cells))[1:])]
            header = _Header(names, levels.get("individuals", []))
            return header if header.has_joints else None
        if (
            level not in ("scorer", "individuals", "bodyparts")
            and (header := _Header(cells, [])).has_joints
        ):
            return header
    return None


def _number(cell: str, decimal_comma: bool) -> float:
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        if cell.strip().lower() in _EMPTY:
            return np.nan
        raise ValueError(f"{shorten(cell)} is not a number") from None


def _point(cell: str) -> list[float]:
    numbers = list(map(float, _IN_A_POINT.findall(re.sub(r"float[0-9]+", "", cell))))
    if len(numbers) not in (2, 3) and cell.strip().lower() not in _EMPTY:
        raise ValueError(f"{shorten(cell)} is not a point such as (x, y, z)")
    return numbers


def _whole(value: float, what: str, limit: int) -> int:
    if not (0 <= value < limit and value == int(value)):
        raise ValueError(f"its {what} is {value:g}, and not a whole number below {limit}")
    return int(value)


class _Reader:
    def __init__(self, header: _Header, decimal_comma: bool) -> None:
        self.header, self.decimal_comma = header, decimal_comma
        self.points: dict[tuple[str, bool], dict[int, np.ndarray]] = defaultdict(dict)
        self.times_s: dict[int, float] = {}
        self.frame = -1

    def _next_frame(self, cells: list[str]) -> None:
        header, time_s = self.header, np.nan
        if header.time is not None:
            time_s = _number(cells[header.time], self.decimal_comma) * header.unit_s
        if header.frame is not None:
            self.frame = _whole(
                _number(cells[header.frame], self.decimal_comma), "frame", MAX_FRAMES
            )
        else:  # rows of one time are of one frame
            self.frame += time_s != self.times_s.get(self.frame)
        self.times_s[self.frame] = time_s

    def add(self, cells: list[str]) -> None:
        header = self.header
        if len(cells) <= max(header.columns) or any(map(str.strip, cells[header.width :])):
            raise ValueError(f"has {len(cells)} cells where the header has {header.width}")
        cells += [""] * (header.width - len(cells))
        self._next_frame(cells)
        hand = "" if header.hand is None else cells[header.hand].strip()
        hand, joint = hand_named_in(hand) or hand, None
        if header.joint is not None:
            named = joint_named(cells[header.joint])
            joint = _whole(np.nan if named is None else named, "joint", 21)
        found: dict[tuple[str, bool], np.ndarray] = defaultdict(
            lambda: np.full((21, 4), np.nan, np.float32)
        )
        for index, column in header.columns.items():
            point = found[column.hand or hand, column.is_world][
                column.joint if joint is None else joint
            ]
            if column.axis is None:
                numbers = _point(cells[index])
                point[: len(numbers)] = numbers
            else:
                point[column.axis] = _number(cells[index], self.decimal_comma)
        for key, points in found.items():
            if np.nan_to_num(points[:, :2]).any():  # zeros stand for a missing hand too
                known = self.points[key].setdefault(self.frame, points)
                if known is not points and np.isfinite(known + points).any():
                    raise ValueError(
                        f"is a second hand of the same name in frame {self.frame}; "
                        "name the hands or tracks left and right"
                    )
                np.copyto(known, points, where=np.isfinite(points))

    def table(self) -> JointTable:
        table, count = JointTable(), max(self.times_s, default=-1) + 1
        for (hand, is_world), frames in self.points.items():
            points = np.full((count, 21, 4), np.nan, np.float32)
            points[list(frames)] = list(frames.values())
            (table.world if is_world else table.hands)[hand] = points
        timed = sorted((f, t) for f, t in self.times_s.items() if np.isfinite(t))
        if len(timed) > 1:
            frames, times_s = np.transpose(timed)
            # Frames before the first row are taken to be as long as the usual one.
            lead_s = np.minimum(np.arange(count) - frames[0], 0) * np.median(
                np.diff(times_s) / np.diff(frames)
            )
            table.times_s = np.interp(np.arange(count), frames, times_s) + lead_s
        return table


def read_joint_table(path: Path) -> JointTable:
    """A row is a frame, one hand in a frame, or one joint. ``docs/timeline.md`` has the layouts."""
    readings = ((separator, rows, _header(rows)) for separator, rows in table_rows(path))
    separator, rows, header = next((each for each in readings if each[2]), ("", iter(()), None))
    if header is None:
        raise InputError(
            f"{path}: no header row names a hand's joints, as WRIST, index_finger_tip.x or x8 would"
        )
    header.check(path)
    if header.frame is header.time is None and (
        header.joint is not None or header.hand is not None
    ):
        raise InputError(
            f"{path}: may have several rows for a frame, so it needs a column named frame"
        )
    reader = _Reader(header, separator != ",")
    for number, cells in rows:
        try:
            reader.add(cells)
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    return reader.table()
