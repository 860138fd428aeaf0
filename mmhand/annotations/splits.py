"""Holds out whole subjects or videos, so that no clip is on both sides."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from mmhand.errors import InputError

_TRIES = 200


def choose_validation(
    groups: Sequence[str], labels: Sequence[Sequence[str]], share: float, named: Sequence[str] = ()
) -> set[str]:
    """Which groups to hold out, given each item's group and labels.

    They are those `named`, or else about `share` of the items, leaving every class in training
    and as many as can be in validation too. The same input always gives the same choice.
    """
    sizes = Counter(groups)
    if named:
        spelt = {group.casefold(): group for group in sizes}
        if missing := [name for name in named if name.casefold() not in spelt]:
            raise InputError(f"--val names {missing}, which is not among {sorted(sizes)[:20]}")
        if len(held := {spelt[name.casefold()] for name in named}) == len(sizes):
            raise InputError("--val leaves nothing to train on")
        return held
    classes: dict[str, set[str]] = defaultdict(set)
    for group, own in zip(groups, labels):
        classes[group].update(own)
    shuffler, target = random.Random(0), share * len(groups)

    def draw() -> set[str]:
        chosen, total = set[str](), 0
        for group in shuffler.sample(sorted(sizes), len(sizes) - 1):
            if not chosen or abs(total + sizes[group] - target) < abs(total - target):
                chosen.add(group)
                total += sizes[group]
        return chosen

    def faults(chosen: set[str]) -> tuple[int, int, float]:
        held = {name for group in chosen for name in classes[group]}
        kept = {name for group in sizes.keys() - chosen for name in classes[group]}
        return len(held - kept), len(kept - held), abs(sum(map(sizes.__getitem__, chosen)) - target)

    return min((draw() for _ in range(_TRIES)), key=faults)


def tail(count: int, share: float) -> list[bool]:
    """Where all is one video: its last part, which at least shares no moment with the rest."""
    if count < 2:
        raise InputError("there is too little to split into training and validation")
    held = min(max(round(share * count), 1), count - 1)
    return [index >= count - held for index in range(count)]
