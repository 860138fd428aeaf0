"""Synthetic kitchen videos, annotated in FHA-Kitchens' CSV format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmhand.files import write_csv
from mmhand.labels.triplets import REGIONS, Triplet
from mmhand.media.writer import video_writer
from mmhand.synthetic import painting
from mmhand.synthetic.hand import facing, hand_joints

FPS = 10

# Length and width in metres, and colour.
_ITEMS = {
    "apple": (0.0, 0.085, (205, 35, 45)),
    "cucumber": (0.10, 0.045, (40, 150, 50)),
    "bowl": (0.0, 0.125, (60, 100, 225)),
}
# The verb, and the colour and width of the working end.
_TOOLS = {"knife": ("cut", (235, 235, 240), 0.022), "spoon": ("stir", (245, 205, 40), 0.018)}
# Many glimpses train best, and a video to watch needs longer scenes.
_FRAMES_PER_SCENE = {"train": 1, "val": 4}
_PARTS = (("left_hand", "O1"), ("right_hand", "O2"), ("subject", "object"))

# A triplet, and pixels that span its subject and its object.
Interaction = tuple[Triplet, np.ndarray, np.ndarray]


def _scene(
    rng: np.random.Generator, frames: int
) -> Iterator[tuple[np.ndarray, dict[str, Interaction]]]:
    """A few frames of a left hand that holds something, and a right hand with a tool."""
    item = str(rng.choice(list(_ITEMS)))
    touches, has_left = rng.random() < 0.6, rng.random() < 0.85
    fitting = "spoon" if item == "bowl" else "knife"
    tool = fitting if touches else str(rng.choice(list(_TOOLS)))
    (length, width, colour), (verb, tool_colour, tool_width) = _ITEMS[item], _TOOLS[tool]
    surface, skin = painting.table(rng), painting.skin_tone(rng)
    place = np.array([rng.uniform(-0.12, 0.02), rng.uniform(-0.13, 0.07), 0])

    seed = rng.integers(2**32)
    for frame in range(frames):
        # The same poses in every frame, swaying a little.
        rng, image, found = np.random.default_rng(seed), surface.copy(), {}
        centre = place + 0.012 * np.sin(0.6 * frame + rng.uniform(0, 2 * np.pi, 3))
        half = facing(rng.uniform(0.8, 2.3)).apply([0, length / 2, 0])
        item_px = painting.draw_rod(image, centre - half, centre + half, width, colour)
        if has_left:
            left = facing(rng.uniform(0.5, 1.2)).apply(
                hand_joints(rng.uniform(0.15, 0.45), left=True)
            )
            left += centre - left[12] * (1 + width * 2.2)
            found["L-O"] = (
                Triplet("hand-left", "hold", item),
                painting.draw_hand(image, left, skin),
                item_px,
            )

        turn = facing(rng.uniform(-1.2, -0.4))
        right, forward = turn.apply(hand_joints(rng.uniform(0.7, 0.9))), turn.apply([0, 1, 0])
        tip = (
            centre
            + [0.01, 0, 0]
            + (0 if touches else 1) * rng.uniform([0.11, -0.05, 0], [0.15, 0.04, 0])
        )
        right += tip - forward * 0.105 - right[9]
        tool_px = painting.draw_rod(image, tip - forward * 0.11, tip, tool_width, tool_colour)
        found["R-O"] = (
            Triplet("hand-right", "hold-in", tool),
            painting.draw_hand(image, right, skin),
            tool_px,
        )
        if touches:
            found["O-O"] = Triplet(tool, verb, item), tool_px, item_px
        yield painting.mark_synthetic(image), found


def _box_cell(*spans_px: np.ndarray) -> str:
    points = np.vstack(spans_px).clip(0, painting.SIZE)
    values = [*points.min(0), *np.ptp(points, axis=0)]
    return str({key: round(float(v), 2) for key, v in zip(("x", "y", "width", "height"), values)})


def _row(video: str, frame: int, scene: int, found: dict[str, Interaction]) -> dict[str, object]:
    row: dict[str, object] = {"video_name": video, "frame_name": f"img_{frame:06d}.jpg"}
    row["timestamp"] = frame / FPS
    for region, (subject, target) in zip(REGIONS, _PARTS):
        columns = f"{region}_triplet", f"{region}_action_bbox", f"{subject}_bbox", f"{target}_bbox"
        cells = ["none"] * 4
        if region in found:
            triplet, *spans = found[region]
            cells = [str(list(triplet)), _box_cell(*spans), *map(_box_cell, spans)]
        row.update(zip(columns, cells))
    row["clip_name"] = f"{video}_{scene + 1}"
    row["action_verb triplet"] = str([found[r][0].verb if r in found else "none" for r in REGIONS])
    return row


def render_kitchens(
    folder: Path, *, train_scenes: int = 800, val_scenes: int = 40, seed: int = 0
) -> None:
    """Write ``train.csv``, ``val.csv`` and ``videos/``, as `prepare fha-kitchens` takes them."""
    for stream, (split, scenes) in enumerate({"train": train_scenes, "val": val_scenes}.items()):
        rng, name = np.random.default_rng([seed, stream]), f"synthetic_{split}"
        rows: list[dict[str, object]] = []
        with video_writer(folder / "videos" / f"{name}.mp4", painting.SIZE, FPS) as write:
            for scene in range(scenes):
                for image, found in _scene(rng, _FRAMES_PER_SCENE[split]):
                    write(image, len(rows) / FPS)
                    rows.append(_row(name, len(rows), scene, found))
        write_csv(folder / f"{split}.csv", list(rows[0]), (list(row.values()) for row in rows))
