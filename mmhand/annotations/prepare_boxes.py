"""Turns a labelling tool's boxes into a folder that a detector can train on."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mmhand.annotations.examine import check_labelled_once, examine_frames
from mmhand.annotations.media_names import is_from_roboflow, is_stock_name, original_stem, series_of
from mmhand.annotations.prepared_folder import BOX_FILES, Prepared, rewritten
from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.records import Frame, FrameSet, Problems
from mmhand.annotations.splits import Item, Rule, split
from mmhand.errors import InputError
from mmhand.labels.triplets import class_list
from mmhand.media.images import natural_order
from mmhand.outputs import Outputs
from mmhand.written import content_digest

_ONE_VIDEO = (
    "all frames seem to be from one video, so its last part is the validation set, and will "
    "flatter a model"
)
_ALL_ALIKE = "so many files hold the very same picture that it is on both sides"
_RULES = (
    Rule("video", ("video", "series", "picture", "content")),
    Rule("video", ("video", "picture", "content")),
    Rule("time", ("picture", "content"), _ONE_VIDEO, by_time=True),
    Rule("video", ("video", "picture"), _ALL_ALIKE),
    Rule("time", ("picture",), _ALL_ALIKE, by_time=True),
)


class _Picture(NamedTuple):
    """`frame` is as it will be written. Copies of one picture share `folder` and `original`."""

    frame: Frame
    source: Path
    digest: str | None
    folder: Path
    original: str
    series: str


def _pictures(annotations: FrameSet, images: Path, prefix: str) -> Iterator[_Picture]:
    stems = {Path(frame.image).stem for frame in annotations.frames}
    for frame in annotations.frames:
        path, source = Path(prefix + frame.image), images / frame.image
        # Roboflow's own split spreads one video over its folders.
        folder = Path() if is_from_roboflow(path.stem) else path.parent
        original = original_stem(path.stem)
        # Windows also numbers different pictures that are renamed together: a (1), a (2).
        if original not in stems and not original[-1].isdigit():
            original = original_stem(path.stem, numbered_too=False)
        video = prefix + frame.video if frame.video else (folder / series_of(path.stem)).as_posix()
        series = "" if frame.video or is_stock_name(path.stem) else series_of(path.stem)
        named = frame._replace(image=path.as_posix(), video=video)
        yield _Picture(named, source, content_digest(source.resolve()), folder, original, series)


def _item(picture: _Picture) -> Item:
    video = picture.frame.video
    ties = {
        "video": video.casefold(),
        "series": picture.series.casefold(),
        "picture": (picture.folder, picture.original.casefold()),
        "content": picture.digest,
    }
    labels = [name for region in picture.frame.regions for name in region.labels]
    return Item(labels, ties, {"video": [video, Path(video).name]})


def prepare_boxes(
    sets: Sequence[FrameSet],
    images: Sequence[Path],
    outputs: Outputs,
    *,
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> Prepared:
    """Check each set against its folder of images, copy them, and write the two splits."""
    if len(images) not in (0, 1, len(sets)):
        raise InputError("give --images once, or once for each annotation file")
    given = images if len(images) == len(sets) else [next(iter(images), None)] * len(sets)
    folders = [examine_frames(each, folder) or Path() for each, folder in zip(sets, given)]
    check_labelled_once(sets, folders)
    problems = Problems(problem for each in sets for problem in each.problems)
    if not (problems.errors or any(each.frames for each in sets)):
        problems.error(sets[0].path, None, "has no labelled frame")
    problems.raise_errors()

    pictures = [
        picture
        for number, (annotations, folder) in enumerate(zip(sets, folders), 1)
        # Every CVAT task has a frame_000000.
        for picture in _pictures(annotations, folder, f"{number}/" * (len(set(folders)) > 1))
    ]
    pictures.sort(key=lambda each: natural_order(Path(each.frame.video, each.original)))
    held, summary, warnings = split(list(map(_item, pictures)), _RULES, val_share, val)
    for cause in warnings:
        problems.warn(sets[0].path, None, cause)
    splits = {
        name: [each.frame for each, is_held in zip(pictures, held) if is_held == (name == "val")]
        for name in ("train", "val")[: 1 + any(held)]
    }
    classes = class_list(name for annotations in sets for name in annotations.classes)

    outputs.protect(each.source for each in pictures)
    targets = {Path("images", each.frame.image): each for each in pictures}
    new = {
        name: each.source
        for name, each in targets.items()
        if content_digest((outputs.root / name).resolve()) != each.digest
    }
    # Those that are there already are neither copied again nor cleared away.
    outputs.protect(outputs.root / name for name in targets.keys() - new.keys())
    with rewritten(outputs, [*BOX_FILES[:2], *new], problems, clears=BOX_FILES) as stage:
        for name, source in new.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, stage / name)
        for part, members in splits.items():
            write_coco(stage / f"{part}.json", members, classes)
    return Prepared(problems, {part: len(own) for part, own in splits.items()}, "frames", summary)
