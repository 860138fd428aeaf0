"""Looking for hands that are not yet being followed."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mmhand.tracking.finds import (
    DWARF_SIZE,
    PART_SIZE,
    distance,
    hand_size,
    has_joints,
    place_only,
    repeats,
)
from mmhand.tracking.networks import HandNetworks, Palm, View, view_of_hand

# The landmark network gives a clear hand 0.95 and more, and a fist that it guesses at 0.4 to 0.8.
SURE, _CERTAIN = 0.85, 0.95
# Under this it sees no hand at all.
FAINT = 0.3
# Joints that move further than this, in hand sizes, when they are only cropped again are a guess.
_STEADY = 0.08
_MIN_PALM, _SURE_PALM = 0.1, 0.7
_PALMS_PER_VIEW = 4


def _tiles(size: tuple[int, int], share: float, per_side: float) -> list[View]:
    """Squares of this share of the picture's longer side, about `per_side` to each one's length."""
    side = share * max(size)

    def centres(length: int) -> list[float]:
        count = math.ceil(max(length - side, 0) / side * per_side) + 1
        return (length / 2 + np.linspace(-0.5, 0.5, count) * max(length - side, 0)).tolist()

    return [View(x, y, side) for x, y in itertools.product(*map(centres, size))]


def _turning(views: list[View]) -> Iterator[View]:
    """Round and round, each at another angle than its neighbour, and than the last time."""
    for quarters in itertools.cycle((0, 2, 1, 3)):
        for index, view in enumerate(views):
            yield view._replace(angle=(quarters + index) * math.pi / 2)


class Sweep:
    """The views to search in turn. The palm network misses a hand at one angle or scale, not all."""

    def __init__(self, size: tuple[int, int]) -> None:
        halves, thirds = _tiles(size, 0.55, 2.2), _tiles(size, 0.33, 1.6)
        self._scales = [_turning(views) for views in (_tiles(size, 1, 0), halves, thirds)]
        self._turns = itertools.cycle((0, 1, 2, 1))
        self._wide, self._close = [0] * 4 + [1] * 2 * len(halves), [2] * len(thirds)

    def next_view(self) -> View:
        return next(self._scales[next(self._turns)])

    def wide(self) -> Iterator[View]:
        """Views that cover the picture for hands that are near the camera."""
        return (next(self._scales[scale]) for scale in self._wide)

    def close(self) -> Iterator[View]:
        """Views for a hand that those missed: at the other angles, and smaller."""
        return (next(self._scales[scale]) for scale in self._wide[4:] + self._close)


def fitted(pixels: np.ndarray, view: View) -> np.ndarray:
    """The joints, moved so that `view` is their crop."""
    own = view_of_hand(pixels)
    upright = (pixels - (own.x, own.y)) @ own.turn * view.side / max(own.side, 1e-6)
    return upright @ view.turn.T + (view.x, view.y)


def settled(
    networks: HandNetworks, image: np.ndarray, find: np.ndarray, view: View
) -> np.ndarray | None:
    """The find in `view`, cropped again by its own joints, if it is then sure and they stay put."""
    for _ in range(3):
        own = view_of_hand(find["pixels"])
        if find["score"] < FAINT or own.side < PART_SIZE * view.side:
            break
        before, find = find, networks.hand(image, own)
        if find["score"] < SURE and find["score"] <= before["score"]:
            break
        if find["score"] >= SURE and distance(before["pixels"], find["pixels"]) < _STEADY:
            return find
    return None


def hand_at(networks: HandNetworks, image: np.ndarray, palm: Palm) -> np.ndarray | None:
    """The hand of this palm: with its joints, or its place alone if only the palm is sure."""
    first = networks.hand(image, palm.view)
    if (sure := settled(networks, image, first, palm.view)) is not None:
        # One look at a gloved or closed hand may be sure of the wrong side, with joints to match.
        again = networks.p_right_in_mirror(image, view_of_hand(sure["pixels"]))
        if (again > 0.5) == (sure["p_right"] > 0.5):
            return sure
        sure["p_right"] = (sure["p_right"] + again) / 2
        return place_only(sure, sure["pixels"])
    if palm.score >= _SURE_PALM and first["score"] >= FAINT:
        return place_only(first, fitted(first["pixels"], palm.view))
    return None


def is_palm_of(palm: Palm, find: np.ndarray) -> bool:
    own = view_of_hand(find["pixels"])
    return math.dist(palm.view[:2], own[:2]) < 0.2 * max(own.side, palm.view.side)


def new_hands(
    networks: HandNetworks, image: np.ndarray, view: View, known: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    """The hands in this view that are not among the `known` finds, or are clearer than those."""
    clear = [find for find in known if has_joints(find)]
    palms = networks.palms(image, view, _MIN_PALM)
    unknown = (palm for palm in palms if not any(is_palm_of(palm, find) for find in clear))
    for palm in itertools.islice(unknown, _PALMS_PER_VIEW):
        find = hand_at(networks, image, palm)
        if find is None or any(repeats(find, other) for other in known):
            continue
        largest = max((hand_size(other["pixels"]) for other in clear), default=0)
        certain = has_joints(find) and find["score"] >= _CERTAIN
        if certain or hand_size(find["pixels"]) >= DWARF_SIZE * largest:
            known = [*known, find]
            yield find
