"""Looking for hands that are not yet being followed."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mmhand.tracking.finds import distance, has_joints, place_only, same_hand
from mmhand.tracking.networks import HandNetworks, Palm, View, view_of_hand

# The landmark network gives a clear hand 0.95 and more, and a fist that it guesses at 0.4 to 0.8.
SURE = 0.85
# Under this it sees no hand at all.
FAINT = 0.3
# Joints that move further than this, in hand sizes, when they are only cropped again are a guess.
_STEADY = 0.08
_MIN_PALM, SURE_PALM = 0.2, 0.7
_PALMS_PER_VIEW = 4
_TILE_SHARE = 0.55


def search_views(size: tuple[int, int]) -> list[View]:
    """One sweep of a picture. The palm network misses a hand at one angle or scale, not at all.

    The whole picture comes round most often, since hands that work near the camera show in it.
    """
    width, height = size
    side = _TILE_SHARE * max(size)

    def centres(length: int) -> list[float]:
        count = math.ceil(max(length - side, 0) / side * 2.2) + 1
        return np.linspace(side / 2, length - side / 2, count).tolist() if count > 1 else [length / 2]

    tiles = list(itertools.product(centres(width), centres(height)))
    views = []
    for index, (x, y) in enumerate(tiles * 2):
        if index % 3 == 0:
            views.append(View(width / 2, height / 2, max(size), index // 3 * math.pi / 2))
        views.append(View(x, y, side, (index % len(tiles) + 2 * (index // len(tiles))) * math.pi / 2))
    return views


def fitted(pixels: np.ndarray, view: View) -> np.ndarray:
    """The joints, moved so that `view` is their crop."""
    own = view_of_hand(pixels)
    upright = (pixels - (own.x, own.y)) @ own.turn * view.side / max(own.side, 1e-6)
    return upright @ view.turn.T + (view.x, view.y)


def settled(networks: HandNetworks, image: np.ndarray, find: np.ndarray) -> np.ndarray | None:
    """The find after cropping by its own joints, if it is then sure and its joints stay put."""
    for _ in range(3):
        if find["score"] < FAINT:
            break
        before, find = find, networks.hand(image, view_of_hand(find["pixels"]))
        if find["score"] < SURE and find["score"] <= before["score"]:
            break
        if find["score"] >= SURE and distance(before["pixels"], find["pixels"]) < _STEADY:
            return find
    return None


def hand_at(networks: HandNetworks, image: np.ndarray, palm: Palm) -> np.ndarray | None:
    """The hand of this palm: with its joints, or its place alone if only the palm is sure."""
    first = networks.hand(image, palm.view)
    if (sure := settled(networks, image, first)) is not None:
        return sure
    if palm.score >= SURE_PALM and first["score"] >= FAINT:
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
        if (find := hand_at(networks, image, palm)) is not None and not any(
            same_hand(find, other) for other in (clear if has_joints(find) else known)
        ):
            yield find
