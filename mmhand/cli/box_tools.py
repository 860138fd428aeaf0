"""``mmhand prepare yolo`` and ``cvat``, and the flags of every format with boxes."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhand.cli.check import add_tool_options
from mmhand.cli.common import add_command, share

if TYPE_CHECKING:
    from mmhand.annotations.box_naming import BoxNaming


def add_naming_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--triplets", type=Path, metavar="TABLE", help="has class, subject, verb and object"
    )
    people = parser.add_mutually_exclusive_group()
    people.add_argument(
        "--subject-pattern", metavar="REGEX", help="finds the person in a picture's name"
    )
    people.add_argument(
        "--subjects", type=Path, metavar="TABLE", help="has name and subject, for the same end"
    )


def box_naming(args: argparse.Namespace) -> "BoxNaming":
    from mmhand.annotations.box_naming import BoxNaming

    return BoxNaming(*(getattr(args, name, None) for name in BoxNaming._fields))


def _step(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("is 1 or more")
    return int(text)


def add_box_tools(formats: Any, finish: Callable[..., int]) -> list[argparse.ArgumentParser]:
    """`finish` tells what was prepared."""
    summary = "YOLO's text files, as Ultralytics and Roboflow lay them out"
    yolo = add_command(formats, "yolo", partial(_prepare, "yolo", finish), summary)
    yolo.add_argument("annotations", nargs="+", type=Path, help="a folder, or its data.yaml")
    summary = "CVAT's XML for video, with tracks, or for images"
    cvat = add_command(formats, "cvat", partial(_prepare, "cvat", finish), summary)
    cvat.add_argument("annotations", nargs="+", type=Path, help="files, or folders of them")
    cvat.add_argument(
        "--videos",
        "--images",
        dest="media",
        nargs="+",
        type=Path,
        default=[],
        help="videos, or folders to search (default: beside the annotations)",
    )
    cvat.add_argument(
        "--every", type=_step, metavar="N", help="take every Nth tracked frame, besides keyframes"
    )
    for parser in (yolo, cvat):
        parser.add_argument("--val", nargs="+", default=[], help="subjects or videos to hold out")
        parser.add_argument("--val-share", type=share, default=0.2, help="or this share (0.2)")
        add_tool_options(parser, "coco")
        add_naming_options(parser)
    return [yolo, cvat]


def _prepare(tool: str, finish: Callable[..., int], args: argparse.Namespace) -> int:
    from mmhand.annotations.prepare_tools import prepare_cvat, prepare_yolo
    from mmhand.outputs import Outputs

    options = {name: getattr(args, name) for name in ("empty_is_background", "val_share", "val")}
    with Outputs(args.out, overwrite=args.overwrite) as outputs:
        if tool == "yolo":
            prepared = prepare_yolo(args.annotations, outputs, box_naming(args), **options)
        else:
            prepared = prepare_cvat(
                args.annotations, args.media, outputs, box_naming(args), every=args.every, **options
            )
        return finish(args, prepared)
