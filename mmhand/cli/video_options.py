"""The arguments and the progress that ``mmhand motion`` and ``mmhand predict`` share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhand.cli.common import positive, printable, progress_bar, warn
from mmhand.cli.pose import add_estimator_options

if TYPE_CHECKING:
    from mmhand.apis.result_folders import Outcome
    from mmhand.results.folder import Result
    from mmhand.results.sources import Stills


def add_cycle_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cycle-start", metavar="LABEL", help="the step that starts a cycle (default: found)"
    )


def add_video_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT")
    parser.add_argument(
        "--out", type=Path, required=True, help="gets a folder for each, and a report"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="redo these inputs, and drop their corrections"
    )
    parser.add_argument(
        "--overlay",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="draw on a small copy, which the report plays in any browser and from any place",
    )
    parser.add_argument("--poses", nargs="+", type=Path, default=[], help="folders of pose files")
    parser.add_argument("--folder-fps", type=positive, help="read images as a video at this rate")
    parser.add_argument(
        "--joints",
        choices=["knuckles", "palm", "hand", "fingertips"],
        default="knuckles",
        help="to fit twists to",
    )
    parser.add_argument(
        "--min-twist", type=positive, default=60.0, help="least degrees of a stroke (60)"
    )
    add_cycle_option(parser)
    add_estimator_options(parser)


def answer_inputs(
    args: argparse.Namespace,
    stills: "Stills",
    describe: Callable[["Result"], str],
    models: tuple[Any, Any] = (None, None),
    **more_options: Any,
) -> int:
    """`models` is the detector and the recogniser. Returns the exit status."""
    from mmhand.apis.result_folders import answer_all
    from mmhand.apis.video_inputs import VideoOptions
    from mmhand.reports.page import REPORT_FILE
    from mmhand.results.sources import find_sources

    sources = find_sources(args.inputs, args.out, stills=stills, pose_folders=args.poses)
    options = VideoOptions(
        fps=args.fps,
        folder_fps=args.folder_fps or VideoOptions.folder_fps,
        pose_model=args.model,
        pose_folders=args.poses,
        jobs=args.jobs,
        mirrored=args.mirrored,
        joints=args.joints,
        min_twist_deg=args.min_twist,
        overlay=args.overlay,
        cycle_start=args.cycle_start,
        overwrite=args.overwrite,
        progress=progress_bar,
        **more_options,
    )
    outcomes: list[Outcome] = []

    def report(outcome: "Outcome") -> None:
        outcomes.append(outcome)
        for error in outcome.errors:
            warn(error, "error")
        if outcome.result:
            first, *rest = describe(outcome.result).split("\n")
            earlier = " (finished earlier)" * outcome.finished_earlier
            print(printable("\n".join([f"{outcome.source.path}: {first}{earlier}", *rest])))

    errors = answer_all(sources, args.out, options, *models, on_outcome=report)
    for error in errors:
        warn(error, "error")
    finished = sum(outcome.result is not None for outcome in outcomes)
    print(printable(f"Finished {finished} of {len(sources)}. Open {args.out / REPORT_FILE}"))
    return int(bool(errors) or any(outcome.errors for outcome in outcomes))
