"""CVAT's own XML: "CVAT for video", with tracks, and "CVAT for images"."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from mmhand.annotations.checks import check_boxes
from mmhand.annotations.json_files import MALFORMED, describe
from mmhand.annotations.readers.coco import triplet_of
from mmhand.annotations.readers.drawn import labelled_region, left_out_as_unlabelled
from mmhand.annotations.readers.shapes import checked_box, ellipse_box, points_box
from mmhand.annotations.records import Box, Frame, FrameSet, Region
from mmhand.annotations.xml_files import read_xml
from mmhand.errors import InputError
from mmhand.labels.triplets import canonical_label

_WITH_AREA = ("box", "ellipse", "polygon", "mask")


@dataclass
class TrackedFrames(FrameSet):
    """`numbers` has each frame's place in the video, from 0. `source` is its name, if known."""

    numbers: list[int] = field(default_factory=list)
    source: str = ""


def cvat_frame_name(number: int) -> str:
    """Without a suffix."""
    return f"frame_{number:06d}"


def _box(shape: Element) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    if shape.tag == "polygon":
        return points_box(shape.attrib["points"].replace(";", ",").split(","))
    if shape.tag == "mask":
        return checked_box(*numbers("left", "top", "width", "height"))
    degrees = float(shape.get("rotation", 0))
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return ellipse_box(x, y, radius_x, radius_y, degrees)
    left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
    width, height = right - left, bottom - top
    checked_box(left, top, width, height)
    # It is turned about its centre.
    cos, sin = (abs(f(math.radians(degrees))) for f in (math.cos, math.sin))
    across, down = width * cos + height * sin, width * sin + height * cos
    return checked_box(left - (across - width) / 2, top - (down - height) / 2, across, down)


def _region(shape: Element, label: str) -> Region:
    if (box := _box(shape)) is None:
        raise ValueError("its outline encloses nothing")
    region = labelled_region(canonical_label(label), box)
    if not region.coarse:
        return region
    attributes = {each.attrib["name"]: each.text for each in shape.iterfind("attribute")}
    return region._replace(fine=triplet_of(attributes))


def _size(path: Path, width: str | None, height: str | None) -> tuple[int, int] | None:
    if width is None or height is None:
        return None
    if not all(side.strip().isdecimal() and int(side) for side in (width, height)):
        raise InputError(f"{path}: {width!r} by {height!r} is not a picture's size")
    return int(width), int(height)


def _read_images(path: Path, root: Element, empty_is_background: bool) -> FrameSet:
    result, unlabelled = FrameSet(path), []
    for image in root.iterfind("image"):
        row, regions = f"image {image.get('id')}", []
        try:
            name = image.attrib["name"].replace("\\", "/")
            regions = [_region(e, e.attrib["label"]) for e in image if e.tag in _WITH_AREA]
        except MALFORMED as error:
            result.problems.error(path, row, describe(error))
            continue
        if regions or empty_is_background:
            size = _size(path, image.get("width"), image.get("height"))
            # A video's frames are listed without the suffix that their files have.
            name += ".PNG" * (not Path(name).suffix)
            result.frames.append(Frame(name, tuple(regions), row, size))
        else:
            unlabelled.append(name)
    if unlabelled:
        result.problems.warn(path, None, left_out_as_unlabelled(unlabelled))
    return result


def _read_tracks(path: Path, root: Element, every: int | None) -> TrackedFrames:
    if root.find("meta/project") is not None:
        raise InputError(f"{path}: holds a whole project's videos; export each task by itself")
    if root.findtext("meta/*/mode") == "annotation":
        raise InputError(f"{path}: does not name its pictures; export it as 'CVAT for images'")
    result = TrackedFrames(path, source=(root.findtext("meta//source") or "").strip())
    regions: dict[int, list[Region]] = defaultdict(list)
    chosen = set()
    for track in root.iterfind("track"):
        for shape in (each for each in track if each.tag in _WITH_AREA):
            try:
                if (number := int(shape.attrib["frame"])) < 0:
                    raise ValueError("frames count from 0")
                if not int(shape.get("outside", 0)):
                    regions[number].append(_region(shape, track.attrib["label"]))
                    if int(shape.get("keyframe", 1)):
                        chosen.add(number)
            except MALFORMED as error:
                row = f"track {track.get('id')}, frame {shape.get('frame')}"
                result.problems.error(path, row, describe(error))
    result.numbers = sorted(chosen.union(sorted(regions)[::every] if every else ()))
    size = _size(path, *(root.findtext(f"meta//original_size/{s}") for s in ("width", "height")))
    video = Path(result.source).stem
    result.frames = [
        Frame(f"{cvat_frame_name(n)}.PNG", tuple(regions[n]), f"frame {n}", size, video)
        for n in result.numbers
    ]
    return result


def read_cvat(path: Path, empty_is_background: bool = False, every: int | None = None) -> FrameSet:
    """Of a video, it takes the frames on which someone set a box, with all that is tracked there.

    `every` adds one in so many of the frames with a box, which CVAT may have interpolated.
    """
    root = read_xml(path, "a CVAT file", "annotations")
    if root.find("image") is None:
        result: FrameSet = _read_tracks(path, root, every)
    else:
        result = _read_images(path, root, empty_is_background)
    result.vocabulary = [
        canonical_label(label.findtext("name") or "")
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("name") and label.findtext("type", "any") in ("any", "rectangle")
    ]
    for frame in result.frames:
        check_boxes(frame, path, result.problems)
    others = {each.tag for kind in ("track", "image") for each in root.iterfind(f"{kind}/*")}
    if others := others - set(_WITH_AREA):
        cause = (
            f"its shapes of the kinds {', '.join(sorted(others))} are no boxes, and are not read"
        )
        result.problems.warn(path, None, cause)
    return result
