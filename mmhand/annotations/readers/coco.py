"""COCO JSON: ours, other people's, and CVAT's with subject, verb and object attributes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.json_files import MALFORMED, describe, read_json
from mmhand.annotations.records import NOT_BOXED, Box, Frame, FrameSet, Region
from mmhand.errors import InputError
from mmhand.files import write_json
from mmhand.labels.triplets import REGIONS, Triplet, canonical_label, parse_triplet

FORMAT_VERSION = 1

_UNSET = ("", "none", "__undefined__")  # the last is CVAT's


def triplet_of(attributes: Mapping[str, Any]) -> str | None:
    """The triplet that a box's subject, verb and object attributes spell; None if it has none."""
    by_key = {key.strip().lower(): str(value or "").strip() for key, value in attributes.items()}
    words = [by_key.get(key, "") for key in Triplet._fields]
    unset = [key for key, word in zip(Triplet._fields, words) if word.lower() in _UNSET]
    if len(unset) == 3:
        return None
    triplet = parse_triplet(", ".join(words))
    if unset or triplet is None:
        cause = f"no {' or '.join(unset)}" if unset else "a comma, quote or bracket in a word"
        raise ValueError(f"its triplet {words} has {cause}")
    return triplet.name


def checked_box(x: Any, y: Any, width: Any, height: Any) -> Box:
    x, y, width, height = float(x), float(y), float(width), float(height)
    if not (width > 0 and height > 0 and math.isfinite(x + y + width + height)):
        raise ValueError(f"the box {[x, y, width, height]} has no area, or is not finite")
    return x, y, x + width, y + height


def _add_region(regions: list[Region], annotation: Any, label: str) -> None:
    """A region and a triplet with the same box are one Region."""
    if len(annotation["bbox"]) != 4:
        raise ValueError("its bbox is not [x, y, width, height]")
    box, crowd = checked_box(*annotation["bbox"]), bool(annotation.get("iscrowd"))
    attributes = annotation.get("attributes") or {}
    if attributes.get("rotation"):
        raise ValueError("its box is rotated; draw upright boxes")
    new = Region(None, label, box, crowd)
    if label in REGIONS:
        new = Region(label, triplet_of(attributes), box, crowd)
    for index, old in enumerate(regions):
        if old[2:] == new[2:] and not (old.coarse and new.coarse) and not (old.fine and new.fine):
            regions[index] = Region(old.coarse or new.coarse, old.fine or new.fine, box, crowd)
            return
    regions.append(new)


def _frame(image: Any) -> Frame:
    size = (int(image["width"]), int(image["height"])) if image.get("width") else None
    if size and min(size) <= 0:
        raise ValueError(f"its size is {size}")
    unboxed = [
        Region(coarse and str(coarse), str(fine), None) for coarse, fine in image.get("unboxed", ())
    ]
    name = image["file_name"].replace("\\", "/")
    return Frame(name, tuple(unboxed), f"image {image['id']}", size, str(image.get("video", "")))


def read_coco(path: Path, content: Any = None) -> FrameSet:
    """Categories are matched by name: their ids and their order mean nothing."""
    content = read_json(path) if content is None else content
    for key in ("images", "annotations", "categories"):
        if not isinstance(content, dict) or not isinstance(content.get(key), list):
            raise InputError(f"{path}: not a COCO file: it has no list of {key}")
    info = content.get("info")
    version = (
        info.get("mmhand_format", FORMAT_VERSION) if isinstance(info, dict) else FORMAT_VERSION
    )
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: its format is {version!r}, and this mmhand reads {FORMAT_VERSION}"
        )

    result = FrameSet(path)
    names: dict[str, str] = {}
    frames: dict[str, Frame] = {}
    regions: dict[str, list[Region]] = {}

    def add(table: dict[str, Any], entry: Any, value: Any) -> None:
        if table.setdefault(str(entry["id"]), value) is not value:
            raise ValueError(f"its id {entry['id']} is used twice")

    def annotate(entry: Any) -> None:
        for key, table in (("image_id", frames), ("category_id", names)):
            if str(entry[key]) not in table:
                raise ValueError(f"its {key} {entry[key]} is not in the file")
        label = names[str(entry["category_id"])]
        _add_region(regions.setdefault(str(entry["image_id"]), []), entry, label)

    for key, read in (
        ("categories", lambda entry: add(names, entry, canonical_label(entry["name"]))),
        ("images", lambda entry: add(frames, entry, _frame(entry))),
        ("annotations", annotate),
    ):
        for index, entry in enumerate(content[key]):
            try:
                read(entry)
            except MALFORMED as error:
                result.problems.error(path, f"{key}[{index}]", describe(error))

    result.vocabulary = list(names.values())
    for key, frame in frames.items():
        result.frames.append(frame._replace(regions=(*regions.get(key, ()), *frame.regions)))
        check_boxes(result.frames[-1], path, result.problems)
        if frame.regions:
            result.problems.warn(path, frame.row, NOT_BOXED)
    return result


def write_coco(path: Path, frames: Sequence[Frame], classes: Sequence[str]) -> None:
    """Each region gives one annotation for each label. Ids start at 1: pycocotools loses id 0."""
    ids = {name: index for index, name in enumerate(classes, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, frame in enumerate(frames, 1):
        width, height = frame.size or (0, 0)
        image = {"id": image_id, "file_name": frame.image, "width": width, "height": height}
        image["video"] = frame.video
        if unboxed := [region[:2] for region in frame.regions if region.box is None]:
            image["unboxed"] = unboxed
        images.append(image)
        for region in frame.regions:
            if region.box is None:
                continue
            left, top, right, bottom = region.box
            for label in region.labels:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": ids[label],
                        "bbox": [left, top, right - left, bottom - top],
                        "area": (right - left) * (bottom - top),
                        "iscrowd": int(region.crowd),
                    }
                )
    content = {
        "info": {"mmhand_format": FORMAT_VERSION},
        "categories": [{"id": index, "name": name} for name, index in ids.items()],
        "images": images,
        "annotations": annotations,
    }
    write_json(path, content)
