"""Each hand's motion against time, cut into strokes and grouped into bouts."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.motion.buffers import moving_average, wrist_turns
from mmhand.motion.grip import grip_evidence, swept, swing_steps
from mmhand.motion.rotation import Joints, accumulate, twist_steps
from mmhand.motion.swings import swings

Motion = Literal["twist", "circle"]
Direction = Literal["clockwise", "counter-clockwise", "unsure"]

# A wrist's track often bends by a half turn on its way somewhere; only a full turn is a circle.
MIN_STROKE_DEG: dict[Motion, float] = {"twist": 60.0, "circle": 360.0}
_SMOOTHING_S = 0.1
# A faster twist is an estimator changing its mind about a half-hidden hand.
_MAX_TWIST_RAD_PER_S = np.radians(900)
# Slower than this is an estimator's drift, or a change of posture.
_MIN_STROKES_PER_S = 1 / 3
# A turn back by less than this share of a stroke does not end one.
_REVERSAL_SHARE = 1 / 3
_MAX_PAUSE_S = 1.5
# Strokes that mostly cancel, as in ratcheting, do not by themselves say which way the tool went.
_SURE_NET_SHARE = 0.6
# Then the grip decides, given this many reversals and standard deviations of evidence.
_RATCHET_REVERSALS = 2
_SURE_GRIP = 2.0


class HandCurves(NamedTuple):
    """(T,) cumulative degrees, NaN where the hand was not seen."""

    rotation_deg: np.ndarray
    direction_deg: np.ndarray


class Stroke(NamedTuple):
    start_s: float
    end_s: float
    degrees: float


class Bout(NamedTuple):
    """`degrees` is the hand's net turn, positive clockwise, and `swept_degrees` counts both ways.

    `tool_degrees` leaves out the strokes made with a loose grip; it is None if "unsure".
    """

    hand: str
    motion: Motion
    start_s: float
    end_s: float
    strokes: int
    degrees: float
    swept_degrees: float
    direction: Direction
    tool_degrees: float | None = None


def _runs(linked: np.ndarray) -> list[slice]:
    """The frames of each unbroken run, given (T - 1,) links between neighbours."""
    edges = np.flatnonzero(np.diff(np.concatenate([[False], linked, [False]])))
    return [slice(first, last + 1) for first, last in edges.reshape(-1, 2).tolist()]


def _plausible_twist(poses: Poses, hand: int, joints: Joints) -> np.ndarray:
    steps = twist_steps(poses.keypoints_3d[:, hand], joints=joints)
    steps[
        np.abs(steps) > np.maximum(np.diff(poses.timestamps_s), 1 / 30) * _MAX_TWIST_RAD_PER_S
    ] = np.nan
    return steps


def _curves(poses: Poses, hand: int, steps: np.ndarray) -> tuple[HandCurves, list[slice]]:
    curves = HandCurves(
        np.degrees(accumulate(steps)), np.degrees(wrist_turns(poses, hand).cumsum())
    )
    window, runs = 2 * round((_SMOOTHING_S * poses.fps - 1) / 2) + 1, _runs(np.isfinite(steps))
    for curve in curves:
        for run in runs:
            curve[run] = moving_average(curve[run], max(window, 1))
        curve[~poses.seen[:, hand]] = np.nan
    return curves, runs


def find_strokes(times_s: np.ndarray, degrees: np.ndarray, min_degrees: float) -> Iterator[Stroke]:
    """The one-way turns of at least `min_degrees` in an unbroken curve."""
    for first, last in swings(degrees.tolist(), _REVERSAL_SHARE * min_degrees):
        times, curve = times_s[first : last + 1], degrees[first : last + 1]
        progress = np.abs(curve - curve[0])
        # A stroke is each stretch that gains on the slowest allowed pace: rests are left out.
        lead = progress - _MIN_STROKES_PER_S * min_degrees * (times - times[0])
        for start, end in swings(lead.tolist(), _REVERSAL_SHARE * min_degrees):
            if lead[end] > lead[start] and progress[end] - progress[start] >= min_degrees:
                yield Stroke(
                    float(times[start]), float(times[end]), float(curve[end] - curve[start])
                )


def _bout(hand: str, motion: Motion, strokes: list[Stroke]) -> Bout:
    net, both_ways = sum(s.degrees for s in strokes), sum(abs(s.degrees) for s in strokes)
    bout = Bout(
        hand, motion, strokes[0].start_s, strokes[-1].end_s, len(strokes), net, both_ways, "unsure"
    )
    if abs(net) < _SURE_NET_SHARE * both_ways:
        return bout
    return _with_tool_turn(bout, net)


def _with_tool_turn(bout: Bout, degrees: float) -> Bout:
    direction: Direction = "clockwise" if degrees > 0 else "counter-clockwise"
    return bout._replace(direction=direction, tool_degrees=degrees)


def _judged_by_grip(bout: Bout, poses: Poses, hand: int, twist: np.ndarray) -> Bout:
    """A ratcheted twist gets the direction in which the grip was tighter, if that is clear.

    It looks at smaller swings and further around than the strokes: where gaps have broken all
    strokes but one, that one may be the way back.
    """
    span_s = bout.start_s - _MAX_PAUSE_S, bout.end_s + _MAX_PAUSE_S
    first, stop = np.searchsorted(poses.timestamps_s, span_s)
    twist, joints = twist[first : stop - 1], poses.keypoints_3d[first:stop, hand]
    steps, way = swing_steps(twist, poses.fps)
    forth, back = swept(steps, way)
    if (forth - back) * np.sign(bout.degrees) >= _SURE_NET_SHARE * (forth + back):
        return bout
    evidence = grip_evidence(twist, joints, poses.fps)
    reversals = np.count_nonzero(np.diff(way[way != 0]))
    if abs(evidence) < _SURE_GRIP or reversals < _RATCHET_REVERSALS:
        return bout._replace(direction="unsure", tool_degrees=None)
    return _with_tool_turn(bout, math.degrees(forth if evidence > 0 else -back))


def analyse_motion(
    poses: Poses, *, joints: Joints = "palm", min_twist_deg: float = MIN_STROKE_DEG["twist"]
) -> tuple[dict[str, HandCurves], list[Bout]]:
    """Both hands' curves, and their bouts in order of time.

    No stroke spans a frame in which the hand was not seen. The palm is fitted by default,
    because fingers that only bend would otherwise seem to twist.
    """
    curves, bouts = {}, []
    thresholds = {**MIN_STROKE_DEG, "twist": min_twist_deg}
    for index, hand in enumerate(HANDS):
        steps = _plausible_twist(poses, index, joints)
        curves[hand], runs = _curves(poses, index, steps)
        for motion, curve in zip(MIN_STROKE_DEG, curves[hand]):
            groups: list[list[Stroke]] = []
            for run in runs:
                for stroke in find_strokes(poses.timestamps_s[run], curve[run], thresholds[motion]):
                    if not groups or stroke.start_s - groups[-1][-1].end_s > _MAX_PAUSE_S:
                        groups.append([])
                    groups[-1].append(stroke)
            for bout in (_bout(hand, motion, strokes) for strokes in groups):
                bouts.append(
                    _judged_by_grip(bout, poses, index, steps) if motion == "twist" else bout
                )
    return curves, sorted(bouts, key=lambda bout: bout.start_s)
