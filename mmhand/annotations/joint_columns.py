"""What a column of a table of joints holds, from its name."""

import re
from typing import NamedTuple

from mmhand.annotations.records import hand_named_in

_FINGERS = {"thumb": 0, "index": 1, "middle": 2, "ring": 3, "pinky": 4, "little": 4}
_THUMB_JOINTS = {"cmc": 1, "mcp": 2, "ip": 3, "tip": 4}
_FINGER_JOINTS = {"mcp": 1, "pip": 2, "dip": 3, "tip": 4}
_AXES = {"x": 0, "y": 1, "z": 2, "likelihood": 3, "score": 3, "confidence": 3}
# MediaPipe's hand model leaves these two empty.
_UNUSED = {"visibility", "presence"}
_POINT_WORDS = {
    "landmark",
    "landmarks",
    "lm",
    "keypoint",
    "kp",
    "joint",
    "point",
    "bodypart",
    "node",
}


class Column(NamedTuple):
    """`axis` is 0 to 2, 3 for a confidence, or None for a cell that holds a whole point.

    `hand` is "left", "right", another name, or "" where the column does not say.
    """

    hand: str
    joint: int
    axis: int | None
    is_world: bool


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|[0-9]{1,9}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _joint(words: list[str]) -> tuple[int | None, list[str]]:
    """The joint that they name, and the numbers that are no part of its name."""
    numbers = [word for word in words if word.isdigit()]
    finger = next((_FINGERS[word] for word in words if word in _FINGERS), None)
    if "wrist" in words:
        return 0, numbers
    if finger is not None:
        parts = _FINGER_JOINTS if finger else _THUMB_JOINTS
        if part := next((parts[word] for word in words if word in parts), None):
            return 4 * finger + part, numbers
        if numbers and 1 <= int(numbers[-1]) <= 4:
            return 4 * finger + int(numbers[-1]), numbers[:-1]
        return None, numbers
    return (int(numbers[-1]), numbers[:-1]) if numbers else (None, numbers)


def joint_named(name: str) -> int | None:
    """``INDEX_FINGER_TIP``, ``index4`` and ``8`` are all 8."""
    return _joint(_words(name))[0]


def parse_column(name: str, individual: str = "") -> Column | None:
    """``WRIST``, ``x8``, ``left_thumb_tip.y`` or ``hand_1_landmark_8_z``; None for any other column."""
    words = _words(name)
    joint, numbers = _joint(words)
    axis = next((_AXES[word] for word in words if word in _AXES), None)
    is_named = bool({"wrist", *_FINGERS, *_POINT_WORDS} & set(words))
    is_bare = all(
        word.isdigit() or word in _AXES or word in ("world", "hand") or hand_named_in(word)
        for word in words
    )
    if joint is None or _UNUSED & set(words) or not (is_named or (is_bare and axis is not None)):
        return None
    hand = hand_named_in(name) or hand_named_in(individual) or individual or " ".join(numbers)
    return Column(hand, joint, axis, "world" in words)
