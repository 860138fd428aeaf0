"""Turns a labelling tool's boxes into a folder that a detector can train on."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from mmhand.annotations.checks import check_images
from mmhand.annotations.locate import MediaIndex
from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.readers.label_studio import UPLOAD_PREFIX
from mmhand.annotations.records import Frame, FrameSet, Problems
from mmhand.annotations.splits import choose_validation, tail
from mmhand.errors import InputError
from mmhand.files import atomic_path
from mmhand.labels.triplets import class_list
from mmhand.media.images import is_image_file, natural_order


def default_image_folder(path: Path) -> Path:
    """Label Studio puts ``images`` beside the file, and CVAT beside its ``annotations`` folder."""
    beside = (path.parent / "images", path.resolve().parent.parent / "images")
    return next((folder for folder in beside if folder.is_dir()), path.parent)


def locate_images(annotations: FrameSet, folder: Path) -> None:
    """Make each frame's name relative to `folder`, wherever the tool kept its file."""
    index = None
    for number, frame in enumerate(annotations.frames):
        inside = not Path(frame.image).is_absolute() and ".." not in Path(frame.image).parts
        if inside and (folder / frame.image).is_file():
            continue
        index = index or MediaIndex([folder], is_image_file)
        try:
            name = index.find(frame.image).relative_to(folder).as_posix()
            annotations.frames[number] = frame._replace(image=name)
        except ValueError as error:
            annotations.problems.error(annotations.path, frame.row, f"{error}; see --images")


def _video_of(frame: Frame) -> str:
    """``kitchen/take2_0031.jpg`` is taken for a frame of the video ``kitchen/take2``."""
    path = Path(frame.image)
    stem = re.sub(r"[-_ .]*[0-9]+$", "", UPLOAD_PREFIX.sub("", path.stem))
    return frame.video or (path.parent / stem).as_posix()


def prepare_boxes(
    sets: Sequence[FrameSet],
    folders: Sequence[Path],
    out: Path,
    *,
    val_share: float = 0.2,
    val: Sequence[str] = (),
) -> tuple[dict[str, list[Frame]], Problems]:
    """Check each set against its folder of images, copy them, and write the two splits."""
    if len(folders) != len(sets):
        raise InputError("give --images once, or once for each annotation file")
    problems = Problems()
    frames: dict[Path, Frame] = {}
    for number, (annotations, folder) in enumerate(zip(sets, folders), 1):
        locate_images(annotations, folder)
        if not annotations.problems.errors:
            check_images(annotations, folder)
        problems += annotations.problems
        # Every CVAT task has a frame_000000.
        prefix = f"{number}/" if len(set(folders)) > 1 else ""
        for frame in annotations.frames:
            named = frame._replace(image=prefix + frame.image, video=prefix + _video_of(frame))
            first = frames.setdefault((folder / frame.image).resolve(), named)
            if first is not named:
                problems.error(annotations.path, frame.row, f"{frame.image} is labelled twice")
    problems.raise_errors()

    def in_order(frame: Frame) -> list[str | int]:
        return natural_order(Path(frame.video, UPLOAD_PREFIX.sub("", Path(frame.image).name)))

    ordered = sorted(frames.values(), key=in_order)
    groups = [frame.video for frame in ordered]
    if len(set(groups)) > 1 or val:
        labels = [[name for region in frame.regions for name in region.labels] for frame in ordered]
        chosen = choose_validation(groups, labels, val_share, val)
        held = [group in chosen for group in groups]
    else:
        held = tail(len(ordered), val_share)
        cause = "all frames seem to be from one video, so its last part is the validation set"
        problems.warn(sets[0].path, None, f"{cause}, and will flatter a model")

    for source, frame in frames.items():
        with atomic_path(out / "images" / frame.image) as partial:
            shutil.copyfile(source, partial)
    classes = class_list(name for annotations in sets for name in annotations.classes)
    splits = {
        name: [f for f, h in zip(ordered, held) if h == (name == "val")]
        for name in ("train", "val")
    }
    for name, members in splits.items():
        write_coco(out / f"{name}.json", members, classes)
    return splits, problems
