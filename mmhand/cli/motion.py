"""``mmhand motion``."""

import argparse
from typing import Any

from mmhand.cli.common import add_command
from mmhand.cli.video_options import add_video_options, answer_inputs

_BOUTS_SHOWN = 20


def add_commands(commands: Any) -> None:
    summary = "measure each hand's turns in videos or pose files, with no trained model"
    add_video_options(add_command(commands, "motion", _motion, summary))


def _describe(result: Any) -> str:
    summary = result.summary()
    bouts, motion = summary["segments"], summary["motion"]
    line = "{start_s:8.2f} to {end_s:.2f} s  {hand} hand: {label}"
    count = f"{len(bouts)} bout{'s' * (len(bouts) != 1)}"
    # Where a hand may have turned unseen, "0 bouts" would pass for an answer.
    head = "; ".join([count] * bool(bouts or motion.get("judged", True)) + motion.get("notes", []))
    return "\n".join([head, *(line.format(**bout) for bout in bouts[:_BOUTS_SHOWN])])


def _motion(args: argparse.Namespace) -> int:
    return answer_inputs(args, "frames", _describe)
