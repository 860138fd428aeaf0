"""The direction prior (the Ego-Bi paper's Eq. 11 to 13)."""

import math

import numpy as np

from mmhand.motion.skeleton import Method, check_choice

# A point this many times further from both neighbours than they are from each other is a glitch.
_SPIKE_RATIO = 4.0


def _signed_angles(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Eq. 12 with its cross product signed. With y down, clockwise on screen is positive."""
    cross = before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]
    return np.arctan2(cross, (before * after).sum(1) + 0.0)  # + 0.0: atan2(0, -0.0) is pi


def _jitter(points: np.ndarray) -> float:
    """Smooth movement all but vanishes from third differences, and noise does not."""
    roughness = np.linalg.norm(np.diff(points, 3, axis=0), axis=1)
    roughness = roughness[np.isfinite(roughness)]
    return float(np.quantile(roughness, 0.75)) if len(roughness) else 0.0


def _without_spikes(points: np.ndarray, min_step: float) -> np.ndarray:
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    bridged = np.linalg.norm(points[2:] - points[:-2], axis=1)
    spikes = np.flatnonzero(np.minimum(steps[:-1], steps[1:]) > _SPIKE_RATIO * (bridged + min_step))
    points = points.copy()
    points[spikes + 1] = (points[spikes] + points[spikes + 2]) / 2
    return points


def _turns(points: np.ndarray, min_step: float) -> np.ndarray:
    """(T,): the turn at each frame from which the track moves on by more than `min_step`."""
    kept: list[int] = []
    last = (math.nan, math.nan)
    for index, point in enumerate(points.tolist()):
        # The comparison is false beside a gap, so the gap is kept, and breaks the track.
        if not math.dist(point, last) <= min_step:
            kept.append(index)
            last = point
    moves = np.diff(points[kept], axis=0)
    angles = _signed_angles(moves[:-1], moves[1:])
    turns = np.zeros(len(points))
    # A reversal, as in sawing, is as much a turn one way as the other.
    turns[kept[1:-1]] = np.where(np.abs(angles) < np.pi / 2 - 1e-6, angles, 0.0)
    return turns


def turn_angles(
    points_px: np.ndarray, *, method: Method = "robust", min_step_px: float | None = None
) -> np.ndarray:
    """(T,) radians that the track turns at each frame. The arguments are `direction_prior`'s."""
    check_choice("method", method, ("robust", "paper"))
    points = np.asarray(points_px, np.float64)
    if points.shape[1:] != (2,):
        raise ValueError(f"points_px has the shape (T, 2), not {points.shape}")
    if len(points) < 3:
        return np.zeros(len(points))
    points = np.where(np.isfinite(points), points, np.nan)
    if method == "paper":
        moves = np.diff(points, axis=0)
        return np.pad(np.nan_to_num(_signed_angles(moves[:-1], moves[1:])), 1)

    min_step = _jitter(points) if min_step_px is None else min_step_px
    min_step *= 1 + 1e-6  # on whole pixels, rounding would otherwise decide exact ties
    points = _without_spikes(points, min_step)
    # A dead band depends on where it starts: taken from both ends, it negates under reversal.
    return (_turns(points, min_step) - _turns(points[::-1], min_step)[::-1]) / 2


def direction_prior(
    points_px: np.ndarray, *, method: Method = "robust", min_step_px: float | None = None
) -> np.ndarray:
    """How far a point's track has curved, positive clockwise on screen. A circle gives 2 pi.

    Args:
        points_px: (T, 2), x right and y down; NaN where missing. A gap adds nothing.
        method: "robust" ignores small moves, one-frame glitches, and reversals (turns of 90
            degrees or more). "paper" is Eq. 12, signed, between every pair of moves.
        min_step_px: the least move that counts; by default the track's own jitter.

    Returns:
        (T,) cumulative radians.
    """
    return np.cumsum(turn_angles(points_px, method=method, min_step_px=min_step_px))
