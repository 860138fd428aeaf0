"""A find is one hand in one frame."""

import numpy as np

# Metres, which are NaN where only the hand's place is known; pixels; and two values from 0 to 1.
FIND = np.dtype(
    [("metres", "f4", (21, 3)), ("pixels", "f4", (21, 2)), ("p_right", "f4"), ("score", "f4")]
)
# Two finds whose middles are closer than this, in hand sizes, are one hand found twice, perhaps
# the second time upside down. A guess at the joints is less exact about the middle.
_SAME_CLEAR, _SAME_GUESSED = 0.2, 0.4
# Scores that are closer than this do not say which of two finds is the better.
_SCORE_NOISE = 0.04
# A finger or a knuckle can pass for a whole hand, at under this share of the true one's size.
PART_SIZE = 0.5
_ON_THE_HAND = 0.15
# Under this share of a clear hand's size, a find is a far person's hand or, more often, clutter.
DWARF_SIZE = 0.4


def new_find(metres: np.ndarray, pixels: np.ndarray, p_right: float, score: float) -> np.ndarray:
    return np.array((metres, pixels, p_right, score), FIND)


def has_joints(finds: np.ndarray) -> np.ndarray:
    return np.isfinite(finds["metres"][..., 0, 0])


def place_only(find: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return new_find(np.full((21, 3), np.nan), pixels, float(find["p_right"]), float(find["score"]))


def hand_size(pixels: np.ndarray) -> np.ndarray:
    """(..., 21, 2) to (...): about the hand's length, whichever way it points."""
    offsets = pixels - pixels.sum(-2, keepdims=True) / 21
    return 4 * np.sqrt(np.einsum("...jd,...jd", offsets, offsets) / 21)


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between the same joints of (..., 21, 2) hands, in sizes of the larger."""
    size = np.maximum(hand_size(first), hand_size(second))
    return np.linalg.norm(first - second, axis=-1).mean(-1) / np.maximum(size, 1e-9)


def centre_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Likewise, between their middles."""
    size = np.maximum(hand_size(first), hand_size(second))
    return np.linalg.norm((first - second).mean(-2), axis=-1) / np.maximum(size, 1e-9)


def _is_part_of(find: np.ndarray, other: np.ndarray) -> bool:
    own, others = find["pixels"], other["pixels"]
    if not (has_joints(other) and hand_size(own) < PART_SIZE * (size := hand_size(others))):
        return False
    return bool(np.linalg.norm(others - own.mean(0), axis=1).min() < _ON_THE_HAND * size)


def repeats(find: np.ndarray, other: np.ndarray) -> bool:
    """Whether `find` adds nothing to `other`: it is that hand and no clearer, or a part of it."""
    if _is_part_of(other, find):
        return False
    if _is_part_of(find, other):
        return True
    apart = centre_distance(find["pixels"], other["pixels"])
    if not has_joints(find):
        return bool(apart < _SAME_GUESSED)
    no_better = has_joints(other) and find["score"] < other["score"] + _SCORE_NOISE
    return bool(no_better and apart < _SAME_CLEAR)
