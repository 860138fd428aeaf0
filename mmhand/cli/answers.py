"""``mmhand motion``, ``mmhand predict`` and ``mmhand export``."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, positive, printable, progress_bar, warn
from mmhand.cli.pose import add_estimator_options
from mmhand.errors import InputError


def _add_shared_options(parser: argparse.ArgumentParser, overlay: bool) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT")
    parser.add_argument(
        "--out", type=Path, required=True, help="gets a folder for each, and a report"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    parser.add_argument(
        "--overlay", action=argparse.BooleanOptionalAction, default=overlay, help="draw on a copy"
    )
    parser.add_argument("--poses", nargs="+", type=Path, default=[], help="folders of pose files")
    parser.add_argument("--folder-fps", type=positive, help="read images as a video at this rate")
    parser.add_argument(
        "--joints", choices=["palm", "hand", "fingertips"], default="palm", help="to fit twists to"
    )
    parser.add_argument(
        "--min-twist", type=positive, default=60.0, help="least degrees of a stroke (60)"
    )
    add_estimator_options(parser)


def add_commands(commands: Any) -> None:
    summary = "measure each hand's turns in videos or pose files, with no trained model"
    _add_shared_options(add_command(commands, "motion", _motion, summary), overlay=False)

    parser = add_command(commands, "predict", _predict, "run trained models on images or videos")
    _add_shared_options(parser, overlay=True)
    parser.add_argument(
        "--checkpoint", action="append", required=True, help="a detector's, a recogniser's, or both"
    )
    parser.add_argument("--region-score", type=float, default=0.3, help="least score kept (0.3)")
    parser.add_argument("--action-score", type=float, default=0.5, help="least score kept (0.5)")
    parser.add_argument("--device", help="default: cuda if there is one")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    parser.add_argument("--batch-size", type=lambda text: max(int(text), 1), default=1)

    parser = add_command(commands, "export", _export, "write a model as ONNX, and check it")
    parser.add_argument("checkpoint")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="of a detector's input"
    )
    parser.add_argument("--overwrite", action="store_true")


def _options(args: argparse.Namespace, **more: Any) -> Any:
    from mmhand.apis.videos import VideoOptions

    return VideoOptions(
        fps=args.fps,
        folder_fps=args.folder_fps or VideoOptions.folder_fps,
        pose_model=args.model,
        jobs=args.jobs,
        joints=args.joints,
        min_twist_deg=args.min_twist,
        overlay=args.overlay,
        overwrite=args.overwrite,
        progress=progress_bar,
        **more,
    )


def _for_each(
    sources: Sequence[Any], out: Path, work: Callable[[Any], Sequence[InputError]]
) -> int:
    """A bad input is reported and the rest are finished. Returns the exit status."""
    from mmhand.reports.page import write_results_page

    failures, finished = 0, 0
    for source in sources:
        try:
            errors = work(source)
            finished += 1
        except InputError as error:
            errors = [error]
        for failure in errors:
            warn(failure, "error")
        failures += len(errors)
    if finished:
        print(printable(f"Finished {finished} of {len(sources)}. Open {write_results_page(out)}"))
    return int(failures > 0)


def _motion(args: argparse.Namespace) -> int:
    from mmhand.apis.videos import BOUTS_FILE, analyse_video, write_bouts
    from mmhand.results.segments import bout_segment
    from mmhand.results.sources import find_sources

    if (args.out / BOUTS_FILE).exists() and not args.overwrite:
        raise InputError(
            f"{args.out / BOUTS_FILE}: exists, and may hold corrections; --overwrite replaces it"
        )
    sources = find_sources(args.inputs, args.out, stills="frames", pose_folders=args.poses)
    found = []

    def work(source: Any) -> list[InputError]:
        bouts = analyse_video(source, args.out, _options(args))
        found.append((source, bouts))
        lines = [
            f"{b.start_s:8.2f} to {b.end_s:.2f} s  {b.hand} hand: {bout_segment(b).label}"
            for b in bouts
        ]
        print(
            printable(
                "\n".join(
                    [f"{source.path}: {len(bouts)} bout{'s' * (len(bouts) != 1)}", *lines[:20]]
                )
            )
        )
        return []

    try:
        return _for_each(sources, args.out, work)
    finally:
        if found:
            write_bouts(args.out, found)


def _predict(args: argparse.Namespace) -> int:
    from mmhand import apis
    from mmhand.apis.loading import SCOPES, load_model
    from mmhand.apis.videos import analyse_images, analyse_video
    from mmhand.results.sources import find_sources

    models: dict[str, Any] = {}
    for path in args.checkpoint:
        loaded = load_model(path, device=args.device, precision=args.precision)
        if models.setdefault(loaded.scope, loaded) is not loaded:
            raise InputError(
                f"{path}: is a second {SCOPES[loaded.scope]}; give one of each at most"
            )
    detector = apis.DetectionInferencer(weights=models["mmdet"]) if "mmdet" in models else None
    recognizer = (
        apis.RecognitionInferencer(weights=models["mmaction"]) if "mmaction" in models else None
    )
    as_frames = bool(args.folder_fps or not detector)
    sources = find_sources(
        args.inputs, args.out, stills="frames" if as_frames else "images", pose_folders=args.poses
    )
    options = _options(
        args,
        region_score=args.region_score,
        action_score=args.action_score,
        batch_size=args.batch_size,
    )

    def work(source: Any) -> list[InputError]:
        if source.images and detector:
            return analyse_images(source, args.out, options, detector)
        analyse_video(source, args.out, options, detector, recognizer)
        return []

    return _for_each(sources, args.out, work)


def _export(args: argparse.Namespace) -> None:
    from mmhand.apis.onnx_export import export_onnx

    if args.out.exists() and not args.overwrite:
        raise InputError(f"{args.out}: exists; --overwrite replaces it")
    difference = export_onnx(args.checkpoint, args.out, size=args.size)
    print(printable(f"Wrote {args.out}. In ONNX Runtime it is within {difference:.1e} of PyTorch."))
