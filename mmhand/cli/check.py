"""``mmhand check``."""

import argparse
import json
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, positive, printable

_CLASSES_SHOWN = 15
_BAR_WIDTH = 30
_RARE_BELOW = 10


def add_tool_options(parser: argparse.ArgumentParser, *tools: str) -> None:
    if "elan" in tools:
        parser.add_argument("--tier", action="append", default=[], help="an ELAN tier of actions")
    if "label-studio" in tools:
        parser.add_argument(
            "--frame-rate", type=positive, help="the frameRate of Label Studio's <Video> tag"
        )
    if "coco" in tools:
        parser.add_argument(
            "--empty-is-background",
            action="store_true",
            help="a frame with no box was looked at, and shows nothing to box",
        )


def add_commands(commands: Any) -> None:
    summary = "count what an annotation file or folder holds, and list its problems"
    parser = add_command(commands, "check", _check, summary)
    parser.add_argument("path", type=Path)
    parser.add_argument("--images", "--videos", type=Path, dest="media", help="check these too")
    parser.add_argument("--poses", nargs="+", type=Path, default=[], help="folders of pose files")
    add_tool_options(parser, "elan", "label-studio", "coco")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _balance_lines(title: str, counts: dict[str, int]) -> list[str]:
    shown = list(counts.items())[:_CLASSES_SHOWN]
    lines = [f"\n{title}"]
    for name, count in shown:
        bar = "#" * max(round(_BAR_WIDTH * count / shown[0][1]), 1)
        lines.append(f"{count:9,}  {bar:{_BAR_WIDTH}}  {name}")
    if rest := list(counts.values())[_CLASSES_SHOWN:]:
        rare = sum(count < _RARE_BELOW for count in rest)
        lines.append(
            f"{sum(rest):9,}  in {len(rest)} more, {rare} of them with under {_RARE_BELOW}"
        )
    return lines if shown else []


def _lines(report: dict[str, Any]) -> list[str]:
    lines = [f"{problem.severity}: {problem}" for problem in report["problems"]]
    lines += _balance_lines("Boxes by class", report.get("boxes_by_class", {}))
    lines += _balance_lines("Clips by class", report.get("clips_by_class", {}))
    lines.append("")
    if report.get("frames"):
        text = "{frames:,} frames, {regions:,} labelled regions, {boxed_regions:,} boxed, "
        text += "in {triplets:,} triplets"
        lines.append(text.format(**report))
    elif "frames" in report:
        lines.append("no frames, {declared_classes:,} classes".format(**report))
    if "clips" in report:
        lines.append(
            "{clips:,} clips in {classes:,} classes, from {videos:,} videos".format(**report)
        )
        pairs = "; ".join(" / ".join(pair) for pair in report["opposites"])
        lines.append(f"opposite pairs: {pairs or 'none'}")
    for name, shares in report.get("hands_seen", {}).items():
        lines.append(
            "{}: left hand in {left:.0%} of frames, right in {right:.0%}".format(name, **shares)
        )
    errors = sum(problem.severity == "error" for problem in report["problems"])
    has_media = report.get("frames") or report.get("clips")
    unchecked = "; no images or videos were found to check, and `prepare` needs them" * bool(
        has_media and not report["media_checked"]
    )
    return [*lines, f"{errors:,} errors, {len(report['problems']) - errors:,} warnings{unchecked}"]


def _check(args: argparse.Namespace) -> int:
    from mmhand.annotations.formats import ReadOptions
    from mmhand.annotations.survey import survey

    media = [args.media] if args.media else []
    options = ReadOptions(args.tier, media, args.frame_rate, args.empty_is_background)
    report = survey(args.path, options, args.poses)
    if args.json:
        problems = [problem._asdict() for problem in report["problems"]]
        print(json.dumps({**report, "problems": problems}, indent=2))
    else:
        print(printable("\n".join(_lines(report)).strip("\n")))
    return int(any(problem.severity == "error" for problem in report["problems"]))
