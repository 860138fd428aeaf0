"""A find is one hand in one frame."""

import numpy as np

# Metres, which are NaN where only the hand's place is known; pixels; and two values from 0 to 1.
FIND = np.dtype(
    [("metres", "f4", (21, 3)), ("pixels", "f4", (21, 2)), ("p_right", "f4"), ("score", "f4")]
)
# Two finds with joints that are closer than this, in hand sizes, are one hand found twice.
_SAME_JOINTS = 0.2
# Guessed joints say no more than where the middle of the hand is.
_SAME_PLACE = 0.4
# A finger or a knuckle can pass for a whole hand, at under this share of the true one's size.
PART_SIZE = 0.5
_ON_THE_HAND = 0.15


def new_find(metres: np.ndarray, pixels: np.ndarray, p_right: float, score: float) -> np.ndarray:
    return np.array((metres, pixels, p_right, score), FIND)


def has_joints(finds: np.ndarray) -> np.ndarray:
    return np.isfinite(finds["metres"][..., 0, 0])


def place_only(find: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return new_find(np.full((21, 3), np.nan), pixels, float(find["p_right"]), float(find["score"]))


def hand_size(pixels: np.ndarray) -> np.ndarray:
    """(..., 21, 2) to (...): about the hand's length, whichever way it points."""
    return 4 * np.sqrt(pixels.var(-2).sum(-1))


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between the same joints of (..., 21, 2) hands, in sizes of the larger."""
    size = np.maximum(hand_size(first), hand_size(second))
    return np.linalg.norm(first - second, axis=-1).mean(-1) / np.maximum(size, 1e-9)


def centre_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Likewise, between their middles."""
    size = np.maximum(hand_size(first), hand_size(second))
    return np.linalg.norm((first - second).mean(-2), axis=-1) / np.maximum(size, 1e-9)


def _same_hand(first: np.ndarray, second: np.ndarray) -> bool:
    """Of two finds in one frame. Two hands that lie on each other differ in their joints."""
    if has_joints(first) and has_joints(second):
        return bool(distance(first["pixels"], second["pixels"]) < _SAME_JOINTS)
    return bool(centre_distance(first["pixels"], second["pixels"]) < _SAME_PLACE)


def _is_part_of(find: np.ndarray, other: np.ndarray) -> bool:
    own, others = find["pixels"], other["pixels"]
    if not (has_joints(other) and hand_size(own) < PART_SIZE * (size := hand_size(others))):
        return False
    return bool(np.linalg.norm(others - own.mean(0), axis=1).min() < _ON_THE_HAND * size)


def repeats(find: np.ndarray, other: np.ndarray) -> bool:
    """Whether `find` adds nothing to `other`: it is that hand and no clearer, or a part of it."""
    if _is_part_of(other, find):
        return False
    no_clearer = has_joints(other) >= has_joints(find)
    return _is_part_of(find, other) or bool(no_clearer and _same_hand(find, other))
