"""The parts of a test report that set each video's true segments beside its predicted ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.labels.opposites import BACKGROUND
from mmhand.media.poses import HANDS
from mmhand.reports.confusions import confusion_table, most_confused
from mmhand.reports.video_section import clock, script_rows, shown_names
from mmhand.results.segments import Segment

_TIMELINES_SHOWN = 12

Timeline = Mapping[str, Any]
# Start, end, the true label and the predicted one.
Stretch = tuple[float, float, str, str]


def _sides(timeline: Timeline) -> list[list[Segment]]:
    # Gathering results across processes turns a Segment into a plain tuple.
    return [[Segment(*each) for each in timeline[side]] for side in ("truth", "predicted")]


def _stretches(timeline: Timeline) -> Iterator[Stretch]:
    """What was scored, cut at every edge. Hands are told apart only if both sides name them."""
    sides, unscored_s = _sides(timeline), np.ravel(timeline.get("unscored_s", []))
    by_hand = all(each.hand for side in sides for each in side)
    for hand in HANDS if by_hand else (None,):
        own = [[each for each in side if hand in (None, each.hand)] for side in sides]
        if not any(own):
            continue
        times_s = [time_s for side in own for each in side for time_s in each[2:4]]
        edges_s = np.unique([0, timeline["duration_s"], *times_s, *unscored_s])
        labels = np.full((2, len(edges_s) - 1), BACKGROUND, object)
        for row, side in zip(labels, own):
            for each in side:
                row[slice(*np.searchsorted(edges_s, each[2:4]))] = each.label
        is_scored = np.searchsorted(unscored_s, edges_s[:-1], "right") % 2 == 0
        stretches = zip(edges_s[:-1].tolist(), edges_s[1:].tolist(), labels[0], labels[1])
        yield from compress(stretches, is_scored)


def _comparison(timeline: Timeline, stretches: Sequence[Stretch]) -> dict[str, Any]:
    truth, predicted = _sides(timeline)
    return {
        "title": timeline["name"],
        "duration": timeline["duration_s"],
        "truth": script_rows(truth),
        "predicted": script_rows(predicted),
        "wrong": [(round(a, 4), round(b, 4)) for a, b, true, found in stretches if true != found],
        "names": shown_names(each.label for each in truth + predicted),
    }


def _confusion(timelines: Sequence[Timeline], cut: Sequence[list[Stretch]]) -> dict[str, Any]:
    labels = {label for stretches in cut for stretch in stretches for label in stretch[2:]}
    classes = sorted(labels, key=lambda label: (label == BACKGROUND, label))
    ids = {label: index for index, label in enumerate(classes)}
    seconds = np.zeros((len(classes), len(classes)))
    longest: dict[tuple[int, int], tuple[float, int, float]] = {}
    for index, stretches in enumerate(cut):
        for start_s, end_s, true, found in stretches:
            seconds[pair := (ids[true], ids[found])] += end_s - start_s
            longest[pair] = max(longest.get(pair, (0, 0, 0)), (end_s - start_s, index, start_s))
    pairs = []
    for pair in most_confused(seconds):
        length_s, index, start_s = longest[pair]
        pairs.append(
            {
                "true": classes[pair[0]],
                "predicted": classes[pair[1]],
                "amount": f"{seconds[pair]:.1f} of {seconds[pair[0]].sum():.1f} s",
                "example": f"{timelines[index]['name']} at {clock(start_s)}, for {length_s:.1f} s",
                "timeline": index,
                "time_s": start_s,
            }
        )
    return {"shaded": [confusion_table(seconds, classes, "Seconds")], "pairs": pairs}


def timeline_parts(timelines: Sequence[Timeline], with_confusion: bool) -> dict[str, Any]:
    """Of many videos, it shows the most wrong, and those that hold a confused pair's example."""
    stems = Counter(Path(each["name"]).name for each in timelines)
    timelines = [
        {**each, "name": stem} if stems[stem := Path(each["name"]).name] == 1 else each
        for each in timelines
    ]
    cut = [list(_stretches(timeline)) for timeline in timelines]
    parts = _confusion(timelines, cut) if with_confusion and any(cut) else {}
    wrong_s = [sum(b - a for a, b, true, found in own if true != found) for own in cut]
    worst = sorted(range(len(cut)), key=lambda index: -wrong_s[index])
    shown = {*worst[:_TIMELINES_SHOWN], *(pair["timeline"] for pair in parts.get("pairs", ()))}
    compared = [(i, _comparison(timelines[i], cut[i])) for i in worst if i in shown]
    return {**parts, "timelines": compared, "timeline_count": len(timelines)}
