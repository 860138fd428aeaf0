"""What the commands share."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any


def add_command(
    commands: Any,
    name: str,
    run: Callable[[argparse.Namespace], int | None],
    summary: str,
    *,
    runs_models: bool = False,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:])
    parser.set_defaults(run=run, runs_models=runs_models)
    return parser


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def printable(text: object) -> str:
    """A label or a file name may hold characters that a terminal would obey."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(text)
    )


def warn(message: object, kind: str = "warning") -> None:
    print(f"mmhand: {kind}: {printable(message)}", file=sys.stderr)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def warnings_on_stderr() -> None:
    """Print what mmhand's modules log in the form of the commands' own warnings."""
    log = logging.getLogger("mmhand")
    log.handlers, log.propagate = [_Warnings()], False


@contextmanager
def without_native_logs() -> Iterator[None]:
    """Drop what libraries in C write to standard error, as LiteRT does on starting. Python's stays."""
    if sys.stderr is not sys.__stderr__:  # whoever replaced it is in charge
        yield
        return
    with (
        open(os.dup(2), "w", buffering=1, errors="backslashreplace") as kept,
        open(os.devnull, "w") as sink,
    ):
        os.dup2(sink.fileno(), 2)
        try:
            with redirect_stderr(kept):
                yield
        finally:
            os.dup2(kept.fileno(), 2)


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield ``advance(steps=1, description=None)``. The bar is drawn on standard error."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    # Printing through the bar's console is right only where both streams are the one terminal.
    with progress.Progress(*columns, console=console, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda steps=1, description=None: bar.update(
            task, advance=steps, description=description
        )
