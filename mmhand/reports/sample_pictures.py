"""A picture of one tested sample: what was labelled, beside what was predicted."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mmhand.annotations.records import Clip
from mmhand.errors import InputError
from mmhand.media.images import image_size, read_image, write_image
from mmhand.media.video import fitted_size, frames_between, open_video
from mmhand.reports.drawing import BLUE, ORANGE, Overlay
from mmhand.reports.plots import data_uri
from mmhand.results.regions import DetectedRegion, box_ious, join_regions

Regions = list[DetectedRegion]

_SAME_PLACE_IOU = 0.5
# The page's style sheet has the same.
_COLOURS = {"correct": "#00805d", "missed": "#c22f2f", "misnamed": "#0072b2", "invented": "#8a3fb8"}


def _name(region: DetectedRegion) -> str:
    return region.fine or region.coarse or ""


class Verdict(NamedTuple):
    """A labelled region and the predicted one in its place; either may be None."""

    true: DetectedRegion | None
    found: DetectedRegion | None

    @property
    def word(self) -> str:
        if not (self.true and self.found):
            return "missed" if self.true else "invented"
        # A region that was labelled without a triplet may be predicted with one.
        predicted = self.found.coarse, self.found.fine
        return "correct" if _name(self.true) in predicted else "misnamed"

    @property
    def text(self) -> str:
        names = [_name(region) for region in self if region]
        return " → ".join(names) if self.word == "misnamed" else names[0]


def judge(truth: Regions, found: Regions) -> list[Verdict]:
    """Pairs boxes in one place: those with the right name first, then those that overlap most."""
    overlaps = box_ious(*(np.reshape([r.box for r in each], (-1, 4)) for each in (truth, found)))
    near = sorted(
        (Verdict(truth[row], found[column]).word != "correct", -overlaps[row, column], row, column)
        for row, column in np.argwhere(overlaps >= _SAME_PLACE_IOU).tolist()
    )
    partners: dict[int, int] = {}
    for *_, row, column in near:
        if row not in partners and column not in partners.values():
            partners[row] = column
    return [
        *(Verdict(r, found[partners[i]] if i in partners else None) for i, r in enumerate(truth)),
        *(Verdict(None, r) for i, r in enumerate(found) if i not in partners.values()),
    ]


def judged_images(details: Mapping[str, Any]) -> Iterator[tuple[Path, list[Verdict]]]:
    """Each tested image, with its true regions held against its predicted ones."""

    def regions(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> Regions:
        names = [details["classes"][int(label)] for label in labels]
        return join_regions(boxes[:, :4], scores, names, 0.3)

    for path, truth, found in details["images"]:
        labelled = regions(truth, 1 - truth[:, 5], truth[:, 4])
        found = found[found[:, 4] >= 0.05]
        yield Path(path), judge(labelled, regions(found, found[:, 4], found[:, 5]))


def frame_twice(
    path: Path, verdicts: Sequence[Verdict], max_side: int = 480, named: bool = False
) -> np.ndarray:
    """The labelled boxes on the left and the predicted on the right, each with its verdict.

    A box that is not `named` has a number, for a list beside the picture.
    """
    full = image_size(path)
    frame = read_image(path, size=fitted_size(full, max_side))
    halves = []
    for side in range(2):
        marked = [
            (
                region.box,
                f"{each.word}: {_name(region)}" if named else f"{number} {each.word}",
                _COLOURS[each.word],
            )
            for number, each in enumerate(verdicts, 1)
            if (region := each[side])
        ]
        overlay = Overlay(frame, frame.shape[1] / full[0], text_share=1 / (50 if named else 22))
        halves.append(overlay.boxes(marked).frame)
    return np.hstack(halves)


def inline(draw: Callable[[], np.ndarray]) -> str | None:
    """None where the pictures are not at hand, as for a model that reads poses alone."""
    buffer = io.BytesIO()
    try:
        Image.fromarray(draw()).save(buffer, "jpeg", quality=85)
    except InputError:
        return None
    return data_uri(buffer.getvalue(), "jpeg")


def clip_strip(clip: Any) -> np.ndarray:
    if clip is None:
        raise InputError("the data set names no video")
    clip = Clip(*clip)  # gathering results turns it into a plain tuple
    video = open_video(clip.video, folder_fps=clip.folder_fps)
    frames = frames_between(video.timestamps_s, clip.start_s, clip.end_s)
    indices = np.linspace(frames[0], frames[-1], 4).round()
    return np.hstack(list(video.read(indices.astype(int), size=fitted_size(video.size, 240))))


def write_sample_pictures(folder: Path, details: Mapping[str, Any]) -> None:
    """A numbered JPEG for each sample of a metric's `details`."""
    if "images" in details:
        for number, (path, verdicts) in enumerate(judged_images(details), 1):
            picture = frame_twice(path, verdicts, max_side=960, named=True)
            write_image(folder / f"{number:06d}_{path.stem}.jpg", picture)
    classes = details["classes"]
    for number, clip in enumerate(details.get("clips", ()), 1):
        strip = np.zeros((120, 960, 3), np.uint8)
        with suppress(InputError):  # a model of joints may have no video
            strip = clip_strip(clip["clip"])
        best = clip["scores"].argmax()
        lines = [(f"labelled {classes[clip['label']]}", BLUE)] if clip["label"] >= 0 else []
        lines.append((f"predicted {classes[best]} ({clip['scores'][best]:.2f})", ORANGE))
        name = Path(clip["clip"][0]).stem if clip["clip"] else "clip"
        write_image(folder / f"{number:06d}_{name}.jpg", Overlay(strip).captions(lines).frame)
