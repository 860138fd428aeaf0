"""A picture of one tested sample: what was labelled, beside what was predicted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.annotations.records import Clip
from mmhand.errors import InputError
from mmhand.media.images import image_size, read_image, write_image
from mmhand.media.video import fitted_size, frames_between, open_video
from mmhand.reports.drawing import BLUE, ORANGE, Overlay
from mmhand.results.regions import DetectedRegion, join_regions

Regions = list[DetectedRegion]


def regions_by_image(details: Mapping[str, Any]) -> Iterator[tuple[Path, Regions, Regions]]:
    """Each tested image with its true regions and its predicted ones."""

    def regions(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> Regions:
        names = [details["classes"][int(label)] for label in labels]
        return join_regions(boxes[:, :4], scores, names, 0.3)

    for path, truth, found in details["images"]:
        labelled = regions(truth, 1 - truth[:, 5], truth[:, 4])
        found = found[found[:, 4] >= 0.05]
        yield (
            Path(path),
            [region._replace(coarse_score=None, fine_score=None) for region in labelled],
            regions(found, found[:, 4], found[:, 5]),
        )


def frame_twice(path: Path, *both: Sequence[DetectedRegion], max_side: int = 480) -> np.ndarray:
    full = image_size(path)
    frame = read_image(path, size=fitted_size(full, max_side))
    return np.hstack(
        [Overlay(frame, frame.shape[1] / full[0]).regions(each).frame for each in both]
    )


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
        for number, (path, *both) in enumerate(regions_by_image(details), 1):
            picture = frame_twice(path, *both, max_side=960)
            write_image(folder / f"{number:06d}_{path.stem}.jpg", picture)
    classes = details["classes"]
    for number, clip in enumerate(details.get("clips", ()), 1):
        strip = np.zeros((80, 960, 3), np.uint8)
        with suppress(InputError):  # a model of joints may have no video
            strip = clip_strip(clip["clip"])
        best = clip["scores"].argmax()
        lines = [(f"labelled {classes[clip['label']]}", BLUE)] if clip["label"] >= 0 else []
        lines.append((f"predicted {classes[best]} ({clip['scores'][best]:.2f})", ORANGE))
        name = Path(clip["clip"][0]).stem if clip["clip"] else "clip"
        write_image(folder / f"{number:06d}_{name}.jpg", Overlay(strip).captions(lines).frame)
