"""The HTML report: one offline page with a section for each video, set of images or test run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from mmhand.errors import InputError
from mmhand.files import write_text
from mmhand.results.result_files import RESULT_FILE, read_summary

REPORT_FILE = "report.html"

_IMAGES_SHOWN = 200
_KINDS = ("action", "region", "motion")
_CURVE_WIDTH, _CURVE_HEIGHT = 1000, 100

Section = dict[str, Any]


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    notice: str = "",
    failures: Sequence[str] = (),
) -> None:
    """Each section names its ``template``. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mmhand.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["clock"] = _clock
    page = environment.get_template("page.html").render(
        title=title, sections=sections, notice=notice, failures=failures
    )
    write_text(path, page)


def _link(folder: Path, name: str, page_folder: Path) -> str:
    return "./" + quote(
        (folder.relative_to(page_folder) / name).as_posix(), errors="surrogateescape"
    )


def _rows(segments: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """As few rows as keep overlapping segments apart."""
    rows: list[list[dict[str, Any]]] = []
    for segment in segments:
        row = next((row for row in rows if row[-1]["end_s"] <= segment["start_s"] + 1e-3), None)
        if row is None:
            rows.append([segment])
        else:
            row.append(segment)
    return rows


def _unseen(
    times_s: list[float], values: list[float | None], duration_s: float
) -> list[tuple[float, float]]:
    missing = np.array([False, *(value is None for value in values), False])
    edges = np.array([*times_s, duration_s])[np.flatnonzero(np.diff(missing))]
    return list(map(tuple, edges.reshape(-1, 2).tolist()))


def _lanes(summary: dict[str, Any]) -> list[dict[str, Any]]:
    lanes, motion = [], summary["motion"]
    for hand in ("left", "right", None):
        own = [segment for segment in summary["segments"] if segment["hand"] == hand]
        rows = [row for kind in _KINDS for row in _rows([s for s in own if s["kind"] == kind])]
        lane: dict[str, Any] = {
            "hand": hand or "objects",
            "rows": rows or [[]],
            "seen": None,
            "unseen": [],
        }
        if motion and hand:
            unseen = _unseen(
                motion["times_s"], motion[hand]["direction_deg"], summary["duration_s"]
            )
            lane.update(seen=motion[hand]["seen"], unseen=unseen)
        if hand or own:
            lanes.append(lane)
    return lanes


def _chart(summary: dict[str, Any], key: str) -> dict[str, Any]:
    """SVG paths for both hands, broken wherever a hand was not seen."""
    motion = summary["motion"]
    values = np.array([motion[hand][key] for hand in ("left", "right")], float)
    low, high = np.nanmin([*values.ravel(), -90]), np.nanmax([*values.ravel(), 90])
    x = np.array(motion["times_s"]) / summary["duration_s"] * _CURVE_WIDTH
    paths = {}
    for hand, y in zip(("left", "right"), (high - values) / (high - low) * _CURVE_HEIGHT):
        starts = np.isnan(np.concatenate([[np.nan], y[:-1]]))
        points = (
            f"{'M' if new else 'L'}{a:.1f} {b:.1f}" for a, b, new in zip(x, y, starts) if b == b
        )
        paths[hand] = "".join(points)
    zero = high / (high - low) * _CURVE_HEIGHT
    return {
        "name": key.removesuffix("_deg"),
        "low": low,
        "high": high,
        "zero": zero,
        "paths": paths,
    }


def result_section(folder: Path, page_folder: Path) -> Section:
    """The section for one input's results, with links relative to the page."""
    summary = read_summary(folder / RESULT_FILE)
    files = [path.name for path in sorted(folder.glob("[!.]*")) if path.is_file()]
    section = {
        "title": folder.name,
        "source": summary["source"],
        "files": [(name, _link(folder, name, page_folder)) for name in files],
    }
    if "duration_s" not in summary:
        shown = [
            {**frame, "link": frame["overlay"] and _link(folder, frame["overlay"], page_folder)}
            for frame in summary["frames"][:_IMAGES_SHOWN]
        ]
        return {
            **section,
            "template": "images.html",
            "images": shown,
            "count": len(summary["frames"]),
        }
    charts = [
        _chart(summary, key) for key in ("rotation_deg", "direction_deg") if summary["motion"]
    ]
    return {
        **section,
        "template": "video.html",
        "video": summary["video"] and _link(folder, summary["video"], page_folder),
        "duration_s": summary["duration_s"],
        "segments": summary["segments"],
        "lanes": _lanes(summary),
        "charts": charts,
        "judged": (summary["motion"] or {}).get("judged", True),
        "notes": (summary["motion"] or {}).get("notes", []),
    }


def write_results_page(path: Path, out: Path, failures: Sequence[str] = ()) -> None:
    """A page for `out` of every result there, earlier runs' too, and of the inputs that failed."""
    sections, failures = [], list(failures)
    for file in sorted(out.glob(f"[!.]*/{RESULT_FILE}")):
        try:
            sections.append(result_section(file.parent, out))
        except (InputError, OSError, LookupError, TypeError):
            failures.append(f"{file}: is not a result that this mmhand reads")
    write_page(path, "What the hands did", sections, failures=failures)
