"""A detector's regions as files that CVAT imports, to be corrected there and trained on again."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.readers.cvat import cvat_frame_name
from mmhand.files import write_json
from mmhand.labels.triplets import Triplet, class_list, parse_triplet, region_of
from mmhand.media.images import image_size
from mmhand.media.video import Video
from mmhand.results.result_files import FrameAnswer, _write_array

REGIONS_FILE, LABELS_FILE = "cvat_regions.json", "cvat_labels.json"

_UNSET = "__undefined__"  # CVAT's word for it


def _labels(classes: Sequence[str]) -> list[dict[str, Any]]:
    """As CVAT's editor of raw labels takes them. A region offers every word that is known."""
    triplets = list(filter(None, map(parse_triplet, classes)))
    attributes = [
        {
            "name": name,
            "input_type": "select",
            "mutable": True,
            "values": [_UNSET, *sorted(set(words))],
            "default_value": _UNSET,
        }
        for name, words in zip(Triplet._fields, zip(*triplets))
    ]
    return [
        {"name": name, "type": "rectangle", "attributes": attributes if region_of(name) else []}
        for name in class_list(region_of(each) or each for each in classes)
    ]


def _annotations(
    answers: Iterable[FrameAnswer], ids: dict[str, int], scale: Sequence[float]
) -> Iterator[dict[str, Any]]:
    numbers = itertools.count(1)
    for image_id, answer in enumerate(answers, 1):
        for region in answer.regions:
            left, top, right, bottom = (side * scale[i % 2] for i, side in enumerate(region.box))
            width, height = round(right - left, 2), round(bottom - top, 2)
            if min(width, height) <= 0:  # clipped away at the picture's edge
                continue
            triplet = parse_triplet(region.fine or "")
            yield {
                "id": next(numbers),
                "image_id": image_id,
                "category_id": ids[region.coarse or region.fine or ""],
                "bbox": [round(left, 2), round(top, 2), width, height],
                "area": round(width * height, 2),
                "segmentation": [],
                "iscrowd": 0,
                "attributes": triplet._asdict() if triplet else {},
            }


def _write(
    folder: Path,
    answers: Iterable[FrameAnswer],
    classes: Sequence[str],
    picture: Callable[[dict[str, Any]], tuple[str, tuple[int, int]]],
    scale: Sequence[float] = (1, 1),
) -> None:
    labels = _labels(classes)
    write_json(folder / LABELS_FILE, labels, indent=1)
    ids = {label["name"]: number for number, label in enumerate(labels, 1)}
    pictures = enumerate((picture(answer.place) for answer in answers), 1)
    parts: dict[str, Iterable[Any]] = {
        "licenses": (),
        "categories": ({"id": n, "name": name, "supercategory": ""} for name, n in ids.items()),
        "images": (
            {"id": n, "file_name": name, "width": width, "height": height}
            for n, (name, (width, height)) in pictures
        ),
        "annotations": _annotations(answers, ids, scale),
    }
    with (folder / REGIONS_FILE).open("w") as file:
        file.write('{"info": {"description": "model-labelled by mmhand"}')
        for key, entries in parts.items():
            file.write(f',\n"{key}": ')
            _write_array(file, map(json.dumps, entries))
        file.write("}\n")


def write_cvat_for_images(
    folder: Path, answers: Iterable[FrameAnswer], classes: Sequence[str], root: Path
) -> None:
    """`answers` is read twice, and its images are named relative to `root`."""
    _write(folder, answers, classes, lambda at: (at["image"], image_size(root / at["image"])))


def write_cvat_for_video(
    folder: Path, answers: Iterable[FrameAnswer], classes: Sequence[str], video: Video
) -> None:
    """Frames get the names by which CVAT knows them, and its pixels, which may not be square."""
    size = video.stored_size
    scale = [stored / shown for stored, shown in zip(size, video.size)]
    _write(
        folder, answers, classes, lambda at: (f"{cvat_frame_name(at['frame'])}.PNG", size), scale
    )
