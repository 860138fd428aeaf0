"""``mmhand table``."""

import argparse
import contextlib
import sys
from pathlib import Path
from typing import Any

from mmhand.cli.common import add_command, warn
from mmhand.cli.run_options import add_runner_options, console_for, parse_cfg_options
from mmhand.errors import InputError


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "table",
        _table,
        "run a table of one of the papers, or list them",
        runs_models=True,
    )
    parser.add_argument("name", nargs="?", help="such as fha-5 or egobi-3")
    parser.add_argument("--data", type=Path, help="a prepared folder")
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/tables"), help="work_dirs/tables"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--rows", nargs="+", default=[], help="only rows with one of these in the name"
    )
    parser.add_argument("--file", type=Path, help="a file of your own tables")
    parser.add_argument("--no-pretrained", action="store_true", help="download no weights")
    add_runner_options(parser)


def _print(markdown: str) -> None:
    """Drawn on a terminal, and as it is into a file or a pipe."""
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(markdown)) if sys.stdout.isatty() else print(markdown, end="")


def _table(args: argparse.Namespace) -> int:
    from mmhand.experiments.paper_tables import load_tables, run_table
    from mmhand.experiments.table_markdown import format_table
    from mmhand.outputs import Outputs
    from mmhand.recipes.pretrained import train_from_scratch
    from mmhand.recipes.walking import merge_options

    tables = load_tables(args.file)
    if args.name is None:
        print("\n".join(f"{name:14} {table['title']}" for name, table in tables.items()))
        return 0
    if args.name not in tables or args.data is None:
        raise InputError(f"give --data, and one of the tables {', '.join(tables)}")
    options, results = parse_cfg_options(args.cfg_options), []

    def adjust(cfg: Any) -> None:
        merge_options(cfg, options)
        if args.no_pretrained:
            train_from_scratch(cfg)

    # The runners' logs go to standard error, so that standard output is the table alone.
    with contextlib.redirect_stdout(sys.stderr), console_for(args):
        for row, figures in run_table(
            tables[args.name], args.data, args.out, seeds=args.seeds, rows=args.rows, adjust=adjust
        ):
            if isinstance(figures, InputError):
                warn(f"{row['name']}: {figures}", "error")
            results.append((row, None if isinstance(figures, InputError) else figures))
    text = format_table(tables[args.name], results)
    _print(text)
    with (
        Outputs(args.out, inputs=[args.file]) as outputs,
        outputs.file(args.out / f"{args.name}.md") as partial,
    ):
        partial.write_text(text, encoding="utf-8")
    return int(any(figures is None for _, figures in results))
