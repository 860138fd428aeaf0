"""Each hand's motion against time, cut into strokes and grouped into bouts."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.motion.buffers import moving_average, wrist_turns
from mmhand.motion.grip import grip_evidence, swept, swing_steps
from mmhand.motion.rotation import Joints, accumulate
from mmhand.motion.skeleton import GRASP_TIPS, palm_length
from mmhand.motion.swings import strokes
from mmhand.motion.turning import turn_steps

Motion = Literal["twist", "circle"]
Direction = Literal["clockwise", "counter-clockwise", "unsure"]

# A wrist's track often bends by a half turn on its way somewhere; only a full turn is a circle.
MIN_STROKE_DEG: dict[Motion, float] = {"twist": 60.0, "circle": 360.0}
_SMOOTHING_S = 0.1
_MAX_PAUSE_S = 1.5
# Strokes that last longer than this are in slow motion, and their pauses stretch with them.
_USUAL_STROKE_S: dict[Motion, float] = {"twist": 1.5, "circle": math.inf}
# A thing that is turned stays where it is, so the fingertips circle it within this many palm
# lengths. A hand that carries or waves turns too, but about the elbow or the shoulder.
_MAX_RADIUS_PALMS = 1.4
# A track that also bends the other way, by more than this share of its turn, only wanders.
_MAX_WANDER = 0.15
# A sure twist passes the least stroke by this many times its jitter, so that noise cannot undo it.
_SURE_JITTERS = 5.0
# Strokes that mostly cancel, as in ratcheting, do not by themselves say which way the tool went.
_SURE_NET_SHARE = 0.6
# A single turn may have a wind-up and a return, of under these shares of it, if all was seen.
_MAX_WIND_UP, _MAX_RETURN, _MIN_KNOWN_SHARE = 0.5, 0.9, 0.85
# With more swings the grip decides, given this many standard deviations of evidence.
_RATCHET_SWINGS = 3
_SURE_GRIP = 2.0


class HandCurves(NamedTuple):
    """(T,) cumulative degrees; NaN where the hand's joints, or its place, were not seen."""

    rotation_deg: np.ndarray
    direction_deg: np.ndarray


class Stroke(NamedTuple):
    start_s: float
    end_s: float
    degrees: float


class Bout(NamedTuple):
    """`degrees` is the hand's net turn, positive clockwise, and `swept_degrees` counts both ways.

    `tool_degrees` leaves out a wind-up, a return, and strokes made with a loose grip; it is None
    if "unsure".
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


def _curve(steps: np.ndarray, fps: float) -> tuple[np.ndarray, list[slice]]:
    """(T,) smoothed degrees from (T - 1,) radians, and the frames of each run of known steps."""
    edges = np.flatnonzero(np.diff(np.concatenate([[False], np.isfinite(steps), [False]])))
    runs = [slice(first, last + 1) for first, last in edges.reshape(-1, 2).tolist()]
    curve = np.degrees(accumulate(steps))
    window = max(2 * round((_SMOOTHING_S * fps - 1) / 2) + 1, 1)
    for run in runs:
        curve[run] = moving_average(curve[run], window)
    return curve, runs


def _is_a_turn(motion: Motion, curve: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether a stroke of the curve, with these (T, 21, 2) joints, is more than a hand on its way."""
    degrees = abs(curve[-1] - curve[0])
    if motion == "circle":
        return bool(np.abs(np.diff(curve)).sum() <= (1 + 2 * _MAX_WANDER) * degrees)
    tips = pixels[np.isfinite(pixels[:, 0, 0])][:, GRASP_TIPS]
    if not len(tips):
        return True
    chord = 2 * math.sin(math.radians(min(degrees, 180)) / 2)
    radius = np.linalg.norm(tips[-1] - tips[0], axis=-1).mean() / chord
    return bool(radius <= _MAX_RADIUS_PALMS * palm_length(pixels))


def _find_strokes(
    poses: Poses, hand: int, motion: Motion, curve: np.ndarray, runs: list[slice], least: float
) -> Iterator[Stroke]:
    for run in runs:
        times, own, pixels = poses.timestamps_s[run], curve[run], poses.keypoints_2d[run, hand]
        for first, last in strokes(times, own, least):
            if _is_a_turn(motion, own[first : last + 1], pixels[first : last + 1]):
                yield Stroke(float(times[first]), float(times[last]), float(own[last] - own[first]))


def _slowness(motion: Motion, *found: Stroke) -> float:
    """1 in real time, and more in slow motion."""
    return max(min(s.end_s - s.start_s for s in found) / _USUAL_STROKE_S[motion], 1)


def _grouped(motion: Motion, found: Iterable[Stroke]) -> list[list[Stroke]]:
    groups: list[list[Stroke]] = []
    for stroke in found:
        last = groups[-1][-1] if groups else None
        if not last or stroke.start_s - last.end_s > _MAX_PAUSE_S * _slowness(motion, last, stroke):
            groups.append([])
        groups[-1].append(stroke)
    return groups


def _single_turn(swings: np.ndarray) -> float | None:
    """The largest of these signed swings, if the others can be its wind-up and its return."""
    if not 0 < len(swings) <= _RATCHET_SWINGS:
        return None
    main = np.abs(swings).argmax()
    against = -swings / swings[main]
    single = (against[:main] < _MAX_WIND_UP).all() and (against[main:] < _MAX_RETURN).all()
    return float(swings[main]) if single else None


def _tool_turn(
    group: list[Stroke], poses: Poses, hand: int, twist: np.ndarray, least: float
) -> float | None:
    """The degrees that these twists turned the thing by; None if its direction is in doubt.

    It looks at smaller swings and further around than the strokes: where gaps have broken all
    strokes but one, that one may be the way back.
    """
    slowness = _slowness("twist", *group)
    span_s = group[0].start_s - _MAX_PAUSE_S * slowness, group[-1].end_s + _MAX_PAUSE_S * slowness
    first, stop = np.searchsorted(poses.timestamps_s, span_s)
    twist, fps = twist[first : stop - 1], poses.fps * slowness
    steps, way = swing_steps(twist, fps)
    forth, back = np.degrees(swept(steps, way)).tolist()
    swings = np.degrees(np.add.reduceat(steps * np.abs(way), np.flatnonzero(np.diff(way, prepend=2))))
    swings = swings[swings != 0]
    changes = np.abs(np.diff(twist[np.isfinite(twist)]))
    sure = least + _SURE_JITTERS * math.degrees(changes.sum() / max(len(changes), 1))

    net = sum(stroke.degrees for stroke in group)
    if (forth - back) * np.sign(net) >= _SURE_NET_SHARE * (forth + back):
        return net if abs(net) >= sure else None
    if (turn := _single_turn(swings)) and np.isfinite(twist).mean() >= _MIN_KNOWN_SHARE:
        own = sum(stroke.degrees for stroke in group if stroke.degrees * turn > 0)
        if abs(own) >= sure:
            return own
    evidence = grip_evidence(twist, poses.keypoints_3d[first:stop, hand], fps)
    if abs(evidence) >= _SURE_GRIP and np.count_nonzero(np.diff(swings > 0)) >= _RATCHET_SWINGS - 1:
        return forth if evidence > 0 else -back
    return None


def _circled(group: list[Stroke]) -> float | None:
    net, both_ways = sum(s.degrees for s in group), sum(abs(s.degrees) for s in group)
    return net if abs(net) >= _SURE_NET_SHARE * both_ways else None


def _bout(hand: str, motion: Motion, group: list[Stroke], tool_degrees: float | None) -> Bout:
    net, both_ways = sum(s.degrees for s in group), sum(abs(s.degrees) for s in group)
    direction: Direction = "unsure"
    if tool_degrees is not None:
        direction = "clockwise" if tool_degrees > 0 else "counter-clockwise"
    span_s = group[0].start_s, group[-1].end_s
    return Bout(hand, motion, *span_s, len(group), net, both_ways, direction, tool_degrees)


def analyse_motion(
    poses: Poses, *, joints: Joints = "palm", min_twist_deg: float = MIN_STROKE_DEG["twist"]
) -> tuple[dict[str, HandCurves], list[Bout]]:
    """Both hands' curves, and their bouts in order of time.

    A twist needs clear joints, and a circle only the hand's place. The palm is fitted by default,
    because fingers that only bend would otherwise seem to twist.
    """
    curves, bouts = {}, []
    for index, hand in enumerate(HANDS):
        twist, seen = turn_steps(poses, index, joints), poses.seen[:, index]
        rotation, runs = _curve(twist, poses.fps)
        twists = _find_strokes(poses, index, "twist", rotation, runs, min_twist_deg)
        for group in _grouped("twist", twists):
            turned = _tool_turn(group, poses, index, twist, min_twist_deg)
            bouts.append(_bout(hand, "twist", group, turned))

        bends = np.where(seen[:-1] & seen[1:], wrist_turns(poses, index)[1:], np.nan)
        direction, runs = _curve(bends, poses.fps)
        circles = _find_strokes(poses, index, "circle", direction, runs, MIN_STROKE_DEG["circle"])
        bouts += [_bout(hand, "circle", g, _circled(g)) for g in _grouped("circle", circles)]

        rotation[~poses.clear[:, index]] = direction[~seen] = np.nan
        curves[hand] = HandCurves(rotation, direction)
    return curves, sorted(bouts, key=lambda bout: bout.start_s)
