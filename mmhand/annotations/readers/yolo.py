"""YOLO's text files of boxes, in the layouts of Ultralytics, Roboflow and Darknet."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mmhand.annotations.readers.drawn import labelled_region, left_out_as_unlabelled
from mmhand.annotations.readers.shapes import checked_box, points_box
from mmhand.annotations.records import Box, Frame, FrameSet, NotAnnotations, Problems, Region
from mmhand.annotations.scanning import files_below
from mmhand.annotations.spreadsheets import open_text, read_lines, read_words, shorten
from mmhand.errors import InputError
from mmhand.labels.triplets import canonical_label
from mmhand.media.images import image_size, is_image_file

MAX_YAML_BYTES = 2**20
# Folders that say which side a picture is on, and nothing of where it was filmed.
SPLIT_FOLDERS = {"train": False, "val": True, "valid": True, "validation": True, "test": True}

_YAML_SUFFIXES = (".yaml", ".yml")
_INDEXES = ("data.yaml", "*.yaml", "*.yml", "*.names", "classes.txt", "*/classes.txt")
# As in `check_boxes`: people drag a little past the edge.
_SHARES = (-0.1, 1.2)


@dataclass
class YoloFrames(FrameSet):
    """The frames' names are relative to `folder`. `held_out` has the data's own validation set."""

    folder: Path = Path()
    held_out: set[str] = field(default_factory=set)


def _index_in(folder: Path) -> Path:
    """The file that names the classes."""
    for pattern in _INDEXES:
        found = sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
        if len(found) > 1:
            raise InputError(f"{folder}: has both {found[0].name} and {found[1].name}; name one")
        if found:
            return found[0]
    raise InputError(f"{folder}: has no data.yaml, *.names or classes.txt to name the classes")


def _read_yaml(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path}: is past the limit of {MAX_YAML_BYTES} bytes")
        try:
            # This loader builds only text, lists and dicts, so a class named `no` stays a name.
            content = yaml.load(file, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not (isinstance(content, dict) and isinstance(content.get("names"), list | dict)):
        raise NotAnnotations(f"{path}: not a YOLO data set: it has no list of `names`")
    return content


def _class_names(path: Path, names: list[Any] | dict[str, Any]) -> dict[int, str]:
    pairs: list[Any] = list(names.items() if isinstance(names, dict) else enumerate(names))
    for number, name in pairs:
        if not (str(number).isdecimal() and isinstance(name, str) and name.strip()):
            raise InputError(f"{path}: class {number} needs a number from 0 and a name")
    return {int(number): canonical_label(name) for number, name in pairs}


def _place(path: Path, root: str, name: str) -> Path:
    """`root` is often a folder on another machine, and Roboflow starts a name with a false ../."""
    name, home = name.replace("\\", "/"), path.parent
    places = [home / root / name] * bool(root) + [home / name.removeprefix("../"), home / name]
    if place := next(filter(os.path.exists, places), None):
        return place
    raise InputError(f"{path}: names {name}, which is not in {home / root}")


def _pictures_below(folder: Path) -> Iterator[Path]:
    return filter(is_image_file, files_below(folder))


def _listed_pictures(path: Path, content: dict[str, Any]) -> Iterator[tuple[Path, bool]]:
    """Each picture, and whether it is held out. A split is folders, or text files of pictures."""
    for key, is_held in SPLIT_FOLDERS.items():
        entries = content.get(key) or []
        root = content.get("path", "")
        for entry in entries if isinstance(entries, list) else [entries]:
            if not (isinstance(entry, str) and isinstance(root, str)):
                raise InputError(f"{path}: `path` and `{key}` must name folders or files")
            place = _place(path, root, entry)
            if place.is_dir():
                yield from ((picture, is_held) for picture in _pictures_below(place))
                continue
            for line in filter(None, map(str.strip, read_lines(place))):
                # CVAT puts data/ before each.
                is_cvats = line.startswith("data/") and not (place.parent / "data").is_dir()
                yield _place(place, "", line.removeprefix("data/" * is_cvats)), is_held


def _label_file(picture: Path) -> Path:
    """Under ``labels`` in place of the last ``images``, or else beside the picture."""
    beside = picture.with_suffix(".txt")
    for folder in picture.parents:
        if folder.name.lower() == "images":
            below = beside.relative_to(folder)
            places = (folder.with_name(name) / below for name in ("labels", "Labels"))
            return next(filter(os.path.isfile, places), beside)
    return beside


def _box(words: list[str], size: tuple[int, int], has_keypoints: bool) -> Box | None:
    """`words` follow the class: a box's centre and sides, or an outline's points."""
    try:
        shares = [float(word) for word in (words[:4] if has_keypoints else words)]
    except ValueError:
        raise ValueError(f"{shorten(' '.join(words))} are not numbers such as 0.25") from None
    if len(shares) < 4 or len(shares) % 2:
        raise ValueError(
            f"has {len(shares)} numbers after the class, where a box has 4 and an outline has pairs"
        )
    if not all(_SHARES[0] <= share <= _SHARES[1] for share in shares):
        raise ValueError("its numbers are not shares of the picture, from 0 to 1; are they pixels?")
    pixels = [share * size[place % 2] for place, share in enumerate(shares)]
    if len(pixels) > 4:
        return points_box(pixels)
    x, y, width, height = pixels
    return checked_box(x - width / 2, y - height / 2, width, height)


def _regions(
    file: Path, size: tuple[int, int], names: dict[int, str], keypoints: bool, problems: Problems
) -> tuple[Region, ...]:
    regions = []
    for line, (number, *words) in read_words(file):
        try:
            whole, _, fraction = number.partition(".")
            if not whole.isdecimal() or fraction.strip("0") or int(whole) not in names:
                raise ValueError(
                    f"starts with {shorten(number)}, which is not the number of one of the "
                    f"{len(names)} classes; they count from 0, and spaces part the numbers"
                )
            if (box := _box(words, size, keypoints)) is None:
                raise ValueError("its outline encloses nothing")
            regions.append(labelled_region(names[int(whole)], box))
        except ValueError as error:
            problems.error(file, f"line {line}", str(error))
    return tuple(dict.fromkeys(regions))


def read_yolo(path: Path, empty_is_background: bool = False) -> YoloFrames:
    """`path` is the data set's folder, its YAML file, or a file with one class name a line.

    Tools write an empty file, or none, both for a picture with nothing in it and for one that
    nobody looked at. Such pictures are left out, unless `empty_is_background`.
    """
    home = path if path.is_dir() else path.parent
    path = _index_in(path) if path.is_dir() else path
    if path.suffix.lower() in _YAML_SUFFIXES:
        content = _read_yaml(path)
    else:
        content = {"names": "".join(read_lines(path)).strip().splitlines()}
        home = home.resolve().parent if home.resolve().name.lower() == "labels" else home
    names = _class_names(path, content["names"])
    listed = list(_listed_pictures(path, content)) or [
        (each, any(SPLIT_FOLDERS.get(part.lower()) for part in each.relative_to(home).parts))
        for each in _pictures_below(home)
    ]
    if not listed:
        raise InputError(f"{path}: there are no pictures in {home}")
    sides: dict[Path, bool] = {}
    for picture, is_held in listed:  # one that is on both sides is not held out
        picture = Path(os.path.abspath(picture))
        sides[picture] = sides.get(picture, True) and is_held

    folder = Path(os.path.commonpath([picture.parent for picture in sides]))
    result = YoloFrames(path, vocabulary=list(names.values()), folder=folder)
    unlabelled, problems = [], result.problems
    for picture, is_held in sides.items():
        name, file = picture.relative_to(folder).as_posix(), _label_file(picture)
        try:
            size = image_size(picture)
            keypoints = "kpt_shape" in content
            regions = _regions(file, size, names, keypoints, problems) if file.is_file() else ()
        except InputError as error:
            problems.error(path, name, str(error))
            continue
        if regions or empty_is_background:
            result.frames.append(Frame(name, regions, name, size))
            result.held_out.update([name] * is_held)
        else:
            unlabelled.append(name)
    if unlabelled:
        problems.warn(path, None, left_out_as_unlabelled(unlabelled))
    return result
