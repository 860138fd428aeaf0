"""The parts of a detector's test report: AP by group, and pictures of its mistakes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.labels.triplets import RARE_BOXES, REGIONS, Triplet, parse_triplet
from mmhand.reports.sample_pictures import Verdict, frame_twice, inline, judged_images

_MISTAKES_SHOWN = 6
_FREQUENCIES = (
    (0, "never seen"),
    (RARE_BOXES - 1, f"1 to {RARE_BOXES - 1} boxes"),
    (99, f"{RARE_BOXES} to 99"),
    (np.inf, "100 or more"),
)

Table = tuple[str, Sequence[str], list[list[Any]]]


def _ap_table(
    title: str, rows: Sequence[Sequence[Any]], group_of: Callable[[str], str | None]
) -> Table:
    groups = defaultdict(list)
    for name, boxes, ap, _ in rows:
        groups[group_of(name)].append((boxes, ap))
    groups.pop(None, None)
    table = [
        [group, len(own), sum(b for b, _ in own), float(np.mean([ap for _, ap in own]))]
        for group, own in groups.items()
    ]
    return (
        f"AP by {title}",
        (title, "classes", "boxes", "AP"),
        sorted(table, key=lambda row: -row[2]),
    )


def _error(verdicts: Sequence[Verdict]) -> float:
    """One for each region that is missed or misnamed, and its score for each that is invented."""
    return sum(
        each.found.score if each.found and not each.true else each.word != "correct"
        for each in verdicts
    )


def _mistakes(details: Mapping[str, Any]) -> dict[str, Any]:
    worst: dict[tuple[str, ...], tuple[float, Path, list[Verdict]]] = {}
    words = Counter[str]()
    for path, verdicts in judged_images(details):
        words.update(each.word for each in verdicts)
        # Neighbouring frames of a video make the same mistake, so one of each kind is enough.
        kind = tuple(sorted(each.text for each in verdicts if each.word != "correct"))
        if kind and (kind not in worst or _error(verdicts) > worst[kind][0]):
            worst[kind] = _error(verdicts), path, verdicts
    chosen = sorted(worst.values(), key=lambda each: -each[0])[:_MISTAKES_SHOWN]
    mistakes = [
        {
            "picture": inline(partial(frame_twice, path, verdicts)),
            "caption": f"{path.parent.name}/{path.name}",
            "verdicts": [(each.word, each.text) for each in verdicts],
        }
        for _, path, verdicts in chosen
    ]
    return {"mistakes": mistakes, "verdicts": words}


def detection_parts(details: Mapping[str, Any]) -> dict[str, Any]:
    rows, trained = details["per_class"], details["training_boxes"]

    def frequency(name: str) -> str | None:
        bands = (band for most, band in _FREQUENCIES if trained.get(name, 0) <= most)
        return None if name in REGIONS or not trained else next(bands)

    tables = [
        _ap_table("granularity", rows, lambda name: "coarse" if name in REGIONS else "fine"),
        _ap_table("training frequency", rows, frequency),
        _ap_table("region", rows, lambda name: name if name in REGIONS else None),
        *(
            _ap_table(part, rows, lambda name, part=part: getattr(parse_triplet(name), part, None))  # type: ignore[misc]
            for part in Triplet._fields
        ),
    ]
    by_boxes = sorted(map(list, rows), key=lambda row: -row[1])
    tables.append(("AP by class", ("class", "boxes", "AP", "AP50"), by_boxes))
    return {"tables": [table for table in tables if table[2]], **_mistakes(details)}
