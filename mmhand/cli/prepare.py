"""``mmhand prepare``."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhand.cli.check import add_tool_options
from mmhand.cli.common import add_command, printable, progress_bar, share, warn
from mmhand.cli.pose import add_estimator_options, run_pose_jobs
from mmhand.errors import InputError

if TYPE_CHECKING:
    from mmhand.annotations.records import Clip, Problems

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
_WRITTEN = [f"{split}.{kind}" for split in ("train", "val") for kind in ("csv", "json")]


def _add_pose_options(parser: argparse.ArgumentParser) -> None:
    add_estimator_options(parser)
    parser.add_argument("--no-poses", action="store_true", help="do not estimate missing poses")


def _add_tool(formats: Any, name: str) -> argparse.ArgumentParser:
    parser = add_command(formats, name, _prepare_own, _TOOLS[name])
    parser.set_defaults(tier=[], frame_rate=None, tool=name)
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
    parser.add_argument("--val-share", type=share, default=0.2, help="or about this share (0.2)")
    add_tool_options(parser, name)
    if name != "coco":
        parser.add_argument(
            "--opposite", nargs=2, action="append", default=[], metavar="LABEL", help="a pair"
        )
        parser.add_argument(
            "--background",
            action=argparse.BooleanOptionalAction,
            default=name != "clips",
            help="make a class of the stretches between the clips",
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
    for name, summary in _SYNTHETIC.items():
        parser = add_command(formats, name, _prepare_synthetic, summary)
        parser.set_defaults(synthetic=name)
        parser.add_argument(
            "--seed", type=int, default=0, help="0 is the frozen test; tune on others"
        )
        parsers.append(parser)
    for parser in parsers:
        parser.add_argument("--out", type=Path, required=True, help="the folder to give to --data")
        parser.add_argument("--overwrite", action="store_true", help="replace earlier splits")


def _refuse_to_overwrite(args: argparse.Namespace) -> None:
    """People correct these files by hand."""
    for path in (args.out / name for name in _WRITTEN):
        if path.exists() and not args.overwrite:
            raise InputError(f"{path}: exists; --overwrite replaces it")


def _report(
    out: Path, problems: "Problems", splits: Mapping[str, Sequence[Any]], unit: str
) -> None:
    for line in problems.summary(shown=10):
        warn(line)
    sizes = ", ".join(f"{len(members):,} {name}" for name, members in splits.items())
    print(printable(f"Prepared {out}" + f": {sizes} {unit}" * bool(splits)))


def _estimate_missing_poses(
    splits: Mapping[str, Sequence["Clip"]], args: argparse.Namespace
) -> int:
    from mmhand.media.pose_jobs import PoseJob
    from mmhand.outputs import Outputs

    clips = (clip for members in splits.values() for clip in members)
    jobs = dict.fromkeys(PoseJob(clip.video, clip.poses, clip.folder_fps) for clip in clips)
    missing = [job for job in jobs if not job.poses.exists()]
    if args.no_poses and missing:
        warn(f"{len(missing)} videos have no poses yet, such as {missing[0].poses}")
    with Outputs(args.out) as outputs:
        return 0 if args.no_poses else run_pose_jobs(missing, args, outputs)


def _prepare_fha(args: argparse.Namespace) -> None:
    from mmhand.annotations.prepare_fha import prepare_fha_kitchens

    splits = {name: path for name in ("train", "val") if (path := getattr(args, name))}
    if not splits:
        raise InputError("give --train, --val or both")
    _refuse_to_overwrite(args)
    problems = prepare_fha_kitchens(
        splits,
        args.videos,
        args.out,
        vocabulary=args.vocabulary,
        skip_missing=args.skip_missing,
        progress=lambda total: progress_bar("Frames", total),
    )
    _report(args.out, problems, {}, "frames")


def _prepare_synthetic(args: argparse.Namespace) -> None:
    from mmhand.synthetic.long_tail import render_long_tail
    from mmhand.synthetic.tool_use import render_tool_use

    if args.seed < 0:
        raise InputError(f"--seed is 0 or more, not {args.seed}")
    _refuse_to_overwrite(args)
    if args.synthetic == "synthetic-kitchens":
        render_long_tail(args.out, args.seed)
    else:
        render_tool_use(args.out, args.seed, progress=lambda total: progress_bar("Videos", total))
    print(printable(f"Prepared {args.out}, which is all synthetic"))


def _prepare_layout(args: argparse.Namespace) -> int:
    from mmhand.annotations.prepare_clips import prepare_layout

    _refuse_to_overwrite(args)
    splits, problems = prepare_layout(args.layout, args.root, args.out, args.poses)
    _report(args.out, problems, splits, "clips")
    return _estimate_missing_poses(splits, args)


def _prepare_own(args: argparse.Namespace) -> int:
    from mmhand.annotations.formats import read_annotations
    from mmhand.annotations.prepare_boxes import default_image_folder, prepare_boxes
    from mmhand.annotations.prepare_clips import merged, prepare_clips
    from mmhand.annotations.records import ClipSet, FrameSet

    _refuse_to_overwrite(args)
    pattern = {"elan": "*.[eE][aA][fF]", "clips": "*.[cC][sS][vV]"}.get(args.tool, "*.json")
    files = [f for p in args.annotations for f in (sorted(p.rglob(pattern)) if p.is_dir() else [p])]
    files = [file for file in files if file.name != "opposites.csv" and file.name[0] != "."]
    sets = [read_annotations(file, tiers=args.tier, frame_rate=args.frame_rate) for file in files]
    boxes = [each for each in sets if isinstance(each, FrameSet)]
    clips = [each for each in sets if isinstance(each, ClipSet)]
    if not sets or (boxes and clips) or (clips and args.tool == "coco"):
        raise InputError(f"{args.annotations[0]}: is not {_TOOLS[args.tool]}, all of one kind")
    if boxes:
        folders = args.media * (len(files) if len(args.media) == 1 else 1)
        folders = folders or list(map(default_image_folder, files))
        frames, problems = prepare_boxes(
            boxes, folders, args.out, val_share=args.val_share, val=args.val
        )
        _report(args.out, problems, frames, "frames")
        return 0
    annotations = merged(clips)
    splits = prepare_clips(
        annotations,
        args.out,
        videos=args.media or sorted({file.parent for file in files}),
        poses=args.poses,
        background=args.background,
        opposites=[(first, second) for first, second in args.opposite],
        val_share=args.val_share,
        val=args.val,
    )
    _report(args.out, annotations.problems, splits, "clips")
    return _estimate_missing_poses(splits, args)
