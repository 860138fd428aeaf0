"""Writing files so that none is ever left half-written."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A file's name need not be UTF-8.
_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write, which replaces `path` on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.stem}.{os.getpid()}.partial{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, **_TEXT)


def write_json(path: PathLike, content: Any, *, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def spreadsheet_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Our readers take it off."""
    if isinstance(cell, str) and cell.lstrip("'").startswith(FORMULA_STARTS):
        return "'" + cell
    return cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with atomic_path(path) as partial, partial.open("w", **_TEXT, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(spreadsheet_text, header))
        writer.writerows(map(spreadsheet_text, row) for row in rows)


def cache_folder() -> Path:
    """mmhand's own, for what can be fetched or computed again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmhand"


def feature_folder(kind: str) -> Path:
    """For a frozen backbone's features, which may want a larger disk than the home folder's."""
    return Path(os.environ.get("MMHAND_FEATURE_CACHE") or cache_folder()) / kind
