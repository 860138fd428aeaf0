"""``mmhand demo``."""

import argparse
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command


def add_commands(commands: Any) -> None:
    summary = "train and test three models on synthetic data, with no download"
    parser = add_command(commands, "demo", _demo, summary, runs_models=True)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/demo"), help="work_dirs/demo")


def _demo(args: argparse.Namespace) -> None:
    from mmhand.experiments.synthetic_demo import NOTICE, run_demo

    scores = run_demo(args.out, lambda line: print(line, flush=True))
    detection, recognition = scores["detection"], scores["recognition"]
    print(
        "\nOn frames and people that training did not see:\n"
        f"    MG-HAD     mixed AP50 {detection['fha/mixed_mAP_50']:.2f}, "
        f"mixed mAP {detection['fha/mixed_mAP']:.2f}\n"
        f"    HTT + BMP  top-1 {recognition['acc/top1']:.0%}, "
        f"on opposite pairs {recognition['acc/opposite_top1']:.0%}\n"
        f"    Timeline   segment F1@50 {scores['timeline']['timeline/f1_50']:.2f}, "
        f"against {recognition['timeline/f1_50']:.2f} for HTT + BMP slid along\n"
        f"{NOTICE}\n\nOpen {args.out / 'report.html'}"
    )
