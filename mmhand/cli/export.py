"""``mmhand export``."""

import argparse
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, printable


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "export", _export, "write a model as ONNX, and check it", runs_models=True
    )
    parser.add_argument("checkpoint")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--config", help="take the model and the test pipeline from this config")
    parser.add_argument(
        "--size",
        type=int,
        nargs=2,
        metavar=("WIDTH", "HEIGHT"),
        help="of a detector's input (default: any size)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a changed export")


def _export(args: argparse.Namespace) -> None:
    from mmhand.apis.onnx_export import export_onnx

    size, difference = export_onnx(
        args.checkpoint, args.out, config=args.config, size=args.size, overwrite=args.overwrite
    )
    frames = ", for frames of {}x{}".format(*size) if size else ""
    agreement = f"In ONNX Runtime it is within {difference:.1e} of PyTorch."
    print(printable(f"Wrote {args.out}{frames}. {agreement}"))
