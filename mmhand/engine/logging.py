"""What data sets and metrics put in the runner's log."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mmengine.logging import print_log
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mmhand.annotations.records import Problems

_quiet = ContextVar("quiet", default=False)


@contextmanager
def quiet_problems() -> Iterator[None]:
    """For a data set that is built only to learn its classes, and will be built again."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def report_problems(problems: Problems) -> None:
    """Stop at any error, and log the warnings."""
    problems.raise_errors()
    for line in [] if _quiet.get() else problems.summary():
        print_log(line, "current", logging.WARNING)


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Names to the left, numbers to the right."""
    table = Table(box=None, pad_edge=False, header_style="")
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left")
    for row in rows:
        table.add_row(*(Text(f"{c:.3f}" if isinstance(c, float) else str(c)) for c in row))
    console = Console(file=io.StringIO(), width=10_000, color_system=None)
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip()
