"""What `mmhand summary` does: the figures and the page of `predict`, from a user's own labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmhand.annotations.examine import examine_clips, merged, read_all, require_folders
from mmhand.annotations.formats import ANNOTATION_SUFFIXES, ReadOptions
from mmhand.annotations.records import Clip, ClipSet, Problems
from mmhand.errors import InputError
from mmhand.media.poses import is_pose_file, load_poses
from mmhand.media.video import open_video, video_stem
from mmhand.outputs import Outputs
from mmhand.reports.page import REPORT_FILE, works_of, write_page
from mmhand.reports.video_files import describe_recording
from mmhand.reports.video_section import Section, video_section
from mmhand.results.result_files import RESULT_FILE, rounded
from mmhand.results.segments import Segment
from mmhand.results.work_segments import require_step
from mmhand.results.work_summary import (
    CYCLES_FILE,
    SUMMARY_FILE,
    WorkSummary,
    write_cycles,
    write_summary,
)


def _read(paths: Sequence[Path], videos: Sequence[Path], poses: Sequence[Path]) -> ClipSet:
    require_folders([*videos, *poses])
    problems = Problems()
    sets = read_all(paths, ANNOTATION_SUFFIXES, ReadOptions(media=videos), problems)
    problems.raise_errors()
    lists = [each for each in sets if isinstance(each, ClipSet)]
    if not any(clip.label for each in lists for clip in each.clips):
        raise InputError(f"{paths[0]}: holds no labelled clip")
    annotations = merged(lists)
    examine_clips(annotations, videos, poses, optional=True)
    for clip in annotations.clips:
        if math.isinf(clip.end_s):
            cause = f"has no end, and {clip.video} is not there to give it one"
            annotations.problems.error(clip.file, clip.row, cause)
    annotations.problems.raise_errors()
    return annotations


def _section(title: str, clips: Sequence[Clip], out: Path, cycle_start: str | None) -> Section:
    first = clips[0]
    video = open_video(first.video, folder_fps=first.folder_fps) if first.video.exists() else None
    poses = load_poses(first.poses) if is_pose_file(first.poses) and first.poses.exists() else None
    segments = [
        Segment("action", clip.hand or None, clip.start_s, clip.end_s, clip.label or "")
        for clip in sorted(clips, key=lambda clip: clip.start_s)
    ]
    result: dict[str, Any] = {
        "source": str(first.video),
        "duration_s": max(clip.end_s for clip in clips),
        "video": first.video.resolve() if first.video.is_file() else None,
        "models": {},
        "segments": segments,
        "motion": None,
        "cycle_start": cycle_start,
        "clip_list": {
            "video": first.video.resolve(),
            "poses": poses and first.poses.resolve(),
            "fps": first.folder_fps if first.video.is_dir() else None,
            "subject": first.subject,
        },
        **(describe_recording(video, poses) if video or poses else {}),
    }
    return video_section(title, rounded(result), out)


def summarise_labels(
    paths: Sequence[Path],
    out: Path,
    *,
    videos: Sequence[Path] = (),
    poses: Sequence[Path] = (),
    cycle_start: str | None = None,
    overwrite: bool = False,
) -> tuple[list[WorkSummary], Problems]:
    """Write ``summary.csv``, ``cycles.csv`` and a report for clip lists. Also returns warnings."""
    annotations = _read(paths, videos, poses)
    require_step(cycle_start, annotations.classes)
    if any(out.glob(f"[!.]*/{RESULT_FILE}")):
        raise InputError(f"{out}: holds results, with a report of their own; choose another folder")
    by_video = defaultdict(list)
    for clip in annotations.clips:
        by_video[clip.video].append(clip)
    stems = Counter(map(video_stem, by_video))
    inputs = {path for c in annotations.clips for path in (Path(c.file), c.video, c.poses)}
    with Outputs(out, inputs=inputs, overwrite=overwrite) as outputs:
        outputs.check(*(out / name for name in (REPORT_FILE, SUMMARY_FILE, CYCLES_FILE)))
        titles = [str(v) if stems[video_stem(v)] > 1 else video_stem(v) for v in by_video]
        sections = [_section(*each, out, cycle_start) for each in zip(titles, by_video.values())]
        with outputs.staged() as stage:
            write_summary(stage / SUMMARY_FILE, works_of(sections))
            write_cycles(stage / CYCLES_FILE, works_of(sections))
            title = f"The work in {', '.join(path.name for path in paths)}"
            tables = [SUMMARY_FILE, CYCLES_FILE]
            write_page(stage / REPORT_FILE, title, sections, home=out, files=tables)
    return works_of(sections), annotations.problems
