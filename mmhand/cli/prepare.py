"""``mmhand prepare``."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhand.cli.box_tools import add_box_tools, add_naming_options, box_naming
from mmhand.cli.check import add_tool_options
from mmhand.cli.common import add_command, printable, progress_bar, share, warn
from mmhand.cli.pose import add_estimator_options, require_mirrored, run_pose_jobs
from mmhand.errors import InputError

if TYPE_CHECKING:
    from mmhand.annotations.prepared_folder import Prepared
    from mmhand.outputs import Outputs

_TOOLS = {
    "clips": "your own tables of video, start, end and label",
    "elan": "ELAN's .eaf files",
    "label-studio": "Label Studio's JSON export of time ranges or boxes",
    "coco": "COCO JSON, as CVAT and Label Studio export it",
}
_SYNTHETIC = {
    "synthetic-kitchens": "render kitchens whose triplets have a long tail",
    "synthetic-tools": "render ratcheted and smooth turns of tools",
}


def _add_pose_options(parser: argparse.ArgumentParser) -> None:
    add_estimator_options(parser)
    parser.add_argument("--no-poses", action="store_true", help="do not estimate missing poses")


def _add_tool(formats: Any, name: str) -> argparse.ArgumentParser:
    parser = add_command(formats, name, _prepare_own, _TOOLS[name])
    parser.set_defaults(tier=[], frame_rate=None, empty_is_background=False, tool=name)
    parser.set_defaults(poses=[], opposite=[], background=None, partial=False)
    parser.add_argument("annotations", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument(
        "--images" if name == "coco" else "--videos",
        *["--images"] * (name == "label-studio"),
        dest="media",
        nargs="+",
        type=Path,
        default=[],
        help="where to look for them (default: beside the annotations)",
    )
    parser.add_argument("--val", nargs="+", default=[], help="the subjects or videos to hold out")
    parser.add_argument(
        "--val-share",
        type=share,
        default=0.2,
        help="or about this share (0.2); 0 holds out nothing",
    )
    add_tool_options(parser, name)
    if name in ("coco", "label-studio"):
        add_naming_options(parser)
    if name != "coco":
        parser.add_argument(
            "--opposite", nargs=2, action="append", default=[], metavar="LABEL", help="a pair"
        )
        between = parser.add_mutually_exclusive_group()
        between.add_argument(
            "--partial", action="store_true", help="what is unlabelled may hold actions; ignore it"
        )
        between.add_argument(
            "--background",
            action=argparse.BooleanOptionalAction,
            default=None,
            help="make a class of the stretches between the clips; --no-background is --partial",
        )
        parser.add_argument(
            "--poses", nargs="+", type=Path, default=[], help="folders of pose files"
        )
        _add_pose_options(parser)
    return parser


def add_commands(commands: Any) -> None:
    summary = "turn annotations and videos into a folder to train on"
    formats = commands.add_parser("prepare", help=summary, description=summary).add_subparsers(
        title="formats", metavar="FORMAT", required=True
    )
    parsers = [_add_tool(formats, name) for name in _TOOLS]
    parsers += add_box_tools(formats, _finish)

    parser = add_command(formats, "fha-kitchens", _prepare_fha, "FHA-Kitchens' CSV files")
    parser.add_argument("--train", type=Path, help="the training annotations")
    parser.add_argument("--val", type=Path, help="the validation annotations")
    parser.add_argument(
        "--videos", type=Path, required=True, help="has NAME.mp4, or NAME/ of frames"
    )
    parser.add_argument("--vocabulary", type=Path, help="action_triplet.csv, for all 878 triplets")
    parser.add_argument("--skip-missing", action="store_true", help="leave out absent videos")
    parsers.append(parser)

    for name in ("ego-bi", "fpha", "h2o"):
        parser = add_command(formats, name, _prepare_layout, f"{name} in its owners' layout")
        parser.set_defaults(layout=name, poses="estimated")
        parser.add_argument("root", type=Path, help="the data set's folder")
        if name != "ego-bi":
            parser.add_argument("--poses", choices=["estimated", "measured"], default="estimated")
        _add_pose_options(parser)
        parsers.append(parser)
    parser = add_command(formats, "shrec17", _prepare_shrec17, "SHREC'17 in its owners' layout")
    parser.add_argument("root", type=Path, help="the data set's folder")
    parser.add_argument(
        "--classes", type=int, choices=[14, 28], default=14, help="28 tells one finger from five"
    )
    parsers.append(parser)
    for name, summary in _SYNTHETIC.items():
        parser = add_command(formats, name, _prepare_synthetic, summary)
        parser.set_defaults(synthetic=name)
        parser.add_argument(
            "--seed", type=int, default=0, help="0 is the frozen test; tune on others"
        )
        parsers.append(parser)
    for parser in parsers:
        parser.add_argument("--out", type=Path, required=True, help="the folder to give to --data")
        parser.add_argument(
            "--overwrite", action="store_true", help="replace mmhand's files that were edited"
        )


def _finish(
    args: argparse.Namespace, prepared: "Prepared", outputs: "Outputs | None" = None
) -> int:
    """Tell what was done, and estimate the poses that are missing."""
    for line in prepared.problems.summary(shown=10):
        warn(line)
    if outputs and getattr(args, "mirrored", False):
        require_mirrored(prepared.found_poses)
    sizes = ", ".join(f"{size:,} {name}" for name, size in prepared.sizes.items())
    details = [f"{sizes} {prepared.unit}" * bool(sizes), prepared.split_by]
    print(printable(f"Prepared {args.out}: {', '.join(filter(None, details))}"))
    if not (outputs and (jobs := prepared.pose_jobs)):
        return 0
    if args.no_poses:
        warn(f"{len(jobs)} videos have no poses yet, such as {jobs[0].poses}")
        return 0
    outputs.protect([args.model])
    return run_pose_jobs(jobs, args, outputs)


def _prepare_fha(args: argparse.Namespace) -> int:
    from mmhand.annotations.prepare_fha import prepare_fha_kitchens
    from mmhand.annotations.prepared_folder import Prepared

    splits = {name: path for name in ("train", "val") if (path := getattr(args, name))}
    if not splits:
        raise InputError("give --train, --val or both")
    problems = prepare_fha_kitchens(
        splits,
        args.videos,
        args.out,
        vocabulary=args.vocabulary,
        skip_missing=args.skip_missing,
        overwrite=args.overwrite,
        progress=lambda total: progress_bar("Frames", total),
    )
    return _finish(args, Prepared(problems, split_by="split as the given files are"))


def _prepare_synthetic(args: argparse.Namespace) -> None:
    from mmhand.annotations.prepared_folder import BOX_FILES, CLIP_FILES, render_into
    from mmhand.synthetic.long_tail import render_long_tail
    from mmhand.synthetic.tool_use import render_tool_use

    if args.seed < 0:
        raise InputError(f"--seed is 0 or more, not {args.seed}")
    with_bar = partial(render_tool_use, progress=partial(progress_bar, "Videos"))
    render, files = {
        "synthetic-kitchens": (partial(render_long_tail), BOX_FILES),
        "synthetic-tools": (with_bar, CLIP_FILES),
    }[args.synthetic]
    for problem in render_into(args.out, partial(render, seed=args.seed), files, args.overwrite):
        warn(problem)
    print(printable(f"Prepared {args.out}, which is all synthetic"))


def _prepare_layout(args: argparse.Namespace) -> int:
    from mmhand.annotations.prepare_layout import prepare_layout
    from mmhand.outputs import Outputs

    with Outputs(args.out, overwrite=args.overwrite) as outputs:
        return _finish(args, prepare_layout(args.layout, args.root, outputs, args.poses), outputs)


def _prepare_shrec17(args: argparse.Namespace) -> int:
    from mmhand.annotations.prepare_shrec17 import prepare_shrec17
    from mmhand.outputs import Outputs

    with Outputs(args.out, overwrite=args.overwrite) as outputs:
        progress = partial(progress_bar, "Sequences")
        return _finish(args, prepare_shrec17(args.root, outputs, args.classes, progress))


def _prepare_own(args: argparse.Namespace) -> int:
    from mmhand.annotations.formats import ReadOptions
    from mmhand.annotations.prepare_exports import prepare_exports
    from mmhand.outputs import Outputs

    with Outputs(args.out, overwrite=args.overwrite) as outputs:
        prepared = prepare_exports(
            args.tool,
            args.annotations,
            outputs,
            ReadOptions(args.tier, args.media, args.frame_rate, args.empty_is_background),
            poses=args.poses,
            background=args.tool != "clips" if args.background is None else args.background,
            partial=args.partial or args.background is False,
            opposites=[(first, second) for first, second in args.opposite],
            val_share=args.val_share,
            val=args.val,
            naming=box_naming(args),
        )
        return _finish(args, prepared, outputs)
