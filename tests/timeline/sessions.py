"""Synthetic recordings in which each hand's movement, and so its label, is known."""

import numpy as np

from mmhand.media.poses import HANDS
from mmhand.synthetic import painting
from mmhand.synthetic.hand import estimated, facing, hand_joints, twisted
from tests.helpers import write_rows

MOVES = ("screw", "unscrew", "saw")


def hand_doing(steps, left, fps, rng):
    """`steps` is (move, seconds); the move "" rests. Returns (frames, 21, 3)."""
    home, turn, parts = np.array([-0.1 if left else 0.1, 0, 0]), facing(rng.uniform(0.2, 0.5)), []
    for move, seconds in steps:
        time = np.arange(round(seconds * fps)) / fps
        curls = 0.5 + 0.5 * np.sin(5 * time) * (move == "bend")
        joints = np.stack([turn.apply(hand_joints(curl, left=left)) for curl in curls])
        if move.endswith("screw"):
            joints = twisted(joints[0], 2 * np.pi * time / seconds * (1 if move == "screw" else -1))
        sawing = np.outer(np.sin(2 * np.pi * 2 * time), [0.05, 0, 0]) * (move == "saw")
        parts.append(joints + home + sawing[:, None])
    return np.concatenate(parts)


def session(plans, fps=15, seed=0):
    """`plans` has each present hand's steps. Returns the poses and (start, end, label, hand) rows."""
    rng, rows = np.random.default_rng(seed), []
    hands = {hand: hand_doing(plan, hand == "left", fps, rng) for hand, plan in plans.items()}
    joints = np.full((max(map(len, hands.values())), 2, 21, 3), np.nan)
    for hand, plan in plans.items():
        joints[: len(hands[hand]), HANDS.index(hand)] = hands[hand]
        ends = np.cumsum([seconds for _, seconds in plan]).tolist()
        rows += [(end - s, end, move, hand) for (move, s), end in zip(plan, ends) if move]
    return estimated(joints, painting.project(joints), fps, painting.SIZE, rng), rows


def random_plan(rng):
    return [
        step
        for move in rng.permutation(MOVES * 2)
        for step in (("", int(rng.integers(1, 3))), (str(move), 2))
    ]


def write_sessions(folder, count):
    """Both hands work at once, each at its own steps. There is no video."""
    rng, table = np.random.default_rng(0), [("video", "start", "end", "label", "hand")]
    for index in range(count):
        poses, rows = session({hand: random_plan(rng) for hand in HANDS}, seed=index)
        poses.save(folder / f"take{index}.poses.npz")
        table += [(f"take{index}.mp4", *row) for row in rows]
    return write_rows(folder / "clips.csv", table)
