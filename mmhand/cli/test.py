"""``mmhand test``."""

import argparse
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, printable
from mmhand.cli.run_options import add_run_options, console_for, parse_cfg_options, run_config


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "test", _test, "score a checkpoint, and write metrics.json", runs_models=True
    )
    add_run_options(parser)
    parser.add_argument("checkpoint")
    parser.add_argument(
        "--as-config",
        action="store_true",
        help="take the model and the test pipeline from the config, not from the checkpoint",
    )
    parser.add_argument(
        "--show-dir", type=Path, help="gets a picture of each sample with its prediction"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace changed results")


def _test(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmhand.apis.testing import evaluate
    from mmhand.cli.run_console import score_lines
    from mmhand.recipes.described import split_options
    from mmhand.recipes.flags import with_precision_flags
    from mmhand.recipes.running import work_dir_of
    from mmhand.recipes.walking import merge_options
    from mmhand.reports.page import REPORT_FILE

    on_the_model, others = split_options(parse_cfg_options(args.cfg_options))

    def change(cfg: Any) -> Any:
        merge_options(cfg, on_the_model)
        return with_precision_flags(cfg, amp=args.amp, plain=args.plain)

    cfg = run_config(args, others)
    with console_for(args):
        scores, sections = evaluate(
            cfg,
            args.checkpoint,
            change=change,
            as_config=args.as_config,
            show_dir=args.show_dir,
            overwrite=args.overwrite,
        )
    if is_main_process():
        print(*score_lines(scores), sep="\n")
    if sections:
        print(printable(f"Open {Path(work_dir_of(cfg), REPORT_FILE)}"))
