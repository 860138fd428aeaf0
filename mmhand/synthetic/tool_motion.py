"""How a hand works a tool, with the tool's true angle. The ranges are our own guesses."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mmhand.motion.skeleton import GRASP_TIPS, grasp_axis
from mmhand.synthetic.hand import facing, hand_joints

FPS = 25
FRAMES = 4 * FPS
TIMES_S = np.arange(FRAMES) / FPS

# How much of a movement of the fingers reaches each joint, from the knuckle to the tip.
_FINGER_SHARE = np.array([0, *[0, 0.3, 0.7, 1] * 5])
# A driver with a ratchet of its own is never let go, so its grip says nothing.
_NEVER_RELEASED = 0.1


class Worker(NamedTuple):
    """One person with one tool."""

    left: bool
    size: float
    curl: np.ndarray  # (5,) about the handle
    release: np.ndarray  # (5,) how far each finger uncurls to let go
    finger_share: float  # of a twist or a circle, made by the fingers and not the wrist


class Motion(NamedTuple):
    """A movement. The second and third fields let an estimator misjudge the grip."""

    joints_m: np.ndarray  # (T, 21, 3) about the work
    opening_m: np.ndarray  # (T, 21, 3): the part of that which is due to letting go
    uncurling_m: np.ndarray  # (T, 21, 3): how the joints would move for each unit of curl lost
    tool_rad: np.ndarray  # (T,)


def draw_worker(rng: np.random.Generator) -> Worker:
    in_fist = rng.random() < 0.5
    return Worker(
        left=rng.random() < 0.25,
        size=rng.uniform(0.85, 1.15),
        curl=rng.uniform(*((0.7, 0.9) if in_fist else (0.45, 0.65))) + rng.normal(0, 0.05, 5),
        release=rng.uniform(0.08, 0.3) * rng.uniform(0.3, 1.3, 5),
        finger_share=0.0 if in_fist else rng.uniform(0.1, 0.8),
    )


def wander(rng: np.random.Generator, seconds: float, *shape: int) -> np.ndarray:
    """(T, *shape): smooth noise of unit variance, which changes over about this long."""
    sigma = seconds * FPS
    noise = gaussian_filter1d(rng.normal(size=(3 * FRAMES, *shape)), sigma, axis=0)
    return noise[FRAMES:-FRAMES] * np.sqrt(2 * np.sqrt(np.pi) * sigma)


def _ratchet(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(T,) each: the hand's angle, how far it has let go, and the tool's angle.

    The clip starts anywhere in a cycle, so the hand's net turn does not tell the direction.
    """
    strokes = 24
    drive_s, sweep = rng.uniform(0.35, 0.8), np.radians(rng.uniform(50, 130))
    durations = np.tile([drive_s, drive_s * rng.uniform(0.65, 1.1)], strokes // 2)
    knots_s = np.cumsum([0, *durations * rng.uniform(0.8, 1.25, strokes)])
    ends = np.where(np.arange(strokes + 1) % 2, 0.5, -0.5) + rng.normal(0, 0.07, strokes + 1)
    times_s = TIMES_S + rng.uniform(0.2, knots_s[4])

    def progress(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(np.interp(times, knots_s, np.arange(strokes + 1)), 1)

    stroke, part = progress(times_s)
    angle = sweep * np.interp(stroke + (1 - np.cos(np.pi * part)) / 2, np.arange(strokes + 1), ends)
    loose = gaussian_filter1d(progress(times_s + rng.normal(0, 0.04))[0] % 2, 0.06 * FPS)
    tool = np.cumsum(np.diff(angle, prepend=angle[0]).clip(min=0))
    return angle, loose * (rng.random() >= _NEVER_RELEASED), tool


def _held(worker: Worker, loose: np.ndarray) -> np.ndarray:
    curls = worker.curl - np.outer(loose, worker.release)
    return worker.size * np.array([hand_joints(curl, left=worker.left) for curl in curls])


def work(style: str, worker: Worker, rng: np.random.Generator) -> Motion:
    """Clockwise, where that applies: "ratchet", "twist", "circle", "saw" or "hold"."""
    angle = loose = tool = np.zeros(FRAMES)
    pace = np.cumsum(np.exp(0.35 * wander(rng, 0.3)))
    pace /= pace[-1]
    if style == "ratchet":
        angle, loose, tool = _ratchet(rng)
    elif style == "twist":
        tool = pace * np.radians(rng.uniform(100, 200))
        angle = tool - tool[-1] / 2

    heading = rng.uniform(0.2, 1.2) * (1 if worker.left else -1)
    turn = facing(heading, pitch_rad=rng.uniform(-0.7, 0.1), roll_rad=rng.normal(0, 0.3))
    closed = turn.apply(_held(worker, np.zeros(1))[0])
    grip, axis = closed[list(GRASP_TIPS)].mean(0), grasp_axis(closed)
    # A handle never lies exactly along the axis that the priors assume.
    axis = axis / np.linalg.norm(axis) + rng.normal(0, 0.2, 3)
    axis /= np.linalg.norm(axis)
    reach = 1 - worker.finger_share * (1 - _FINGER_SHARE)
    twists = Rotation.from_rotvec((np.outer(angle, reach)[..., None] * axis).reshape(-1, 3))

    def twisted(points: np.ndarray) -> np.ndarray:
        return twists.apply(points.reshape(-1, 3)).reshape(FRAMES, 21, 3)

    opened = _held(worker, loose) @ turn.as_matrix().T
    joints = twisted(opened - grip) + 0.004 * wander(rng, 0.4, 1, 3)
    if style == "circle":
        phase = 2 * np.pi * (rng.random() + rng.uniform(2.5, 6) * pace)
        path = np.stack([np.cos(phase), rng.uniform(0.5, 1) * np.sin(phase), 0 * phase], 1)
        joints += rng.uniform(0.025, 0.07) * path[:, None] * reach[:, None]
    elif style == "saw":
        strokes = rng.uniform(0.02, 0.05) * np.sin(2 * np.pi * rng.uniform(3, 7) * pace)
        joints += np.outer(strokes, facing(heading).apply([0, 1, 0]))[:, None]
    if style != "circle":
        joints -= 0.08 * axis
    nudged = turn.apply(worker.size * hand_joints(worker.curl - 0.01, left=worker.left))
    uncurling = np.tile((nudged - closed) / 0.01, (FRAMES, 1, 1))
    return Motion(joints, twisted(opened - closed), twisted(uncurling), tool)
