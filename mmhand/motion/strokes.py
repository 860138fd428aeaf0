"""Each hand's motion against time, cut into strokes and grouped into bouts."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import scipy

from mmhand.media.poses import HANDS, Poses
from mmhand.motion.buffers import moving_average, wrist_turns
from mmhand.motion.grip import grip_evidence, swept, swing_steps
from mmhand.motion.rotation import Joints, accumulate
from mmhand.motion.skeleton import GRASP_TIPS, palm_length
from mmhand.motion.swings import strokes
from mmhand.motion.turning import axis_of, palm_spin, turn_steps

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
_MAX_RADIUS_PALMS = 1.6
# A track that also bends the other way, by more than this share of its turn, only wanders.
_MAX_WANDER = 0.15
# A hand may loop once on its way somewhere; one that goes on round is stirring or winding.
_SURE_CIRCLE_DEG = 480.0
# A sure twist passes the least stroke by this many times its jitter, so that noise cannot undo it.
_SURE_JITTERS = 5.0
# A slow one must also pass what an estimator may drift by meanwhile.
_DRIFT_DEG_PER_S = 3.0
# A hand turns smoothly: what comes in jumps of a frame or two is the estimator's own doing.
_MIN_SMOOTH_SHARE = 0.65
# Strokes that mostly cancel, as in ratcheting, do not by themselves say which way the tool went.
_SURE_NET_SHARE = 0.6
# A single turn may have a wind-up, and with it a return, of under these shares of it.
_MAX_WIND_UP, _MAX_RETURN = 0.5, 0.95
_MIN_KNOWN_SHARE = 0.85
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
    steps: slice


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
                degrees, steps = own[last] - own[first], slice(run.start + first, run.start + last)
                yield Stroke(float(times[first]), float(times[last]), float(degrees), steps)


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
    # To turn back and then on again is to ratchet.
    again = np.count_nonzero(np.diff(np.concatenate([[False], against < 0, [False]]))) > 2
    wound_up = (against[:main] < _MAX_WIND_UP).all()
    single = wound_up and not again and against[against > 0].sum() < _MAX_RETURN
    return float(swings[main]) if single else None


def _beyond_noise(group: list[Stroke], twist: np.ndarray, first: int, least: float) -> float | None:
    """The strokes' net degrees, if another copy of the video would show them too.

    `twist` holds the steps around them, from step `first` on.
    """
    changes = np.abs(np.diff(twist[np.isfinite(twist)]))
    jitter_deg = math.degrees(changes.sum() / max(len(changes), 1))
    longest_s = max(stroke.end_s - stroke.start_s for stroke in group)
    drift_deg = _DRIFT_DEG_PER_S * max(longest_s - _USUAL_STROKE_S["twist"], 0)
    smooth = np.degrees(scipy.ndimage.median_filter(np.nan_to_num(twist), 5, mode="nearest"))
    smooth_deg = sum(smooth[s.steps.start - first : s.steps.stop - first].sum() for s in group)
    net = sum(stroke.degrees for stroke in group)
    sure = abs(net) >= least + _SURE_JITTERS * jitter_deg + drift_deg
    return net if sure and smooth_deg / net >= _MIN_SMOOTH_SHARE else None


def _tool_turn(
    group: list[Stroke], poses: Poses, hand: int, spin: np.ndarray, least: float
) -> float | None:
    """The degrees that these twists turned the thing by; None if its direction is in doubt.

    It looks at smaller swings and further around than the strokes: where gaps have broken all
    strokes but one, that one may be the way back.
    """
    slowness = _slowness("twist", *group)
    span_s = group[0].start_s - _MAX_PAUSE_S * slowness, group[-1].end_s + _MAX_PAUSE_S * slowness
    first, stop = np.searchsorted(poses.timestamps_s, span_s)
    # What the hand does about another axis, as in lifting a lid off, is no way back.
    axis = axis_of(np.sum([np.sign(s.degrees) * spin[s.steps].sum(0) for s in group], 0))
    twist, fps = spin[first : stop - 1] @ axis, poses.fps * slowness
    steps, way = swing_steps(twist, fps)
    forth, back = np.degrees(swept(steps, way)).tolist()
    swings = np.degrees(
        np.add.reduceat(steps * np.abs(way), np.flatnonzero(np.diff(way, prepend=2)))
    )
    swings = swings[swings != 0]
    known, seen = np.isfinite(twist), poses.seen[first:stop, hand]
    # Where the joints come and go while the hand stays in view, those that are left are poor too.
    if known.sum() < _MIN_KNOWN_SHARE * (seen[:-1] & seen[1:]).sum():
        return None

    if (forth - back) * np.sign(sum(s.degrees for s in group)) >= _SURE_NET_SHARE * (forth + back):
        return _beyond_noise(group, twist, first, least)
    turn = _single_turn(swings) if known.mean() >= _MIN_KNOWN_SHARE else None
    if turn and (own := [stroke for stroke in group if stroke.degrees * turn > 0]):
        return _beyond_noise(own, twist, first, least)
    evidence = grip_evidence(twist, poses.keypoints_3d[first:stop, hand], fps)
    if abs(evidence) >= _SURE_GRIP and np.count_nonzero(np.diff(swings > 0)) >= _RATCHET_SWINGS - 1:
        return forth if evidence > 0 else -back
    return None


def _circled(group: list[Stroke]) -> float | None:
    net, both_ways = sum(s.degrees for s in group), sum(abs(s.degrees) for s in group)
    return net if abs(net) >= max(_SURE_NET_SHARE * both_ways, _SURE_CIRCLE_DEG) else None


def _bout(hand: str, motion: Motion, group: list[Stroke], tool_degrees: float | None) -> Bout:
    net, both_ways = sum(s.degrees for s in group), sum(abs(s.degrees) for s in group)
    direction: Direction = "unsure"
    if tool_degrees is not None:
        direction = "clockwise" if tool_degrees > 0 else "counter-clockwise"
    span_s = group[0].start_s, group[-1].end_s
    return Bout(hand, motion, *span_s, len(group), net, both_ways, direction, tool_degrees)


def analyse_motion(
    poses: Poses, *, joints: Joints = "knuckles", min_twist_deg: float = MIN_STROKE_DEG["twist"]
) -> tuple[dict[str, HandCurves], list[Bout]]:
    """Both hands' curves, and their bouts in order of time.

    A twist needs clear joints, and a circle only the hand's place. The default fit leaves out the
    ends of the fingers, which also move when nothing turns.
    """
    curves, bouts = {}, []
    for index, hand in enumerate(HANDS):
        spin, seen = palm_spin(poses, index, joints), poses.seen[:, index]
        rotation, runs = _curve(turn_steps(spin, poses.fps), poses.fps)
        twists = _find_strokes(poses, index, "twist", rotation, runs, min_twist_deg)
        for group in _grouped("twist", twists):
            turned = _tool_turn(group, poses, index, spin, min_twist_deg)
            bouts.append(_bout(hand, "twist", group, turned))

        bends = np.where(seen[:-1] & seen[1:], wrist_turns(poses, index)[1:], np.nan)
        direction, runs = _curve(bends, poses.fps)
        circles = _find_strokes(poses, index, "circle", direction, runs, MIN_STROKE_DEG["circle"])
        bouts += [_bout(hand, "circle", g, _circled(g)) for g in _grouped("circle", circles)]

        rotation[~poses.clear[:, index]] = direction[~seen] = np.nan
        curves[hand] = HandCurves(rotation, direction)
    return curves, sorted(bouts, key=lambda bout: bout.start_s)
