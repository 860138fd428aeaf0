"""``mmhand train`` and ``mmhand test``."""

import argparse
import os
from typing import Any

from mmhand.cli.common import add_command
from mmhand.errors import InputError


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override settings, as in train_cfg.max_epochs=2",
    )


def parse_cfg_options(options: list[str]) -> dict[str, Any]:
    from mmengine import DictAction

    if bad := [option for option in options if "=" not in option]:
        raise InputError(f"--cfg-options takes KEY=VALUE, not {bad[0]!r}")
    parsed = argparse.Namespace()
    DictAction([], "options")(None, parsed, options)
    return parsed.options


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", help="a prepared folder; the classes come from it")
    parser.add_argument("--work-dir", help="for logs and results (default: work_dirs/CONFIG)")
    add_cfg_options(parser)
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


def add_commands(commands: Any) -> None:
    config_help = "a config file, or one of ours by name, such as mghad_tiny"
    parser = add_command(commands, "train", _train, "train a model")
    parser.add_argument("config", help=config_help)
    _add_shared_options(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from this checkpoint, or from the work folder's last",
    )
    parser.add_argument("--no-pretrained", action="store_true", help="download no weights")
    parser.add_argument("--no-validate", action="store_true", help="do not score while training")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate by the batch")
    parser.add_argument("--seed", type=int, help="make the run repeatable")

    parser = add_command(commands, "test", _test, "score a checkpoint, and write metrics.json")
    parser.add_argument("config", help=config_help)
    parser.add_argument("checkpoint")
    _add_shared_options(parser)


def _config(args: argparse.Namespace) -> Any:
    from mmhand.apis import load_config
    from mmhand.recipes.precision_flags import with_amp, with_plain_path

    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = load_config(args.config)
    cfg.merge_from_dict(parse_cfg_options(args.cfg_options))
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir")
    return with_amp(cfg) if args.amp else with_plain_path(cfg) if args.plain else cfg


def _train(args: argparse.Namespace) -> None:
    from mmhand.apis import train
    from mmhand.recipes.pretrained import train_from_scratch

    cfg = _config(args)
    if args.no_pretrained:
        train_from_scratch(cfg)
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    if args.auto_scale_lr:
        if "base_batch_size" not in (cfg.get("auto_scale_lr") or {}):
            raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config")
        cfg.auto_scale_lr.enable = True
    if args.seed is not None:
        cfg.merge_from_dict({"randomness.seed": args.seed})
    train(cfg, data=args.data, resume=args.resume == "auto" or args.resume or False)


def _test(args: argparse.Namespace) -> None:
    from mmhand.apis import test

    test(_config(args), args.checkpoint, data=args.data)
