"""The summary of one recording's work, and its tables. ``docs/report.md`` defines each figure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhand.files import write_csv
from mmhand.labels.opposites import BACKGROUND
from mmhand.media.poses import HANDS
from mmhand.results.activity import Activity
from mmhand.results.cycles import Cycle, Order, find_cycles, joined
from mmhand.results.result_files import rounded
from mmhand.results.segments import Segment
from mmhand.results.work_segments import action_of, split_work, step_named

SUMMARY_FILE = "summary.csv"
CYCLES_FILE = "cycles.csv"
BOTH = "both"

# Hands that work at once for less than this share of their time take turns at one sequence.
_TURN_TAKING_OVERLAP = 0.1
# No column is named as a clip list's, so that `prepare` passes these tables over in a folder.
_COLUMNS = (
    *("recording", "hand", "measure", "name", "count", "runs", "irregular"),
    *("total_s", "median_s", "spread_s", "share", "per_minute", "path_palms"),
)
_CYCLE_COLUMNS = ("recording", "hand", "cycle", "from_s", "to_s", "cycle_s", *Cycle._fields[3:])


class Durations(NamedTuple):
    """`spread_s` is the interquartile range."""

    total_s: float
    median_s: float | None
    spread_s: float | None

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Durations":
        if not seconds:
            return cls(0.0, None, None)
        low, median, high = np.percentile(seconds, [25, 50, 75]).tolist()
        return cls(sum(seconds), median, high - low)


class ActionFigures(NamedTuple):
    """`runs` counts segments that follow each other with no break as one."""

    hand: str | None
    name: str
    segments: int
    runs: int
    durations: Durations


class HandCycles(NamedTuple):
    hand: str | None
    order: Order
    cycles: list[Cycle]

    @property
    def durations(self) -> Durations:
        return Durations.of([c.end_s - c.start_s for c in self.cycles if c.timed])

    @property
    def irregular(self) -> int:
        return sum(not cycle.is_regular for cycle in self.cycles)


class WorkSummary(NamedTuple):
    recording: str
    duration_s: float
    actions: list[ActionFigures]
    cycles: list[HandCycles]
    activity: dict[str, Activity]

    def by_hand(self) -> dict[str | None, dict[str, Any]]:
        """Each hand's `counts`, `cycles` and `activity`, for a row of the table across videos.

        Where only one hand was seen, labels that name no hand are set beside its movement.
        """
        seen = {hand: own for hand, own in self.activity.items() if own.moving_s + own.still_s}
        named = any(each.hand for each in self.actions)
        only = next(iter(seen)) if len(seen) == 1 and not named else None
        rows: dict[str | None, dict[str, Any]] = defaultdict(
            lambda: {"counts": {}, "cycles": None, "activity": None}
        )
        for hand, own in seen.items():
            rows[hand]["activity"] = own
        for action in self.actions:
            rows[action.hand or only]["counts"][action.name] = action.segments
        for each in self.cycles:
            rows[each.hand or only]["cycles"] = each
        return dict(rows) or {None: rows[None]}


def _grouped(segments: Iterable[Segment], field: str) -> dict[Any, list[Segment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[getattr(segment, field)].append(segment)
    return groups


def _take_turns(segments: Sequence[Segment]) -> bool:
    overlap_s, busy_until_s = 0.0, 0.0
    for each in sorted(segments, key=lambda segment: segment.start_s):
        overlap_s += max(min(busy_until_s, each.end_s) - each.start_s, 0)
        busy_until_s = max(busy_until_s, each.end_s)
    return overlap_s < _TURN_TAKING_OVERLAP * sum(s.end_s - s.start_s for s in segments)


def _cycles(by_hand: Mapping[str | None, list[Segment]], start: str | None) -> list[HandCycles]:
    segments = [segment for own in by_hand.values() for segment in own]
    if start is not None and not (start := step_named(start, [s.label for s in segments])):
        return []
    if len(by_hand) > 1 and _take_turns(segments):
        together = HandCycles(BOTH, *find_cycles(segments, start))
        if together.cycles:
            return [together]
    apart = (HandCycles(hand, *find_cycles(own, start)) for hand, own in by_hand.items())
    return [each for each in apart if each.cycles]


def summarise(recording: str, result: Mapping[str, Any]) -> WorkSummary:
    """`result` is a video's ``predictions.json``."""
    named = (segment._replace(label=action_of(segment)) for segment in split_work(result)[0])
    groups = _grouped((each for each in named if each.label.casefold() != BACKGROUND), "hand")
    by_hand = {hand: groups[hand] for hand in (*HANDS, None) if hand in groups}
    actions = []
    for hand, own in by_hand.items():
        runs = _grouped(joined(own), "label")
        for name, alike in _grouped(own, "label").items():
            durations = Durations.of([each.end_s - each.start_s for each in alike])
            actions.append(ActionFigures(hand, name, len(alike), len(runs[name]), durations))
    activity = {hand: Activity(**each) for hand, each in result.get("activity", {}).items()}
    cycles = _cycles(by_hand, result.get("cycle_start"))
    return WorkSummary(recording, result["duration_s"], actions, cycles, activity)


def _rows(work: WorkSummary) -> Iterator[dict[str, Any]]:
    for hand, name, count, runs, durations in work.actions:
        share = durations.total_s / work.duration_s
        row = {"hand": hand, "measure": "actions", "name": name, "count": count, "runs": runs}
        yield {**row, **durations._asdict(), "share": share}
    for each in work.cycles:
        row = {"hand": each.hand, "measure": "cycles", "name": " > ".join(each.order)}
        counts = {"count": len(each.cycles), "irregular": each.irregular}
        yield {**row, **counts, **each.durations._asdict()}
    for hand, own in work.activity.items():
        for state, total_s in zip(("moving", "still", "unseen"), own[:3]):
            share = total_s / sum(own[:3])
            yield {"hand": hand, "measure": state, "total_s": total_s, "share": share}
        yield {"hand": hand, "measure": "path", "path_palms": own.path_palms}
        row = {"hand": hand, "measure": "repetitions", "count": own.repetitions}
        yield {**row, "total_s": own.repeating_s, "per_minute": own.per_minute}


def write_summary(path: Path, works: Iterable[WorkSummary]) -> None:
    rows = ([w.recording, *map(row.get, _COLUMNS[1:])] for w in works for row in _rows(w))
    write_csv(path, _COLUMNS, map(rounded, rows))


def write_cycles(path: Path, works: Iterable[WorkSummary]) -> None:
    rows = (
        [
            *(work.recording, each.hand, number, cycle.start_s, cycle.end_s),
            cycle.end_s - cycle.start_s if cycle.timed else None,
            *map("; ".join, cycle[3:]),
        ]
        for work in works
        for each in work.cycles
        for number, cycle in enumerate(each.cycles, 1)
    )
    write_csv(path, _CYCLE_COLUMNS, map(rounded, rows))
