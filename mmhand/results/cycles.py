"""Finds the order in which steps repeat, and holds each cycle against it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from mmhand.results.segments import Segment

# One label on both sides of a shorter gap is one step, which a tracker lost for a moment.
_SAME_STEP_GAP_S = 0.25
_MAX_ORDER = 60
# With more faults than this for each step, the steps have no order to speak of.
_MAX_FAULT_SHARE = 0.25
# Less than a step missed and a step added, which is the other way to explain a swap.
_SWAP_COST = 1.5
# The search for the order looks at this many of the commonest anchors and pieces.
_TRIED = 12

Order = tuple[str, ...]


class Cycle(NamedTuple):
    """It ends where the next one starts. The last has no next: it is not `timed`."""

    start_s: float
    end_s: float
    timed: bool
    missed: list[str]
    added: list[str]
    out_of_order: list[str]

    @property
    def is_regular(self) -> bool:
        return not (self.missed or self.added or self.out_of_order)


def joined(segments: Sequence[Segment]) -> list[Segment]:
    """In order of time, with each unbroken run of one label as one segment."""
    steps: list[Segment] = []
    for each in sorted(segments, key=lambda segment: segment.start_s):
        last = steps[-1] if steps else None
        if last and last.label == each.label and each.start_s - last.end_s < _SAME_STEP_GAP_S:
            steps[-1] = last._replace(end_s=max(last.end_s, each.end_s))
        else:
            steps.append(each)
    return steps


def _differences(order: Order, pieces: Sequence[tuple[Order, int]]) -> int:
    matcher, total = SequenceMatcher(b=order, autojunk=False), 0
    for piece, count in pieces:
        matcher.set_seq1(piece[: 2 * _MAX_ORDER])
        shared = sum(block.size for block in matcher.get_matching_blocks())
        total += count * (len(order) + len(piece) - 2 * shared)
    return total


def _candidates(labels: Order, start: str | None) -> Iterator[tuple[int, Order]]:
    """Cut at each anchor, the most typical piece, and how many steps it takes to tell the rest.

    An anchor is a step or a pair of them, since every single step may come twice in a cycle.
    """
    for length in (1, 2):
        grams = [labels[i : i + length] for i in range(len(labels) - length + 1)]
        anchors = Counter(gram for gram in grams if start in (None, gram[0]))
        for anchor, _ in anchors.most_common(_TRIED):
            cuts = [index for index, gram in enumerate(grams) if gram == anchor]
            pieces = Counter(labels[a:b] for a, b in itertools.pairwise(cuts)).most_common()
            if usual := [piece for piece, _ in pieces[:_TRIED] if len(piece) <= _MAX_ORDER]:
                order = min(usual, key=lambda piece: _differences(piece, pieces[: 3 * _TRIED]))
                head, tail = labels[: cuts[0]], labels[cuts[-1] :]
                ends = [(order[: -len(head)] + head, 1)] * bool(head)
                ends.append((tail + order[len(tail) :], 1))
                yield len(order) + _differences(order, pieces + ends), order


def _usual_order(labels: Order, start: str | None) -> Order:
    """Without `start`, it begins where the recording first follows it."""
    _, order = min(_candidates(labels, start), key=lambda each: each[0], default=(0, ()))
    if start is None:
        pairs = list(zip(order, order[1:] + order[:1]))
        first = next((pairs.index(p) for p in itertools.pairwise(labels) if p in pairs), 0)
        return order[first:] + order[:first]
    return order


def _places(labels: Order, order: Order) -> list[int | None]:
    """Each step's place in the order as it is repeated without end; None for an added step.

    It is the explanation with the fewest faults, so a missed start step does not join two cycles.
    """
    size = len(order)
    # For each count of steps and each place last reached: the cost, the place before, steps used.
    table = [[(0.0, place, 0) for place in range(size)]]
    for index, label in enumerate(labels):
        row = [(cost + 1, place, 0) for place, (cost, _, _) in enumerate(table[-1])]
        for place in range(size):
            moves = [(1, 0.0)] if order[place] == label else []
            if index and place and (order[place], order[place - 1]) == (labels[index - 1], label):
                moves.append((2, _SWAP_COST))
            for used, extra in moves:
                cost, before = min(
                    (cost + extra + (place - used - before) % size, before)
                    for before, (cost, _, _) in enumerate(table[-used])
                )
                if cost < row[place][0]:
                    row[place] = cost, before, used
        table.append(row)

    moved: list[tuple[int, int, int]] = []
    place, count = min(range(size), key=lambda place: table[-1][place][0]), len(labels)
    while count:
        _, before, used = table[count][place]
        moved.append((before, place, used))
        place, count = before, count - max(used, 1)
    places: list[int | None] = []
    reached = place
    for before, place, used in reversed(moved):
        if used:
            reached += (place - used - before) % size + used
        places += [reached - back for back in range(used)] or [None]
    return places


def _cycle(steps: Sequence[tuple[Segment, int | None]], order: Order, next_s: float) -> Cycle:
    kept = [place % len(order) for _, place in steps if place is not None]
    missed = Counter(order) - Counter(order[place] for place in kept)
    added = Counter(step.label for step, place in steps if place is None)
    early = [order[a] for a, b in itertools.pairwise(kept) if a > b]
    return Cycle(
        steps[0][0].start_s,
        next_s if math.isfinite(next_s) else steps[-1][0].end_s,
        math.isfinite(next_s),
        list((missed - added).elements()),
        list((added - missed).elements()),
        early + list((missed & added).elements()),
    )


def find_cycles(segments: Sequence[Segment], start: str | None = None) -> tuple[Order, list[Cycle]]:
    """The usual order of the steps, from the step `start` if it is given, and each whole cycle.

    Both are empty where nothing repeats. A cycle that the recording cuts off is left out.
    """
    steps = joined(segments)
    labels = tuple(step.label for step in steps)
    if not (order := _usual_order(labels, start)):
        return (), []
    rounds: dict[int, list[tuple[Segment, int | None]]] = {}
    for step, place in zip(steps, _places(labels, order)):
        if place is not None:
            rounds.setdefault(place // len(order), []).append((step, place))
        elif rounds:
            rounds[next(reversed(rounds))].append((step, None))
    groups = list(rounds.values())
    next_starts_s = [*(group[0][0].start_s for group in groups[1:]), math.inf]
    cycles = [_cycle(group, order, next_s) for group, next_s in zip(groups, next_starts_s)]
    for end in (0, -1):
        reached = {place % len(order) for _, place in groups[end] if place is not None}
        if end % len(order) not in reached:
            cycles = cycles[:-1] if end else cycles[1:]
    faults = sum(len(c.missed) + len(c.added) + len(c.out_of_order) for c in cycles)
    # One cycle is where the order came from, and is no evidence for it.
    repeated = (len(cycles) - 1) * len(order)
    repeats = repeated >= 2 and faults <= _MAX_FAULT_SHARE * repeated
    repeats &= 2 * len(cycles) * len(order) > len(steps)  # they are most of the work
    return (order, cycles) if repeats or (start and cycles) else ((), [])
