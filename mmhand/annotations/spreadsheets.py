"""Reads tables as people save them: any separator, any letter case, titles and empty rows."""

import csv
import functools
import itertools
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from mmhand.annotations.records import Problems
from mmhand.errors import InputError
from mmhand.files import FORMULA_STARTS

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_LINE_LENGTH = 100_000
MAX_WORKBOOK_BYTES = 2**30

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5]?[0-9](?:\.[0-9]*)?)")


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


def _workbook_rows(path: Path) -> Iterator[list[str]]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"it unpacks past the limit of {MAX_WORKBOOK_BYTES} bytes")
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable workbook ({error})") from None
    try:
        for row in workbook.worksheets[0].iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]
    finally:
        workbook.close()


class Table:
    """A CSV or Excel table, streamed as (row number, cells).

    The cells come in the order of `required`, then `optional`, without outer spaces; a column
    that the file lacks is empty. `aliases` maps other names for a column to ours. Row numbers
    are those that a spreadsheet shows.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str] = (),
        *,
        aliases: Mapping[str, str] | None = None,
        problems: Problems,
    ) -> None:
        self.path = path
        self._problems = problems
        self._required = len(required)
        self._aliases = {column_key(k): column_key(v) for k, v in (aliases or {}).items()}
        self._find_header(required)
        keys = self._keys(self.header)
        self._columns: list[int] = []
        self.present: set[str] = set()
        for name in (*required, *optional):
            if keys.count(column_key(name)) > 1:
                raise InputError(f"{path}, row {self.header_row}: two columns are named {name!r}")
            if column_key(name) in keys:
                self.present.add(name)
            self._columns.append(keys.index(column_key(name)) if name in self.present else -1)

    def _keys(self, cells: Iterable[str]) -> list[str]:
        own = [column_key(cell) for cell in cells]
        return [
            key if self._aliases.get(key) in own else self._aliases.get(key, key) for key in own
        ]

    def _rows(self, strict: bool = False) -> Iterator[list[str]]:
        if self.path.suffix.lower() == ".xlsx":
            return _workbook_rows(self.path)
        return _text_rows(self.path, self.separator, strict)

    def _find_header(self, required: Sequence[str]) -> None:
        nearest = list(required)
        for self.separator in _SEPARATORS:
            for number, cells in enumerate(itertools.islice(self._rows(), _HEADER_WITHIN_ROWS), 1):
                keys = self._keys(cells)
                missing = [name for name in required if column_key(name) not in keys]
                if not missing:
                    self.header, self.header_row = cells, number
                    return
                nearest = min(nearest, missing, key=len)
        raise MissingColumns(self.path, nearest, len(required) - len(nearest))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        width, least = len(self.header), max(self._columns[: self._required]) + 1
        rows = itertools.islice(enumerate(self._rows(strict=True), 1), self.header_row, None)
        for number, cells in rows:
            if not any(map(str.strip, cells)) or cells == self.header:
                continue
            if len(cells) < least or any(map(str.strip, cells[width:])):
                cause = f"has {len(cells)} cells where the header has {width}"
                self._problems.error(self.path, number, cause)
                continue
            cells += [""] * (width + 1 - len(cells))  # column -1, the missing one, is then empty
            yield number, [cells[column].strip() for column in self._columns]

    def number(self, cell: str) -> float:
        """A finite number. The comma is a decimal mark wherever it is not the separator."""
        try:
            value = float(cell if self.separator == "," else cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in cell:
            raise ValueError(f"{shorten(cell)} is not a number")
        return value

    def seconds(self, cell: str) -> float:
        """A time as ``75.5``, ``1:15.5`` or ``0:01:15.5``."""
        clock = _CLOCK.fullmatch(cell.replace(",", "."))
        if clock is None:
            return self.number(cell)
        return functools.reduce(
            lambda total, part: total * 60 + float(part or 0), clock.groups(), 0.0
        )


class MissingColumns(InputError):
    def __init__(self, path: Path, missing: Sequence[str], found: int) -> None:
        super().__init__(f"{path}: no header row has the columns {', '.join(missing)}")
        self.found = found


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
