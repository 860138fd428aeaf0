"""``mmhand predict``."""

import argparse
from typing import Any

from mmhand.cli.common import add_command
from mmhand.cli.video_options import add_video_options, answer_inputs


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "predict", _predict, "run trained models on images or videos", runs_models=True
    )
    add_video_options(parser)
    parser.add_argument(
        "--checkpoint",
        action="append",
        required=True,
        help="a detector's, a recogniser's, or both; or their exported .onnx files",
    )
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        help="take the model and the test pipeline from this config, not from the checkpoint",
    )
    parser.add_argument("--region-score", type=float, default=0.3, help="least score kept (0.3)")
    parser.add_argument("--action-score", type=float, default=0.5, help="least score kept (0.5)")
    parser.add_argument("--cvat", action="store_true", help="write the regions for CVAT too")
    parser.add_argument("--device", help="default: cuda if there is one")
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    parser.add_argument(
        "--batch-size", type=lambda text: max(int(text), 1), help="default: by the frames' size"
    )


def _predict(args: argparse.Namespace) -> int:
    from mmhand.acceleration.memory import keep_freed_memory
    from mmhand.apis.inferencer import load_inferencers

    keep_freed_memory()  # this process is ours, unlike an inferencer's
    models = load_inferencers(args.checkpoint, args.config, args.device, args.precision)
    return answer_inputs(
        args,
        "frames" if args.folder_fps or not models[0] else "images",
        lambda result: f"answers in {result.folder}",
        models,
        region_score=args.region_score,
        action_score=args.action_score,
        cvat=args.cvat,
        batch_size=args.batch_size,
    )
