"""COCO JSON: ours, other people's, and CVAT's with subject, verb and object attributes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.json_files import MALFORMED, describe, read_json
from mmhand.annotations.readers.drawn import left_out_as_unlabelled
from mmhand.annotations.readers.shapes import checked_box, coco_mask_box, points_box
from mmhand.annotations.records import NOT_BOXED, Box, Frame, FrameSet, NotAnnotations, Region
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


def _box(annotation: Any) -> Box | None:
    """Its `bbox`, or failing that the box around its outline, mask or visible keypoints."""
    bbox, outline = annotation.get("bbox"), annotation.get("segmentation")
    keypoints = annotation.get("keypoints")
    if any(bbox or ()) or not (outline or keypoints):
        if len(annotation["bbox"]) != 4:
            raise ValueError("its bbox is not [x, y, width, height]")
        if float((annotation.get("attributes") or {}).get("rotation") or 0) and not outline:
            raise ValueError("its box is rotated; draw upright boxes")
        return checked_box(*bbox)
    if isinstance(outline, dict):
        return coco_mask_box(outline)
    if outline:
        return points_box([number for polygon in outline for number in polygon])
    return points_box(
        [keypoints[i : i + 2] for i in range(0, len(keypoints), 3) if keypoints[i + 2]]
    )


def _add_region(regions: list[Region], annotation: Any, label: str) -> None:
    """A region and a triplet with the same box are one Region."""
    box, crowd = _box(annotation), bool(annotation.get("iscrowd"))
    attributes = annotation.get("attributes") or {}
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
        Region(coarse and str(coarse), fine and str(fine), None)
        for coarse, fine in image.get("unboxed", ())
    ]
    name = image["file_name"].replace("\\", "/")
    return Frame(name, tuple(unboxed), f"image {image['id']}", size, str(image.get("video", "")))


def _placeholders(content: Any) -> set[str]:
    """The ids of categories that only head others, as Roboflow's first does."""
    categories = [each for each in content["categories"] if isinstance(each, dict)]
    used = {
        str(each.get("category_id")) for each in content["annotations"] if isinstance(each, dict)
    }
    parents = Counter(str(each.get("supercategory")) for each in categories)
    heads = (
        each
        for each in categories
        if parents[str(each.get("name"))] > (each.get("supercategory") == each.get("name"))
    )
    return {str(each.get("id")) for each in heads} - used


def read_coco(path: Path, content: Any = None, empty_is_background: bool = False) -> FrameSet:
    """Categories are matched by name: their ids and their order mean nothing.

    COCO cannot tell a frame with nothing in it from one that nobody looked at. So a frame with no
    shape is left out, unless `empty_is_background` or the file is one that mmhand prepared.
    """
    content = read_json(path) if content is None else content
    keys = ("images", "annotations", "categories")
    found = [
        key for key in keys if isinstance(content, dict) and isinstance(content.get(key), list)
    ]
    if missing := [key for key in keys if key not in found]:
        raise NotAnnotations(f"{path}: not a COCO file: it has no list of {missing[0]}", len(found))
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

    placeholders = _placeholders(content)
    result.vocabulary = [name for key, name in names.items() if key not in placeholders]
    all_are_done = empty_is_background or (isinstance(info, dict) and "mmhand_format" in info)
    unlabelled = []
    for key, frame in frames.items():
        frame = frame._replace(regions=(*regions.get(key, ()), *frame.regions))
        if not (frame.regions or key in regions or all_are_done):
            unlabelled.append(frame.image)
            continue
        result.frames.append(frame)
        check_boxes(frame, path, result.problems)
        if not all(region.box for region in frame.regions):
            result.problems.warn(path, frame.row, NOT_BOXED)
    if unlabelled:
        result.problems.warn(path, None, left_out_as_unlabelled(unlabelled))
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
