"""``mmhand train``."""

import argparse
import os
from typing import Any

from mmhand.cli.common import add_command, printable
from mmhand.cli.run_options import add_run_options, console_for, parse_cfg_options, run_config


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", _train, "train a model", runs_models=True)
    add_run_options(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from this checkpoint, or from the work folder's last, with other settings too",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="delete the work folder's run, and start afresh"
    )
    parser.add_argument("--no-pretrained", action="store_true", help="download no weights")
    parser.add_argument("--no-validate", action="store_true", help="do not score while training")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate by the batch")
    parser.add_argument("--seed", type=int, help="make the run repeatable")


def _train(args: argparse.Namespace) -> None:
    from mmhand.apis.training import run_checkpoints, train
    from mmhand.recipes.flags import scale_learning_rate, skip_validation, with_precision_flags
    from mmhand.recipes.pretrained import train_from_scratch

    cfg = run_config(args, parse_cfg_options(args.cfg_options))
    cfg = with_precision_flags(cfg, amp=args.amp, plain=args.plain)
    if args.no_pretrained:
        train_from_scratch(cfg)
    if args.no_validate:
        skip_validation(cfg)
    if args.auto_scale_lr:
        scale_learning_rate(cfg)
    if args.seed is not None:
        cfg.merge_from_dict({"randomness.seed": args.seed})
    resume = args.resume == "auto" or args.resume or False
    with console_for(args):
        runner = train(cfg, resume=resume, overwrite=args.overwrite)
    if runner.rank == 0:
        saved = [f"The checkpoint is {path}" for path in run_checkpoints(cfg)[-1:]]
        print(printable("\n".join([*saved, f"The log is in {os.path.relpath(runner.log_dir)}"])))
