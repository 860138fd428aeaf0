"""``segments.csv``, which is a clip list, and the tables that are made from the same segments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmhand.files import write_csv
from mmhand.results.segments import Segment
from mmhand.results.work_segments import action_of, split_work
from mmhand.results.work_summary import (
    CYCLES_FILE,
    SUMMARY_FILE,
    summarise,
    write_cycles,
    write_summary,
)

_PLACES = ("video", "poses", "fps")


def write_tables(folder: Path, result: Mapping[str, Any]) -> None:
    """`result` is what ``predictions.json`` holds."""
    work, others = split_work(result)
    places = [result["clip_list"][column] for column in _PLACES]

    def cells(segment: Segment) -> list[Any]:
        action = action_of(segment)
        amounts = segment.label.removeprefix(action).lstrip(": ")
        return [*segment._replace(label=action), *places, amounts]

    write_csv(folder / "segments.csv", (*Segment._fields, *_PLACES, "amounts"), map(cells, work))
    if others:
        write_csv(folder / "other_segments.csv", Segment._fields, others)
    summary = summarise(folder.name, result)
    write_summary(folder / SUMMARY_FILE, [summary])
    if summary.cycles:
        write_cycles(folder / CYCLES_FILE, [summary])
