"""The arguments that ``mmhand train``, ``test`` and ``table`` share."""

import argparse
import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from mmhand.errors import InputError


def add_runner_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override settings, as in train_cfg.max_epochs=2",
    )
    parser.add_argument("--verbose", action="store_true", help="print MMEngine's whole log")


def console_for(args: argparse.Namespace) -> AbstractContextManager[None]:
    from mmhand.cli.run_console import brief_console

    return nullcontext() if args.verbose else brief_console()


def parse_cfg_options(options: list[str]) -> dict[str, Any]:
    from mmengine import DictAction

    if bad := [option for option in options if "=" not in option]:
        raise InputError(f"--cfg-options takes KEY=VALUE, not {bad[0]!r}")
    parsed = argparse.Namespace()
    DictAction([], "options")(None, parsed, options)
    return parsed.options


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or one of ours by name, such as mghad_tiny")
    parser.add_argument("--data", help="a prepared folder; the classes come from it")
    parser.add_argument("--work-dir", help="for logs and results (default: work_dirs/CONFIG)")
    add_runner_options(parser)
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)
    precision = parser.add_mutually_exclusive_group()
    precision.add_argument(
        "--amp",
        action="store_true",
        help="fp16 on a GPU without bf16, or for a stock config; ours use bf16 by themselves",
    )
    precision.add_argument(
        "--plain", action="store_true", help="eager fp32 with no fast path, for debugging"
    )


def run_config(args: argparse.Namespace, options: dict[str, Any]) -> Any:
    from mmhand.apis import load_config
    from mmhand.recipes.data import with_options

    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = with_options(load_config(args.config), {**options, "launcher": args.launcher}, args.data)
    cfg.work_dir = args.work_dir or cfg.get("work_dir")
    return cfg
