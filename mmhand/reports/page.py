"""The HTML report: one offline page with a section for each video, set of images or test run."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from mmhand.errors import InputError
from mmhand.files import write_text
from mmhand.reports.fonts import missing_fonts
from mmhand.reports.video_section import Section, clock, link, video_section
from mmhand.results.result_files import RESULT_FILE, read_summary
from mmhand.results.work_segments import verb_first
from mmhand.results.work_summary import WorkSummary

REPORT_FILE = "report.html"

_IMAGES_SHOWN = 200
# They share one scope, in this order.
_SCRIPTS = (
    *("elements", "actions", "frames", "view", "timeline", "gestures", "places", "player"),
    *("labels", "storage", "download", "segment_list", "details", "lanes", "commands", "study"),
    *("comparison", "tables", "start"),
)


def works_of(sections: Sequence[Section]) -> list[WorkSummary]:
    return [section["work"] for section in sections if "work" in section]


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    notice: str = "",
    failures: Sequence[str] = (),
    *,
    home: Path | None = None,
    files: Sequence[str] = (),
) -> None:
    """Each section names its ``template``. Every value is escaped.

    Args:
        home: the folder in which the page will lie, if `path` is a stand-in.
        files: the tables there that cover all its videos.
    """
    home = (home or path.parent).resolve()
    loader = jinja2.PackageLoader("mmhand.reports")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(clock=clock, verb_first=verb_first, link=lambda to: link(to, home))
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    names = [section.get("names", ()) for section in sections]
    page = environment.get_template("page.html").render(
        title=title,
        sections=sections,
        notice=notice,
        failures=failures,
        works=works_of(sections),
        files=[home / name for name in files],
        home=home,
        fonts=missing_fonts("".join(name for own in names for name in own)),
        script="\n".join(loader.get_source(environment, f"{name}.js")[0] for name in _SCRIPTS),
    )
    write_text(path, page)


def result_section(folder: Path) -> Section:
    """The section for one input's results."""
    result = read_summary(folder / RESULT_FILE)
    if "duration_s" in result:
        section = video_section(folder.name, result, folder)
    else:
        images = [
            {**frame, "overlay": frame["overlay"] and folder.resolve() / frame["overlay"]}
            for frame in result["frames"][:_IMAGES_SHOWN]
        ]
        section = {"template": "images.html", "images": images, "count": len(result["frames"])}
    files = [path for path in sorted(folder.resolve().glob("[!.]*")) if path.is_file()]
    return {**section, "title": folder.name, "source": result["source"], "files": files}


def result_sections(out: Path) -> tuple[list[Section], list[str]]:
    """Those of every result in `out`, earlier runs' too, and what is wrong with any others."""
    sections, failures = [], []
    for file in sorted(out.glob(f"[!.]*/{RESULT_FILE}")):
        try:
            sections.append(result_section(file.parent))
        except (InputError, OSError, LookupError, TypeError, AttributeError):
            failures.append(f"{file}: is not a result that this mmhand reads")
    return sections, failures
