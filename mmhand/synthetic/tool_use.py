"""Synthetic tool use through a head-worn camera, for comparing ways to tell screw from unscrew.

Each video has its own person, tool and camera. Seed 0 is the frozen test of ``docs/results.md``;
any other is for tuning.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from mmhand.files import write_csv
from mmhand.media.poses import POSE_SUFFIX, Poses
from mmhand.media.writer import video_writer
from mmhand.motion.skeleton import GRASP_TIPS
from mmhand.synthetic import painting
from mmhand.synthetic.hand import facing, hand_joints
from mmhand.synthetic.pose_errors import misjudged, seen_frames
from mmhand.synthetic.tool_motion import FPS, FRAMES, Worker, draw_worker, wander, work

_LABELS = {"ratchet": "screw", "twist": "screw", "circle": "wind", "saw": "saw", "hold": "hold"}
_REVERSIBLE = ("ratchet", "twist", "circle")
# The people of each split, and what each does; half of the reversible ones are done backwards.
_SPLITS = {
    "train": (20, ("ratchet",) * 4 + ("twist", "twist", "circle", "circle", "saw", "hold")),
    "val": (60, ("ratchet",) * 6 + ("twist", "twist", "circle", "circle", "saw", "hold")),
}
_CAMERA_DISTANCE_M = 0.45
# Only every second frame is drawn, which is more than a recogniser looks at.
_VIDEO_STEP = 2


class Take(NamedTuple):
    """One action. The joints are (T, 2, 21, ...), left hand first, as the camera sees them."""

    style: str
    label: str
    working_hand: int
    tool_deg: float
    work_m: np.ndarray  # (T, 3)
    true_m: np.ndarray
    estimated_3d: np.ndarray
    estimated_2d: np.ndarray


def _take(
    style: str, backwards: bool, worker: Worker, sway_rad: float, rng: np.random.Generator
) -> Take:
    motion = work(style, worker, rng)
    joints, opening, uncurling, tool = (each[:: -1 if backwards else 1] for each in motion)
    side = 1 if worker.left else -1
    other = facing(-side * rng.uniform(0.6, 1.1)).apply(hand_joints(0.2, left=not worker.left))
    # The other hand steadies the work, but is not bolted to it.
    other = other - other[12] + [side * 0.08, 0.01, 0] + 0.008 * wander(rng, 0.5, 1, 3)
    place = np.array([rng.uniform(-0.06, 0.06), rng.uniform(-0.09, 0), _CAMERA_DISTANCE_M])
    head = Rotation.from_rotvec(sway_rad * (wander(rng, 0.5, 3) + 0.4 * wander(rng, 0.15, 3)))

    def viewed(points: np.ndarray) -> np.ndarray:
        return (points + place) @ head.as_matrix().transpose(0, 2, 1) - [0, 0, _CAMERA_DISTANCE_M]

    # An estimator guesses at fingers that a handle hides, and so shows only part of their opening.
    apparent = joints - rng.uniform(0.1, 0.6) * opening
    estimates = []
    for hand, loosening, in_view in (
        (apparent, uncurling, True),
        (other, 0 * other, rng.random() < 0.75),
    ):
        palm_px = 0.09 * worker.size * painting.PIXELS_PER_M
        errors = misjudged(viewed(hand), loosening, painting.project(viewed(hand)), palm_px, rng)
        seen = (seen_frames(rng) & in_view)[:, None, None]
        estimates.append([np.where(seen, points, np.nan) for points in errors])
    return Take(
        style,
        "un" * backwards + _LABELS[style],
        int(not worker.left),
        float(np.degrees(tool[-1] - tool[0])),
        viewed(np.zeros((1, 3)))[:, 0],
        np.stack([viewed(joints), viewed(other)][::side], 1),
        *(np.stack(both[::side], 1) for both in zip(*estimates)),
    )


def people(split: str, seed: int = 0) -> Iterator[list[Take]]:
    count, styles = _SPLITS[split]
    for person in range(count):
        rng = np.random.default_rng([seed, list(_SPLITS).index(split), person])
        worker, sway_rad = draw_worker(rng), np.radians(rng.uniform(1, 6))
        yield [
            _take(style, style in _REVERSIBLE and index % 2 == 1, worker, sway_rad, rng)
            for index, style in enumerate(styles)
        ]


def poses_of(*takes: Take) -> Poses:
    """The takes end to end."""
    points_3d = np.concatenate([take.estimated_3d for take in takes])
    points_2d = np.concatenate([take.estimated_2d for take in takes])
    times_s = np.arange(len(points_3d)) / FPS
    scores = np.full((len(times_s), 2), 0.9)
    return Poses(points_3d, points_2d, scores, times_s, painting.SIZE, "synthetic")


def _film(path: Path, takes: list[Take], rng: np.random.Generator) -> None:
    surface, skin, tool_colour = (
        painting.table(rng),
        painting.skin_tone(rng),
        rng.uniform(0, 255, 3),
    )
    half, tool_width = np.array([0.09, 0, 0]), rng.uniform(0.01, 0.025)
    with video_writer(path, painting.SIZE, FPS / _VIDEO_STEP, keyframe_every=FPS) as write:
        for frame in range(0, len(takes) * FRAMES, _VIDEO_STEP):
            take, step = takes[frame // FRAMES], frame % FRAMES
            hands, centre = take.true_m[step], take.work_m[step]
            shift = np.column_stack([np.eye(2), centre[:2] * painting.PIXELS_PER_M])
            image = cv2.warpAffine(surface, shift, painting.SIZE, borderMode=cv2.BORDER_REFLECT)
            painting.draw_rod(image, centre - half, centre + half, 0.075, (196, 160, 108))
            painting.draw_hand(image, hands[1 - take.working_hand], skin)
            grip = hands[take.working_hand, list(GRASP_TIPS)].mean(0)
            painting.draw_rod(image, grip, centre, tool_width, tool_colour.tolist())
            painting.draw_hand(image, hands[take.working_hand], skin)
            write(painting.mark_synthetic(image), frame / FPS)


def _render_person(
    folder: Path, name: str, takes: list[Take], rng: np.random.Generator
) -> list[list[object]]:
    """Writes the video and its poses, and returns its rows of the clip list."""
    video, length_s = f"videos/{name}.mp4", FRAMES / FPS
    _film(folder / video, takes, rng)
    poses_of(*takes).save(folder / "poses" / f"{name}{POSE_SUFFIX}")
    return [
        [
            video,
            i * length_s,
            (i + 1) * length_s,
            take.label,
            name,
            take.style,
            round(take.tool_deg),
        ]
        for i, take in enumerate(takes)
    ]


def render_tool_use(
    folder: Path,
    seed: int = 0,
    *,
    progress: Callable[[int], AbstractContextManager[Callable[[], None]]] = lambda total: (
        nullcontext(lambda: None)
    ),
) -> None:
    """Write a prepared folder, with the test clips also by style, as in ``val_ratchet.csv``.

    `progress` takes the number of videos, and gives a function to call after each.
    """
    header = ("video", "start", "end", "label", "subject", "style", "tool_degrees")
    rng, rows = np.random.default_rng(seed), {split: list[list[object]]() for split in _SPLITS}
    with progress(sum(count for count, _ in _SPLITS.values())) as advance:
        for split, own in rows.items():
            for person, takes in enumerate(people(split, seed)):
                own += _render_person(folder, f"synthetic_{split}_{person}", takes, rng)
                advance()
    for style in _REVERSIBLE:
        rows[f"val_{style}"] = [row for row in rows["val"] if row[-2] == style]
    for name, own in rows.items():
        write_csv(folder / f"{name}.csv", header, own)
