"""``mmhand summary``."""

import argparse
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, printable, warn
from mmhand.cli.video_options import add_cycle_option


def add_commands(commands: Any) -> None:
    summary = "count and time the actions and cycles in labels of your own"
    parser = add_command(commands, "summary", _summary, summary)
    parser.add_argument("labels", nargs="+", type=Path, help="clip lists, or folders of them")
    parser.add_argument("--out", type=Path, required=True, help="gets two tables and a report")
    parser.add_argument("--videos", nargs="+", type=Path, default=[], help="where to look for them")
    parser.add_argument("--poses", nargs="+", type=Path, default=[], help="folders of pose files")
    parser.add_argument("--overwrite", action="store_true", help="replace changed tables")
    add_cycle_option(parser)


def _summary(args: argparse.Namespace) -> None:
    from mmhand.apis.own_labels import summarise_labels
    from mmhand.reports.page import REPORT_FILE

    works, problems = summarise_labels(
        args.labels,
        args.out,
        videos=args.videos,
        poses=args.poses,
        cycle_start=args.cycle_start,
        overwrite=args.overwrite,
    )
    for line in problems.summary():
        warn(line)
    for work in works:
        clips, cycles = sum(a.segments for a in work.actions), [len(c.cycles) for c in work.cycles]
        print(printable(f"{work.recording}: {clips} clips, {max(cycles, default=0)} cycles"))
    print(printable(f"Open {args.out / REPORT_FILE}"))
