"""Prepares the user's own annotations, as boxes or as clips, whichever they turn out to be."""

from collections.abc import Sequence
from pathlib import Path

from mmhand.annotations.box_naming import BoxNaming
from mmhand.annotations.examine import merged, read_all, require_folders
from mmhand.annotations.formats import ReadOptions
from mmhand.annotations.prepare_boxes import prepare_boxes
from mmhand.annotations.prepare_clips import prepare_clips
from mmhand.annotations.prepared_folder import Prepared
from mmhand.annotations.records import ClipSet, FrameSet, Problems
from mmhand.annotations.spreadsheets import TABLE_SUFFIXES
from mmhand.errors import InputError
from mmhand.labels.opposites import Pair
from mmhand.outputs import Outputs

# What is looked for in a folder.
_SUFFIXES = {
    "clips": TABLE_SUFFIXES,
    "elan": (".eaf",),
    "label-studio": (".json",),
    "coco": (".json",),
}


def prepare_exports(
    tool: str,
    paths: Sequence[Path],
    outputs: Outputs,
    options: ReadOptions,
    *,
    poses: Sequence[Path] = (),
    background: bool = True,
    partial: bool = False,
    opposites: Sequence[Pair] = (),
    val_share: float = 0.2,
    val: Sequence[str] = (),
    naming: BoxNaming | None = None,
) -> Prepared:
    require_folders([*options.media, *poses])
    problems = Problems()
    sets = read_all(paths, _SUFFIXES[tool], options, problems, outputs.root)
    problems.raise_errors()
    if not sets:
        raise InputError(f"{paths[0]}: holds no annotations in {', '.join(_SUFFIXES[tool])} files")
    sets[0].problems += problems
    outputs.protect(each.path for each in sets)
    boxes = [each for each in sets if isinstance(each, FrameSet)]
    clips = [each for each in sets if isinstance(each, ClipSet)]
    if clips and (boxes or tool == "coco"):
        other = boxes[0].path if boxes else "`prepare coco`"
        raise InputError(f"{clips[0].path}: lists clips, and {other} is for boxes")
    if boxes:
        return prepare_boxes(
            boxes, options.media, outputs, val_share=val_share, val=val, naming=naming
        )
    if naming and any(naming):
        raise InputError(f"{clips[0].path}: lists clips; --triplets and --subject* are for boxes")
    return prepare_clips(
        merged(clips),
        outputs,
        videos=options.media,
        poses=poses,
        background=background,
        partial=partial,
        opposites=opposites,
        val_share=val_share,
        val=val,
    )
