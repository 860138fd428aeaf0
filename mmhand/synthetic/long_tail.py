"""Synthetic kitchens whose triplets have FHA-Kitchens' long tail, for comparing detectors.

Seed 0 is the frozen test of ``docs/results.md``. Any other seed draws another vocabulary and other
scenes, and is for tuning.
"""

import itertools
from pathlib import Path

import numpy as np

from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.records import Frame, Region
from mmhand.labels.triplets import REGIONS, Triplet, class_list, region_of
from mmhand.media.images import write_image
from mmhand.synthetic import painting
from mmhand.synthetic.hand import facing, hand_joints

# FHA-Kitchens' boxes a triplet, at 20 evenly spaced ranks: a median of 28, a quarter under ten.
_BOXES = (461, 175, 119, 91, 72, 61, 51, 44, 36, 30, 25, 22, 18, 14, 11, 8, 4, 2, 1, 1)
_UNSEEN_PER_REGION = 4
_TEST_BOXES = 12

# Length and width in metres, and colour.
_ITEMS = {
    "apple": (0.0, 0.085, (205, 35, 45)),
    "orange": (0.0, 0.085, (240, 140, 30)),
    "lime": (0.0, 0.06, (110, 200, 60)),
    "onion": (0.0, 0.07, (150, 70, 160)),
    "bowl": (0.0, 0.12, (60, 100, 225)),
    "dough": (0.02, 0.10, (240, 230, 195)),
    "cucumber": (0.09, 0.04, (40, 140, 50)),
    "carrot": (0.10, 0.03, (240, 120, 30)),
    "sausage": (0.09, 0.04, (170, 50, 50)),
    "corn": (0.07, 0.05, (245, 220, 60)),
    "aubergine": (0.06, 0.06, (70, 30, 100)),
    "fish": (0.08, 0.05, (130, 190, 215)),
}
# Each finger's curl, how far the wrist is from the item in metres, and whether it is on top.
_HAND_VERBS: dict[str, tuple[float | tuple[float, ...], float, bool]] = {
    "press-on": (0.05, 0.165, True),
    "hold-in": (0.95, 0.125, True),
    "grab": (0.45, 0.17, True),
    "touch": ((0.9, 0.0, 1.0, 1.0, 1.0), 0.20, True),
    "hold-up": (0.15, 0.10, False),
    "pinch": ((0.6, 0.7, 0.1, 0.1, 0.1), 0.16, False),
}
# Length and width in metres, and colour.
_TOOLS = {
    "knife": (0.15, 0.022, (235, 235, 240)),
    "spoon": (0.13, 0.016, (245, 205, 40)),
    "spatula": (0.12, 0.036, (25, 25, 30)),
    "peeler": (0.09, 0.026, (230, 70, 190)),
}
# Where the tool's tip is, beyond the item's centre and beside it, in metres; and if it is on top.
_TOOL_VERBS = {
    "cut": (0.07, 0.0, True),
    "stir": (0.0, 0.0, True),
    "scrape": (0.04, 0.05, True),
    "lift": (0.05, 0.0, False),
}
# For each region: the middle of its part of the table in metres, and its heading in radians.
_PLACES = {"L-O": (-0.11, 0.04, 0.9), "R-O": (0.11, 0.04, -0.9), "O-O": (0.0, -0.13, -1.6)}


def _vocabulary(region: str, rng: np.random.Generator) -> dict[Triplet, int]:
    """Triplets and their training boxes. Every word of an unseen triplet is seen in others."""
    subjects = {"L-O": ["hand-left"], "R-O": ["hand-right"], "O-O": list(_TOOLS)}[region]
    verbs = _TOOL_VERBS if region == "O-O" else _HAND_VERBS
    possible = [Triplet(*words) for words in itertools.product(subjects, verbs, _ITEMS)]
    shuffled = [possible[index] for index in rng.permutation(len(possible))]
    counts = dict(zip(shuffled, _BOXES))
    known = {word for triplet in counts for word in triplet}
    unseen = [triplet for triplet in shuffled[len(counts) :] if known.issuperset(triplet)]
    return {**counts, **dict.fromkeys(unseen[:_UNSEEN_PER_REGION], 0)}


def _draw(
    image: np.ndarray, triplet: Triplet, skin: np.ndarray, rng: np.random.Generator
) -> Region:
    region = str(region_of(triplet.name))
    *middle, heading = _PLACES[region]
    centre = np.append(middle + rng.uniform(-1, 1, 2) * (0.07, 0.06), 0)
    turn, size = facing(heading + rng.uniform(-0.5, 0.5)), rng.uniform(0.85, 1.15)
    length, width, colour = _ITEMS[triplet.object]
    half = facing(rng.uniform(0, np.pi)).apply([0, size * length / 2, 0])
    tint = np.clip(colour + rng.normal(0, 14, 3), 0, 255).tolist()

    def item() -> np.ndarray:
        return painting.draw_rod(image, centre - half, centre + half, size * width, tint)

    item_px, slip = item(), np.append(rng.normal(0, 0.008, 2), 0)
    if region == "O-O":
        beyond, beside, on_top = _TOOL_VERBS[triplet.verb]
        tool_length, tool_width, tool_colour = _TOOLS[triplet.subject]
        ends = size * turn.apply([[beside, beyond, 0], [beside, beyond - tool_length, 0]])
        start, end = centre + slip + ends
        subject_px = painting.draw_rod(image, start, end, size * tool_width, tool_colour)
    else:
        curl, distance, on_top = _HAND_VERBS[triplet.verb]
        joints = hand_joints(np.add(curl, rng.normal(0, 0.08, 5)), left=region == "L-O")
        joints = centre + slip + size * turn.apply(joints - [0, distance, 0])
        subject_px = painting.draw_hand(image, joints, skin)
    if not on_top:
        item()
    corners = np.vstack([item_px, subject_px]).clip(0, painting.SIZE).round(1)
    (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
    return Region(region, triplet.name, (left, top, right, bottom))


def _render_split(
    folder: Path, split: str, counts: list[dict[Triplet, int]], rng: np.random.Generator
) -> list[Frame]:
    """About 2.3 regions to a frame, as in FHA-Kitchens."""
    pools = [[t for t, boxes in own.items() for _ in range(boxes)] for own in counts]
    total = round(max(map(len, pools)) * len(pools) / 2.3)
    placed = [dict(zip(rng.permutation(total).tolist(), pool)) for pool in pools]
    frames = []
    for index in range(total):
        image, skin = painting.table(rng), painting.skin_tone(rng)
        regions = tuple(_draw(image, own[index], skin, rng) for own in placed if index in own)
        name = f"synthetic_{split}/{index:05d}.jpg"
        write_image(folder / "images" / name, painting.mark_synthetic(image))
        frames.append(Frame(name, regions, index, painting.SIZE))
    return frames


def render_long_tail(folder: Path, seed: int = 0) -> None:
    """Write a prepared folder. Its test frames show each triplet equally often, seen or not."""
    rng = np.random.default_rng([seed, 1])
    vocabulary = [_vocabulary(region, rng) for region in REGIONS]
    classes = class_list([*REGIONS, *(triplet.name for own in vocabulary for triplet in own)])
    even = [dict.fromkeys(own, _TEST_BOXES) for own in vocabulary]
    for split, counts in {"train": vocabulary, "val": even}.items():
        write_coco(folder / f"{split}.json", _render_split(folder, split, counts, rng), classes)
