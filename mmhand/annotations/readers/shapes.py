"""The upright box around each shape that labelling tools draw. None: it encloses nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mmhand.annotations.records import Box


def checked_box(x: Any, y: Any, width: Any, height: Any) -> Box:
    x, y, width, height = float(x), float(y), float(width), float(height)
    if not (width > 0 and height > 0 and math.isfinite(x + y + width + height)):
        raise ValueError(f"the box {[x, y, width, height]} has no area, or is not finite")
    return x, y, x + width, y + height


def points_box(points: Any) -> Box | None:
    """`points` is (N, 2) or flat, in pixels."""
    xy = np.asarray(points, float).reshape(-1, 2)
    if not len(xy) or (np.ptp(xy, axis=0) == 0).any():
        return None
    return checked_box(*xy.min(0), *np.ptp(xy, axis=0))


def ellipse_box(x: float, y: float, radius_x: float, radius_y: float, degrees: float) -> Box:
    """It is turned about its centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across = math.hypot(radius_x * cos, radius_y * sin)
    down = math.hypot(radius_x * sin, radius_y * cos)
    return checked_box(x - across, y - down, 2 * across, 2 * down)


def _runs_box(runs: Sequence[tuple[int, int]], width: int) -> Box | None:
    """`runs` holds the first and last pixel of each, counted along rows that are `width` long."""
    corners = []
    for first, last in runs:
        (top, left), (bottom, right) = divmod(first, width), divmod(last, width)
        corners += [(left, top), (right + 1, top + 1)] if top == bottom else [(0, top)]
        corners += [(width, bottom + 1)] * (top != bottom)
    return points_box(corners)


def coco_mask_box(mask: dict[str, Any]) -> Box | None:
    """COCO's run lengths, as numbers or packed into text."""
    from hotcoco import mask as masks

    height, width = map(int, mask["size"])
    if min(height, width) <= 0:
        raise ValueError(f"its mask's size is {mask['size']}")
    x, y, across, down = masks.to_bbox({"size": [height, width], "counts": mask["counts"]})
    return checked_box(x, y, across, down) if across and down else None


def brush_box(packed: Sequence[int], width: int, height: int) -> Box | None:
    """Label Studio's brush: the picture's RGBA values, row by row, in runs packed as bits."""
    bits, position = "".join(f"{byte:08b}" for byte in bytes(list(packed))), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("its brush mask is cut short")
        return int(bits[position - count : position], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height:
        raise ValueError(f"its brush mask is not that of a {width}x{height} picture")
    painted, start = [], 0
    while start < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for span in [length] if repeats else [1] * length:
            # Every fourth value is a pixel's opacity.
            first, last = start // 4, (start + span) // 4 - 1
            if take(value_bits) and first <= last:
                painted.append((first, last))
            start += span
    return _runs_box(painted, width)
