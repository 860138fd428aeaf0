"""What data sets and metrics put in the runner's log."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mmengine.logging import print_log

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
    lines = [
        [f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )
