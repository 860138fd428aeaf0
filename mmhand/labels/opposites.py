"""Pairs of actions that undo each other."""

import re
from collections.abc import Iterable, Sequence

from mmhand.errors import InputError

Pair = tuple[str, str]

# The clip of a stretch in which no labelled action happens.
BACKGROUND = "background"

_OPPOSITE_STARTS = (
    ("open", "close"),
    ("tighten", "loosen"),
    ("grab", "place"),
    ("put in", "take out"),
    ("clockwise", "counter clockwise"),
    ("clockwise", "counterclockwise"),
)


def _words(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.lower()))


def guess_opposites(classes: Iterable[str]) -> list[Pair]:
    """Pairs that the names give away: screw and unscrew, open jar and close jar."""
    by_words = {_words(name): name for name in classes}
    pairs: list[Pair] = []
    paired: set[str] = set()
    for words, name in by_words.items():
        candidates = ["un" + words] + [
            second + words.removeprefix(first)
            for first, second in _OPPOSITE_STARTS
            if f"{words} ".startswith(f"{first} ")
        ]
        for other in (by_words[text] for text in candidates if text in by_words):
            if paired.isdisjoint((name, other)):
                pairs.append((name, other))
                paired.update((name, other))
    return pairs


def opposite_ids(classes: Sequence[str], pairs: Iterable[Sequence[str]]) -> list[int]:
    """For each class, the id of its opposite; -1 where it has none."""
    ids = {name: index for index, name in enumerate(classes)}
    opposite = [-1] * len(classes)
    for pair in pairs:
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"an opposite pair names two different classes, not {list(pair)}")
        for name, other in (pair, pair[::-1]):
            if name not in ids or other not in ids:
                raise InputError(f"the opposite pair {list(pair)} is not among {list(classes)}")
            if opposite[ids[name]] not in (-1, ids[other]):
                raise InputError(f"{name!r} is given two opposites")
            opposite[ids[name]] = ids[other]
    return opposite
