"""Synthetic workshop videos with pose files and a clip list.

An action and its opposite are drawn from the same scenes, and one is played backwards, so no
single frame can tell them apart.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmhand.files import write_csv
from mmhand.media.poses import POSE_SUFFIX
from mmhand.media.writer import video_writer
from mmhand.motion.skeleton import GRASP_TIPS, grasp_axis
from mmhand.synthetic import painting
from mmhand.synthetic.hand import estimated, facing, hand_joints, twisted

FPS = 15
ACTION_S, PAUSE_S = 2.0, 0.8
OPPOSITES = (("screw", "unscrew"), ("wind", "unwind"))
ACTIONS = ("screw", "unscrew", "wind", "unwind", "saw")

# For each action: the tool, its colour, and the hand's type.
_KIT = {
    "screw": ("screwdriver", (235, 200, 40), "Full Rotation"),
    "wind": ("crank", (60, 110, 230), "Tripod"),
    "saw": ("saw", (225, 230, 235), "Medium Diameter"),
}


def _working_hand(
    action: str, left: bool, work: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(T, 21, 3) metres: a tightening twist, a clockwise circle, or strokes along a line."""
    time = np.linspace(0, 1, round(ACTION_S * FPS))
    time += rng.uniform(0, 0.04) * np.sin(2 * np.pi * time * rng.integers(1, 4))
    heading = rng.uniform(0.3, 1.1) * (1 if left else -1)
    rest = facing(heading, pitch_rad=rng.uniform(-0.5, 0)).apply(
        hand_joints(rng.uniform(0.45, 0.65), left=left)
    )
    forward = grasp_axis(rest) / np.linalg.norm(grasp_axis(rest))
    rest += work - rest[list(GRASP_TIPS)].mean(0)
    if action == "screw":
        return twisted(rest, (time - 0.5) * np.radians(rng.uniform(110, 190))) - 0.08 * forward
    if action == "wind":
        angle = rng.uniform(0, 2 * np.pi) + 2 * np.pi * rng.uniform(1.2, 2.0) * time
        path = rng.uniform(0.045, 0.07) * np.stack([np.cos(angle), np.sin(angle), 0 * angle], 1)
    else:
        strokes = np.sin(2 * np.pi * (rng.uniform(2, 3) * time + rng.random()))
        path = np.outer(0.04 * strokes - 0.09, facing(heading).apply([0, 1, 0]))
    return rest + path[:, None]


def _action(
    label: str, left: bool, surface: np.ndarray, skin: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame, with both hands' joints (2, 21, 3)."""
    action, side = label.removeprefix("un"), 1 if left else -1
    work = np.array([rng.uniform(-0.06, 0.06), rng.uniform(-0.09, 0.0), 0])
    working = _working_hand(action, left, work, rng)[:: 1 if label == action else -1]
    holding = facing(-side * rng.uniform(0.6, 1.1)).apply(hand_joints(0.2, left=not left))
    holding += work + np.array([side * 0.08, 0.01, 0]) - holding[12]
    scene, half = surface.copy(), np.array([0.09, 0, 0])
    painting.draw_rod(scene, work - half, work + half, 0.075, (196, 160, 108))
    painting.draw_hand(scene, holding, skin)
    for joints in working:
        image, grip = scene.copy(), joints[list(GRASP_TIPS)].mean(0)
        end = grip + 0.17 * (work - grip) / np.linalg.norm(work - grip) if action == "saw" else work
        painting.draw_rod(image, grip, end, 0.03 if action == "saw" else 0.014, _KIT[action][1])
        painting.draw_hand(image, joints, skin)
        yield image, np.stack([joints, holding][:: 1 if left else -1])


def _render_video(
    folder: Path, name: str, repeats: int, rng: np.random.Generator
) -> list[list[object]]:
    """One person doing each action `repeats` times, with empty pauses. Returns the clip rows."""
    surface, skin, left = painting.table(rng), painting.skin_tone(rng), rng.random() < 0.3
    pause = [(surface, np.full((2, 21, 3), np.nan))] * round(PAUSE_S * FPS)
    joints: list[np.ndarray] = []
    rows: list[list[object]] = []
    with video_writer(folder / "videos" / f"{name}.mp4", painting.SIZE, FPS) as write:
        for label in map(str, rng.permutation(ACTIONS * repeats)):
            start_s = round(len(joints) / FPS, 3)
            tool, _, hand_type = _KIT[label.removeprefix("un")]
            span = [start_s, round(start_s + ACTION_S, 3)]
            rows.append([f"videos/{name}.mp4", *span, label, name, f"wood; {tool}", hand_type])
            for image, hands in (*_action(label, left, surface, skin, rng), *pause):
                write(painting.mark_synthetic(image.copy()), len(joints) / FPS)
                joints.append(hands)
    poses = estimated(np.array(joints), painting.project(np.array(joints)), FPS, painting.SIZE, rng)
    poses.save(folder / "poses" / f"{name}{POSE_SUFFIX}")
    return rows


def render_workshop(
    folder: Path, *, train_videos: int = 8, val_videos: int = 4, repeats: int = 2, seed: int = 0
) -> None:
    """Write ``train.csv``, ``val.csv``, ``videos/`` and ``poses/``, with one person to a video."""
    header = ("video", "start", "end", "label", "subject", "objects", "hand_type")
    for stream, (split, count) in enumerate({"train": train_videos, "val": val_videos}.items()):
        rng = np.random.default_rng([seed, stream])
        names = [f"synthetic_{split}_{index}" for index in range(count)]
        rows = [row for name in names for row in _render_video(folder, name, repeats, rng)]
        write_csv(folder / f"{split}.csv", header, rows)
