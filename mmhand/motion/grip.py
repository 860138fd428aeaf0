"""Which of a ratcheting hand's strokes turn the tool: those made with the tighter grip."""

import numpy as np
import scipy

from mmhand.motion.skeleton import FINGERTIPS, WRIST
from mmhand.motion.swings import MIN_SWING_RAD, swings

# Strokes lie between these time scales: faster is jitter, and slower is a change of posture.
_JITTER_S, _POSTURE_S = 0.07, 0.7
# How many of an estimator's errors in a second are independent, within that band.
_SAMPLES_PER_S = 4.0
# Fingers that move less than this share of their reach have not let go.
_MIN_OPENING = 0.005


def _smooth(values: np.ndarray, known: np.ndarray, frames: float) -> np.ndarray:
    """A Gaussian mean over the known values alone."""
    total, weight = scipy.ndimage.gaussian_filter1d(
        np.stack([np.where(known, values, 0.0), known]), frames, mode="constant"
    )
    return total / np.maximum(weight, 1e-9)


def grip_evidence(twist: np.ndarray, hand: np.ndarray, fps: float) -> float:
    """How surely the grip is tighter while turning clockwise; negative for the other way.

    It is the correlation of twist and grip, in standard deviations of what noise alone gives.

    Args:
        twist: (T - 1,) radians from `twist_steps`, NaN where unknown.
        hand: (T, 21, 3).
    """
    hand = np.asarray(hand, np.float64)
    reach = np.linalg.norm(hand[:, FINGERTIPS] - hand[:, WRIST, None], axis=-1).mean(1)
    reach = reach[:-1] + reach[1:]
    known = np.isfinite(twist + reach)
    if not known.any():
        return 0.0
    speed, opening = (
        (_smooth(x, known, _JITTER_S * fps) - _smooth(x, known, _POSTURE_S * fps))[known]
        for x in (twist, reach / reach[known].mean())
    )
    spread = np.sqrt(np.mean(speed**2) * (np.mean(opening**2) + _MIN_OPENING**2))
    correlation = -np.mean(speed * opening) / max(spread, 1e-12)
    return float(correlation * np.sqrt(_SAMPLES_PER_S * known.sum() / fps))


def swing_steps(twist: np.ndarray, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """(T - 1,) each: smoothed steps, and the way of their swing: 1, -1, or 0 for a mere wobble."""
    known = np.isfinite(twist)
    steps = _smooth(twist, known, _JITTER_S * fps) * known
    way = np.zeros(len(steps))
    curve = [0.0, *steps.cumsum().tolist()]
    for first, last in swings(curve, MIN_SWING_RAD):
        way[first:last] = np.sign(curve[last] - curve[first])
    return steps, way


def swept(steps: np.ndarray, way: np.ndarray) -> tuple[float, float]:
    """The radians of `swing_steps`' clockwise swings, and of the others; both from 0 up."""
    return abs(float(steps[way > 0].sum())), abs(float(steps[way < 0].sum()))


def tool_steps(twist: np.ndarray, hand: np.ndarray, fps: float) -> np.ndarray:
    """(T - 1,) radians that the tool turns, from `grip_evidence`'s arguments.

    A stroke counts for less the more surely it was the way back, and a wobble for nothing.
    """
    steps, way = swing_steps(twist, fps)
    forth, back = swept(steps, way)
    if not (forth and back):
        return steps * np.abs(way)
    # A turn that is nearly all one way had no way back, whatever the fingers did.
    ratcheting = min(3 * min(forth, back) / (forth + back), 1)
    sureness = ratcheting * np.tanh(2 * grip_evidence(twist, hand, fps))
    return steps * np.abs(way) * np.minimum(1 + sureness * way, 1)
