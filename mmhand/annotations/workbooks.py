"""Excel workbooks as rows of text, with times as their author typed them."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmhand.errors import InputError

MAX_WORKBOOK_BYTES = 2**30

_DAY_S = 86400
# Quoted text, escaped letters, colours and locales: no part of what a number format counts.
_DECORATION = re.compile(r'"[^"]*"|\\.|\[(?![hms]+\])[^\]]*\]')


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import openpyxl  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"it unpacks past the limit of {MAX_WORKBOOK_BYTES} bytes")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            yield workbook
        finally:
            workbook.close()
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable workbook ({error})") from None


def sheet_names(path: Path) -> dict[str, bool]:
    """Each sheet's name, and whether it is visible."""
    with _opened(path) as workbook:
        return {sheet.title: sheet.sheet_state == "visible" for sheet in workbook.worksheets}


def sheet_rows(path: Path, name: str) -> Iterator[list[str]]:
    with _opened(path) as workbook:
        sheet = workbook[name]
        sheet.reset_dimensions()  # some programs state a smaller range than they fill
        for row in sheet.iter_rows():
            yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if not isinstance(value, datetime.time | datetime.timedelta | datetime.datetime):
        return "" if value is None else str(value)
    from openpyxl.utils.datetime import to_excel

    shown = _DECORATION.sub("", cell.number_format.lower())
    if "d" in shown or "y" in shown or (total_s := round(to_excel(value) * _DAY_S, 3)) < 0:
        return str(value)
    minutes, seconds = divmod(total_s, 60)
    clock = "{}:{:02d}".format(*divmod(int(minutes), 60))
    # Excel takes a typed 0:05 for five minutes and shows no seconds; 25:30 becomes 25:30:00.
    if not seconds and ("s" not in shown or total_s >= _DAY_S):
        return clock
    return f"{clock}:{seconds:06.3f}".removesuffix(".000")
