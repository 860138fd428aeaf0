"""Draws hands and tools on a table, as a camera above it would see them."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmhand.motion.skeleton import BONES, PALM

Colour = Sequence[float]

SIZE = (320, 240)
PIXELS_PER_M = 480.0

_SUBPIXEL_BITS = 3
_SKIN_TONES = np.array([[250, 214, 185], [110, 68, 44]])


def skin_tone(rng: np.random.Generator) -> np.ndarray:
    return _SKIN_TONES[0] + rng.random() * (_SKIN_TONES[1] - _SKIN_TONES[0])


def table(rng: np.random.Generator) -> np.ndarray:
    """(height, width, 3) uint8: a mottled surface of a muted colour."""
    blotches = rng.uniform(70, 150) + rng.normal(0, 14, 3) + rng.normal(0, 9, (6, 8, 1))
    return cv2.resize(blotches, SIZE, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def project(points_m: np.ndarray) -> np.ndarray:
    """(..., 3) metres from the picture's centre to (..., 2) pixels."""
    return points_m[..., :2] * PIXELS_PER_M + np.divide(SIZE, 2)


def _fixed(points_px: np.ndarray) -> np.ndarray:
    return np.round(points_px * 2**_SUBPIXEL_BITS).astype(np.int32)


def draw_rod(
    image: np.ndarray, start_m: np.ndarray, end_m: np.ndarray, width_m: float, colour: Colour
) -> np.ndarray:
    """A line with round ends. Returns (4, 2) pixels that span what was drawn."""
    ends, radius = project(np.array([start_m, end_m])), width_m * PIXELS_PER_M / 2
    start, end = _fixed(ends).tolist()
    cv2.line(
        image, start, end, [*map(float, colour)], round(2 * radius), cv2.LINE_AA, _SUBPIXEL_BITS
    )
    return np.vstack([ends - radius, ends + radius])


def draw_hand(image: np.ndarray, joints_m: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """A forearm and a hand, (21, 3), far parts first. Returns pixels that span the hand."""
    wrist, palm = joints_m[0], joints_m[list(PALM)]
    draw_rod(image, wrist, wrist + 9 * (wrist - palm.mean(0)), 0.046, skin * 0.88)
    depth = joints_m[:, 2] - palm[:, 2].mean()
    spans = []
    for parent, joint in sorted(BONES, key=lambda bone: -depth[list(bone)].mean()):
        shade = np.clip(1 - 4 * depth[joint], 0.6, 1.1)
        width_m = 0.028 if parent == 0 else 0.017
        if parent:
            draw_rod(image, joints_m[parent], joints_m[joint], width_m + 0.003, skin * shade * 0.7)
        spans.append(draw_rod(image, joints_m[parent], joints_m[joint], width_m, skin * shade))
    return np.vstack(spans)


def mark_synthetic(image: np.ndarray) -> np.ndarray:
    cv2.putText(
        image, "SYNTHETIC", (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 255, 255), 1, cv2.LINE_AA
    )
    return image
