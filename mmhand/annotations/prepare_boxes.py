"""Turns a labelling tool's boxes into a folder that a detector can train on."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mmhand.annotations.box_naming import BoxNaming, name_triplets, subjects_of
from mmhand.annotations.examine import check_labelled_once, examine_frames
from mmhand.annotations.media_names import is_from_roboflow, is_stock_name, original_stem, series_of
from mmhand.annotations.prepared_folder import BOX_FILES, Prepared, rewritten
from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.readers.yolo import SPLIT_FOLDERS, YoloFrames
from mmhand.annotations.records import Frame, FrameSet, Problems
from mmhand.annotations.splits import Item, Rule, Split, split, tied_groups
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
# Which video a picture is from is a guess, and the user's word on who is in it is not.
_BY_SUBJECT = Rule("subject", ("subject", "picture", "content"))
_ONE_SUBJECT = "no subject can be held out, so the scores will say nothing of other people"


class _Picture(NamedTuple):
    """`frame` is as it will be written. Copies of one picture share `folder` and `original`."""

    frame: Frame
    source: Path
    digest: str | None
    folder: Path
    original: str
    series: str
    was_held_out: bool


def _pictures(annotations: FrameSet, images: Path, prefix: str) -> Iterator[_Picture]:
    stems = {Path(frame.image).stem for frame in annotations.frames}
    held_out = annotations.held_out if isinstance(annotations, YoloFrames) else set()
    for frame in annotations.frames:
        path, source = Path(prefix + frame.image), images / frame.image
        # Roboflow's own split spreads one video over its folders.
        folder = Path() if is_from_roboflow(path.stem) else path.parent
        original = original_stem(path.stem)
        # Windows also numbers different pictures that are renamed together: a (1), a (2).
        if original not in stems and not original[-1].isdigit():
            original = original_stem(path.stem, numbered_too=False)
        # One video's frames may be dealt out to train/ and val/.
        sides = SPLIT_FOLDERS if isinstance(annotations, YoloFrames) else {}
        filmed = Path(*(part for part in folder.parts if part.lower() not in sides))
        video = prefix + frame.video if frame.video else (filmed / series_of(path.stem)).as_posix()
        series = "" if frame.video or is_stock_name(path.stem) else series_of(path.stem)
        named = frame._replace(image=path.as_posix(), video=video)
        digest = content_digest(source.resolve())
        yield _Picture(named, source, digest, folder, original, series, frame.image in held_out)


def _item(picture: _Picture, subject: str) -> Item:
    video = picture.frame.video
    ties = {
        "subject": subject.casefold(),
        "video": video.casefold(),
        "series": picture.series.casefold(),
        "picture": (picture.folder, picture.original.casefold()),
        "content": picture.digest,
    }
    labels = [name for region in picture.frame.regions for name in region.labels]
    names = {"subject": [subject]} if subject else {}
    return Item(labels, ties, {**names, "video": [video, Path(video).name]})


def _split(items: Sequence[Item], own: list[bool], share: float, named: Sequence[str]) -> Split:
    """The data's `own` split stands, if it parts nothing that ours would keep together."""
    rules, warnings = list(_RULES), []
    if any(item.ties["subject"] for item in items):
        if len(set(tied_groups(items, _BY_SUBJECT.ties))) > 1:
            rules = [_BY_SUBJECT]
        else:
            warnings.append(_ONE_SUBJECT)
    if any(own) and not all(own) and not named:
        ways = ((r, tied_groups(items, r.ties)) for r in rules if not r.caveat)
        rule, groups = next(
            ((r, g) for r, g in ways if len(set(g)) > 1), (rules[0], [0] * len(own))
        )
        trained = {group for group, is_held in zip(groups, own) if not is_held}
        leaked = sum(is_held and group in trained for group, is_held in zip(groups, own))
        if not leaked:
            summary = f"split as the data is, with no {rule.unit} on both sides"
            return Split(own, summary, warnings)
        warnings.append(
            f"its own split is not kept: {leaked} of its {sum(own)} held-out pictures seem to "
            f"share a {rule.unit} or a picture with training"
        )
    held, summary, more = split(items, rules, share, named)
    return Split(held, summary, warnings + more)


def prepare_boxes(
    sets: Sequence[FrameSet],
    images: Sequence[Path],
    outputs: Outputs,
    *,
    val_share: float = 0.2,
    val: Sequence[str] = (),
    naming: BoxNaming | None = None,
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
    naming = naming or BoxNaming()
    outputs.protect([naming.triplets, naming.subjects])
    if naming.triplets:
        name_triplets(sets, naming.triplets, problems)
    problems.raise_errors()

    pictures = [
        picture
        for number, (annotations, folder) in enumerate(zip(sets, folders), 1)
        # Every CVAT task has a frame_000000.
        for picture in _pictures(annotations, folder, f"{number}/" * (len(set(folders)) > 1))
    ]
    pictures.sort(key=lambda each: natural_order(Path(each.frame.video, each.original)))
    subjects = subjects_of([each.frame for each in pictures], naming, problems)
    problems.raise_errors()
    items, own = list(map(_item, pictures, subjects)), [each.was_held_out for each in pictures]
    held, summary, warnings = _split(items, own, val_share, val)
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
