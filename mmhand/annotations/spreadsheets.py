"""Reads tables as people save them: any separator, any letter case, titles and empty rows."""

import csv
import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from mmhand.annotations.records import NotAnnotations, Problems
from mmhand.annotations.workbooks import sheet_names, sheet_rows
from mmhand.errors import InputError
from mmhand.files import FORMULA_STARTS

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_LINE_LENGTH = 100_000

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5]?[0-9](?:\.[0-9]*)?)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def column_key(name: str) -> str:
    """One key for ``L-O_action_verb id`` and ``l-o_action_verb_id``."""
    return re.sub(r"[\W_]+", "", name.lower())


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8 ('CSV UTF-8')") from None


def read_lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(
                    f"{path}, line {number}: is past the limit of {MAX_LINE_LENGTH} characters"
                )
            yield line


def read_words(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that has any."""
    lines = enumerate(map(str.split, read_lines(path)), 1)
    return ((number, words) for number, words in lines if words)


def _text_rows(path: Path, separator: str, strict: bool) -> Iterator[list[str]]:
    """`strict` refuses a quote that never closes, which would swallow the rows after it."""
    reader = csv.reader(read_lines(path), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}; is a quote left open?"
        ) from None


def table_rows(path: Path) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    """Each way to read a table whose columns are not known: its separator, and its filled rows."""
    is_workbook = path.suffix.lower() == ".xlsx"
    sheets = [name for name, shown in sheet_names(path).items() if shown] if is_workbook else []
    for part in sheets if is_workbook else _SEPARATORS:
        rows = sheet_rows(path, part) if is_workbook else _text_rows(path, part, strict=False)
        filled = (row for row in enumerate(rows, 1) if any(map(str.strip, row[1])))
        yield _SEPARATORS[0] if is_workbook else part, filled


class _Part(NamedTuple):
    """A sheet, or a whole text file. Column -1 is one that it lacks."""

    sheet: str | None
    header: list[str]
    header_row: int
    columns: list[int]


class Table:
    """A CSV or Excel table, streamed as (row, cells).

    The cells come in the order of `required`, then `optional`, without outer spaces; a column
    that the file lacks is empty. `aliases` maps other names for a column to ours. A row is the
    number that a spreadsheet shows, with its sheet's name where several are read. Those are the
    visible ones that have the columns, or only the first of them without `all_sheets`.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str] = (),
        *,
        aliases: Mapping[str, str] | None = None,
        problems: Problems,
        all_sheets: bool = True,
    ) -> None:
        self.path, self.separator = path, _SEPARATORS[0]
        self._problems = problems
        self._required, self._optional = required, optional
        self._aliases = {column_key(k): column_key(v) for k, v in (aliases or {}).items()}
        is_workbook = path.suffix.lower() == ".xlsx"
        self._parts = self._sheets(all_sheets) if is_workbook else [self._find_header(None)]
        self.header, self.header_row = self._parts[0].header, self._parts[0].header_row

    def _keys(self, cells: Iterable[str]) -> list[str]:
        own = [column_key(cell) for cell in cells]
        return [
            key if self._aliases.get(key) in own else self._aliases.get(key, key) for key in own
        ]

    def _rows(self, sheet: str | None, strict: bool = False) -> Iterator[list[str]]:
        if sheet is not None:
            return sheet_rows(self.path, sheet)
        return _text_rows(self.path, self.separator, strict)

    def _sheets(self, all_sheets: bool) -> list[_Part]:
        parts, failures = [], [MissingColumns(self.path, self._required, 0)]
        for sheet, is_visible in sheet_names(self.path).items():
            cause, report = "is hidden", self._problems.warn
            if is_visible:
                try:
                    parts.append(self._find_header(sheet))
                    if all_sheets:
                        continue
                    break
                except MissingColumns as failure:
                    failures.append(failure)
                    cause = f"has no header row with {', '.join(failure.missing)}"
                    if failure.found > 2 * len(failure.missing):  # plainly meant to be read
                        report = self._problems.error
            if any(map(any, self._rows(sheet))):
                report(self.path, f"sheet {sheet!r}", f"{cause}, so it is not read")
        if not parts:
            raise max(failures, key=lambda failure: failure.found)
        return parts

    def _find_header(self, sheet: str | None) -> _Part:
        nearest = list(self._required)
        for self.separator in _SEPARATORS if sheet is None else _SEPARATORS[0]:
            rows = itertools.islice(self._rows(sheet), _HEADER_WITHIN_ROWS)
            for number, cells in enumerate(rows, 1):
                keys = self._keys(cells)
                missing = [name for name in self._required if column_key(name) not in keys]
                if not missing:
                    return _Part(sheet, cells, number, self._columns(keys, number))
                nearest = min(nearest, missing, key=len)
        raise MissingColumns(self.path, nearest, len(self._required) - len(nearest))

    def _columns(self, keys: list[str], row: int) -> list[int]:
        columns = []
        for name in (*self._required, *self._optional):
            if keys.count(key := column_key(name)) > 1:
                raise InputError(f"{self.path}, row {row}: two columns are named {name!r}")
            columns.append(keys.index(key) if key in keys else -1)
        return columns

    def __iter__(self) -> Iterator[tuple[int | str, list[str]]]:
        for sheet, header, header_row, columns in self._parts:
            width, least = len(header), max(columns[: len(self._required)]) + 1
            rows = enumerate(self._rows(sheet, strict=True), 1)
            for number, cells in itertools.islice(rows, header_row, None):
                if not any(map(str.strip, cells)) or cells == header:
                    continue
                row = f"sheet {sheet!r}, row {number}" if len(self._parts) > 1 else number
                # In text, another number of cells means that a separator has gone astray.
                if sheet is None and (len(cells) < least or any(map(str.strip, cells[width:]))):
                    cause = f"has {len(cells)} cells where the header has {width}"
                    self._problems.error(self.path, row, cause)
                    continue
                cells += [""] * max(width + 1 - len(cells), 1)  # column -1 is then empty
                yield row, [cells[column].strip() for column in columns]

    def number(self, cell: str) -> float:
        """A finite number. The comma is a decimal mark wherever it is not the separator."""
        try:
            value = float(cell if self.separator == "," else cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in cell:
            hint = "; did a spreadsheet make a date of it?" * bool(_DATE.match(cell))
            raise ValueError(f"{shorten(cell)} is not a number{hint}")
        return value

    def seconds(self, cell: str) -> float:
        """A time as ``75.5``, ``1:15.5`` or ``0:01:15.5``."""
        clock = _CLOCK.fullmatch(cell.replace(",", "."))
        if clock is None:
            return self.number(cell)
        return functools.reduce(
            lambda total, part: total * 60 + float(part or 0), clock.groups(), 0.0
        )


class MissingColumns(NotAnnotations):
    def __init__(self, path: Path, missing: Sequence[str], found: int) -> None:
        super().__init__(f"{path}: no header row has the columns {', '.join(missing)}", found)
        self.missing = missing


def unguarded(cell: str) -> str:
    """Undo `spreadsheet_text`."""
    return (
        cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(FORMULA_STARTS) else cell
    )


def cell_text(cell: str) -> str:
    """A name, with one space for any run of them."""
    return " ".join(unguarded(cell).split())


def shorten(cell: str) -> str:
    """A cell as it is quoted in a message."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")
