"""Holds out whole groups, so that no person, video or picture is on both sides."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from mmhand.errors import InputError

_TRIES = 200
_NAMES_SHOWN = 8


class Item(NamedTuple):
    """A clip or a frame. Items with an equal value for some kind of tie are tied by it.

    `names` are what ``--val`` may call it, by the kind of tie that each belongs to.
    """

    labels: Sequence[str]
    ties: Mapping[str, Hashable]
    names: Mapping[str, Sequence[str]]


class Rule(NamedTuple):
    """One way to split: the kinds of tie that it keeps, and what it then cannot promise.

    With `by_time`, the items' last part is held out.
    """

    unit: str
    ties: Sequence[str]
    caveat: str = ""
    by_time: bool = False


class Split(NamedTuple):
    held: list[bool]
    summary: str
    warnings: list[str]


def tied_groups(items: Sequence[Item], kinds: Iterable[str]) -> list[int]:
    """For each item, the index of the first one that any chain of ties joins it to."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    groups = DisjointSet(range(len(items)))
    for kind in kinds:
        first: dict[Hashable, int] = {}
        for index, item in enumerate(items):
            if value := item.ties.get(kind):
                groups.merge(first.setdefault(value, index), index)
    earliest: dict[int, int] = {}
    return [earliest.setdefault(groups[index], index) for index in range(len(items))]


def choose_validation(
    groups: Sequence[int], labels: Sequence[Sequence[str]], share: float
) -> set[int]:
    """Which groups to hold out, given each item's group and labels.

    They are about `share` of the items, leaving every class in training and as many as can be
    in validation too. The same input always gives the same choice.
    """
    sizes = Counter(groups)
    classes: dict[int, set[str]] = defaultdict(set)
    for group, own in zip(groups, labels):
        classes[group].update(own)
    shuffler, target = random.Random(0), share * len(groups)

    def draw() -> set[int]:
        chosen, total = set[int](), 0
        for group in shuffler.sample(sorted(sizes), len(sizes) - 1):
            if not chosen or abs(total + sizes[group] - target) < abs(total - target):
                chosen.add(group)
                total += sizes[group]
        return chosen

    def faults(chosen: set[int]) -> tuple[int, int, float]:
        held = {name for group in chosen for name in classes[group]}
        kept = {name for group in sizes.keys() - chosen for name in classes[group]}
        return len(held - kept), len(kept - held), abs(sum(map(sizes.__getitem__, chosen)) - target)

    return min((draw() for _ in range(_TRIES)), key=faults)


def _last_groups(groups: Sequence[int], share: float) -> set[int]:
    sizes, target = Counter(groups), share * len(groups)
    chosen, total = set[int](), 0
    for group in sorted(sizes, reverse=True)[:-1]:
        if chosen and abs(total + sizes[group] - target) > abs(total - target):
            break
        chosen.add(group)
        total += sizes[group]
    return chosen


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more


def _called(item: Item, kinds: Collection[str]) -> set[str]:
    return {name.casefold() for kind in kinds for name in item.names.get(kind, ()) if name}


def _shown(items: Iterable[Item], kinds: Sequence[str]) -> str:
    """Each by its first name. A video that a subject's name covers is not listed again."""
    firsts = [{k: item.names[k][0] for k in kinds if k in item.names} for item in items]
    covered = {own.get("video") for own in firsts if own.get("subject")}
    names = {own.get("subject") or own.get("video") for own in firsts}
    subjects = {own.get("subject") for own in firsts}
    return _listed({name for name in names - (covered - subjects) if name})


def split(
    items: Sequence[Item], rules: Sequence[Rule], share: float, named: Sequence[str] = ()
) -> Split:
    """By the first of `rules` that leaves something on each side. `items` are in time's order."""
    if not (share or named):
        return Split([False] * len(items), "nothing is held out", [])
    wanted = {name.casefold() for name in named}
    known = {name for item in items for name in _called(item, item.names)}
    if missing := [name for name in named if name.casefold() not in known]:
        raise InputError(f"--val names {missing}, which is not among {sorted(known)[:20]}")
    for rule in rules:
        groups = tied_groups(items, rule.ties)
        if len(set(groups)) < 2:
            continue
        asked = [bool(wanted & _called(item, rule.ties)) for item in items]
        if named:
            chosen = {group for group, is_asked in zip(groups, asked) if is_asked}
            if rule.by_time or not wanted <= {n for i in items for n in _called(i, rule.ties)}:
                continue
            if chosen == set(groups):
                break
        elif rule.by_time:
            chosen = _last_groups(groups, share)
        else:
            chosen = choose_validation(groups, [item.labels for item in items], share)
        held = [group in chosen for group in groups]
        warnings = [rule.caveat] * bool(rule.caveat)
        if named and (more := [i for i, h, a in zip(items, held, asked) if h and not a]):
            cause = "they share a subject, a video or a picture with what --val names"
            warnings.append(f"more of {_shown(more, rule.ties)} is held out too: {cause}")
        shown = _shown((item for item, is_held in zip(items, held) if is_held), rule.ties)
        what = "the last part" if rule.by_time else shown or "whole groups"
        return Split(held, f"split by {rule.unit}; held out: {what}", warnings)
    if named:
        raise InputError(
            "--val leaves nothing to train on: all shares a subject, a video or a picture with it"
        )
    raise InputError(
        "there is too little to split into training and validation, with nothing on both sides; "
        "--val-share 0 trains on all of it"
    )
