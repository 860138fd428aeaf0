"""``bouts.csv``: one clip list of every video's bouts, which people correct in place."""

import csv
import hashlib
import io
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.readers.clip_list import REQUIRED_COLUMNS, relative_path
from mmhand.annotations.records import Problems
from mmhand.annotations.spreadsheets import Table, column_key, read_lines, unguarded
from mmhand.errors import InputError
from mmhand.files import spreadsheet_text
from mmhand.outputs import Outputs
from mmhand.results.folder import Result
from mmhand.results.result_files import RESULT_FILE
from mmhand.results.work_segments import video_named_for

BOUTS_FILE = "bouts.csv"
_COLUMNS = (
    *REQUIRED_COLUMNS,
    *("hand", "motion", "strokes", "degrees", "swept_degrees", "poses", "tool_degrees"),
)

Rows = list[list[str]]


def _rows(result: Result) -> Iterator[dict[str, Any]]:
    video = video_named_for(result.folder.resolve() / result.note["place"])
    motion = result.summary().get("motion")
    for bout in motion["bouts"] if motion else ():
        amounts = {key: bout[key] for key in ("degrees", "swept_degrees", "tool_degrees")}
        yield {
            **bout,
            **{key: "" if value is None else round(value) for key, value in amounts.items()},
            "video": relative_path(video, result.outputs.root),
            "start": round(bout["start_s"], 3),
            "end": round(bout["end_s"], 3),
            "label": bout["direction"],
            "poses": f"{result.name}/{result.poses.name}",
        }


def _digest(rows: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()[:16]


class _Sheet:
    """The table as its user saved it: their separator, title, columns and order of rows."""

    def __init__(self, path: Path) -> None:
        self.separator, self.top, self.rows = ",", [list(_COLUMNS)], Rows()
        self.encoding = "utf-8"
        if path.exists():
            table = Table(path, REQUIRED_COLUMNS, problems=Problems())
            rows = list(csv.reader(read_lines(path), delimiter=table.separator))
            self.separator = table.separator
            self.top, self.rows = rows[: table.header_row], rows[table.header_row :]
            if path.read_bytes().startswith(b"\xef\xbb\xbf"):
                self.encoding = "utf-8-sig"  # Excel needs its mark to read the rest aright
        self.keys = [column_key(name) for name in self.top[-1]]

    def cells(self, row: Mapping[str, Any]) -> list[str]:
        by_key = {column_key(name): str(spreadsheet_text(row[name])) for name in _COLUMNS}
        return [by_key.get(key, "") for key in self.keys]

    def result_of(self, cells: Sequence[str]) -> str:
        """The name of the result that a row came from, by its poses; empty if it names none."""
        return unguarded(dict(zip(self.keys, cells)).get("poses", "")).strip().rpartition("/")[0]

    def text(self) -> bytes:
        buffer = io.StringIO(newline="")
        csv.writer(buffer, delimiter=self.separator).writerows([*self.top, *self.rows])
        return buffer.getvalue().encode(self.encoding, "backslashreplace")


def update_bouts(outputs: Outputs, redone: Collection[str] = ()) -> list[InputError]:
    """Bring in the bouts of each result that is new, or has changed since it was listed.

    Rows that someone has corrected stay, with an error, unless their result is among `redone`.
    The note keeps, for each result, digests of its bouts and of its rows as they were written.
    """
    path, errors = outputs.root / BOUTS_FILE, []
    sheet, listed = _Sheet(path), dict(outputs.note(path) or {})
    present = defaultdict(list)
    for cells in sheet.rows:
        present[sheet.result_of(cells)].append(cells)
    replaced: dict[str, Rows] = {}
    for file in sorted(outputs.root.glob(f"*/{RESULT_FILE}")):
        if not (result := Result(outputs, file.parent.name)).note:
            continue
        bouts, name = list(_rows(result)), result.name
        bouts_digest, rows_digest = listed.get(name) or (None, _digest([]))
        if bouts_digest == _digest(bouts) and name not in redone:
            continue
        rows = [sheet.cells(bout) for bout in bouts]
        if name in redone or _digest(present[name]) in (rows_digest, _digest(rows)):
            replaced[name], listed[name] = rows, [_digest(bouts), _digest(rows)]
        else:
            cause = f"the rows of {name} were corrected, so its new bouts are not listed"
            errors.append(InputError(f"{path}: {cause}; --overwrite replaces those rows"))
    if replaced:
        kept = [cells for cells in sheet.rows if sheet.result_of(cells) not in replaced]
        sheet.rows = kept + [cells for rows in replaced.values() for cells in rows]
        with outputs.file(path, note=listed, edited_too=True) as partial:
            partial.write_bytes(sheet.text())
    return errors
