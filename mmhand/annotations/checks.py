"""Checks of records against the files that they point to. Each adds to the set's problems."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from mmhand.annotations.measured_poses import clip_poses, is_measured, no_poses
from mmhand.annotations.pose_search import own_poses
from mmhand.annotations.records import Clip, ClipSet, Frame, FrameSet, Problems, other_place
from mmhand.errors import InputError
from mmhand.media.images import image_size
from mmhand.media.video import Video, open_video

# People drag boxes a little past the edge. More than this means another resolution.
_OVERHANG = 0.1
# People mark the end a little late, and poses may be estimated at a lower rate.
END_TOLERANCE_S = 0.5


def check_boxes(frame: Frame, file: Path, problems: Problems) -> None:
    if frame.size is None:
        return
    width, height = frame.size
    for region in frame.regions:
        left, top, right, bottom = region.box or (0, 0, 1, 1)
        overhang = max(-left / width, -top / height, right / width - 1, bottom / height - 1)
        if overhang > _OVERHANG or left >= width or top >= height or min(right, bottom) <= 0:
            box = f"{left:.0f}, {top:.0f} to {right:.0f}, {bottom:.0f}"
            cause = f"the box {box} lies outside the {width}x{height} frame"
            problems.error(file, frame.row, f"{cause}; was it drawn at another resolution?")


def check_images(annotations: FrameSet, folder: Path) -> None:
    """Also fills in each frame's size."""
    problems, file = annotations.problems, annotations.path
    if not folder.is_dir():
        problems.error(file, None, f"its images belong in {folder}, which is not there")
        return
    for index, frame in enumerate(annotations.frames):
        try:
            size = image_size(folder / frame.image)
        except InputError as error:
            problems.error(file, frame.row, str(error))
            continue
        if frame.size not in (None, size):
            sizes = "{}x{} upright, but was annotated at {}x{}".format(*size, *frame.size)
            problems.error(file, frame.row, f"{frame.image} is {sizes}")
        elif frame.size is None:
            annotations.frames[index] = frame._replace(size=size)
            check_boxes(annotations.frames[index], file, problems)


def check_overlaps(annotations: ClipSet) -> None:
    """One hand cannot do an action and its opposite at once."""
    opposite = {a: b for pair in annotations.opposites for a, b in (pair, pair[::-1])}
    running: dict[tuple[Path, str], list[Clip]] = defaultdict(list)
    for clip in sorted(annotations.clips, key=lambda clip: clip.start_s):
        if clip.label not in opposite:
            continue
        rivals = running[clip.video, opposite[clip.label]]
        rivals[:] = [other for other in rivals if other.end_s > clip.start_s]
        for other in rivals:
            doers = ((clip.hand, other.hand), (clip.subject.casefold(), other.subject.casefold()))
            if any(a and b and a != b for a, b in doers):
                continue
            end_s = min(clip.end_s, other.end_s)
            shortest_s = min(each.end_s - each.start_s for each in (clip, other))
            is_slack = end_s - clip.start_s <= min(END_TOLERANCE_S, shortest_s / 2)
            (annotations.problems.warn if is_slack else annotations.problems.error)(
                clip.file,
                clip.row,
                f"{clip.label!r} overlaps its opposite {other.label!r} of {other_place(other, clip)}"
                f" from {clip.start_s:g} to {end_s:g} s; if two hands do them, say which is which",
            )
            break
        running[clip.video, clip.label].append(clip)


def _opened(clip: Clip, needed: bool, problems: Problems) -> Video | None:
    if not (needed or os.path.exists(clip.video)):
        return None
    try:
        return open_video(clip.video, folder_fps=clip.folder_fps)
    except InputError as error:
        (problems.error if needed else problems.warn)(clip.file, clip.row, str(error))
        return None


def _within(clip: Clip, durations_s: dict[Path, float], problems: Problems) -> Clip:
    for path, duration_s in durations_s.items():
        if math.isinf(clip.end_s):
            clip = clip._replace(end_s=duration_s)
        if clip.start_s >= duration_s or clip.end_s > duration_s + END_TOLERANCE_S:
            span = f"{clip.start_s:g} to {clip.end_s:g} s"
            cause = f"the clip runs from {span}, but {path} ends at {duration_s:.2f} s"
            problems.error(clip.file, clip.row, f"{cause}; times are in seconds")
            break
    return clip


def check_clips(
    annotations: ClipSet,
    *,
    videos: bool = True,
    poses: bool = True,
    preparing: bool = False,
    first_in: Sequence[Path] = (),
    also_in: Sequence[Path] = (),
    skip: Collection[Path] = (),
) -> set[Path]:
    """Also gives each clip its video's own poses, and a real end if it runs to the video's.

    Returns the videos that have no poses.

    Args:
        videos, poses: which are needed. Poses are held against their video wherever it is there.
        preparing: missing poses can still be estimated, and poses stand in for an absent video.
        first_in, also_in: folders of poses to search before the usual places, and with them.
        skip: videos that are known to be missing.
    """
    problems, unposed = annotations.problems, set[Path]()
    users: dict[str, tuple[Path, str]] = {}

    def inspect(clip: Clip) -> tuple[Path, dict[Path, float]]:
        """The clip's pose file, and how long each of its files lasts."""
        needed = os.path.exists(clip.video) if preparing else videos
        video = _opened(clip, needed, problems) if videos or poses else None
        durations_s = {clip.video: video.duration_s} if video else {}
        if not poses:
            return clip.poses, durations_s
        try:
            if is_measured(clip.poses):
                return clip.poses, {**durations_s, clip.poses: clip_poses(clip).duration_s}
            path, found, stale = own_poses(clip, video, annotations, first_in, also_in)
        except InputError as error:
            problems.error(clip.file, clip.row, str(error))
            return clip.poses, durations_s
        if path is None or found is None:
            unposed.add(clip.video)
            if stale:
                cause = f"{stale[0]}; `mmhand prepare` estimates them again"
                (problems.warn if preparing else problems.error)(clip.file, clip.row, cause)
            elif not preparing:
                problems.error(clip.file, clip.row, no_poses(clip))
            return clip.poses, durations_s
        content = video.fingerprint if video else os.path.abspath(clip.video)
        other, its_content = users.setdefault(os.path.abspath(path), (clip.video, content))
        if its_content != content:
            cause = f"{clip.video} and {other} would share the pose file {path}"
            problems.error(clip.file, clip.row, f"{cause}; rename one, or add a poses column")
        return path, durations_s or {path: found.duration_s}

    known: dict[tuple[Path, Path, bool], tuple[Path, dict[Path, float]]] = {}
    for index, clip in enumerate(annotations.clips):
        if clip.video in skip:
            continue
        if (key := (clip.video, clip.poses, clip.names_poses)) not in known:
            known[key] = inspect(clip)
        path, durations_s = known[key]
        annotations.clips[index] = _within(clip._replace(poses=path), durations_s, problems)
    check_overlaps(annotations)
    return unposed
