"""Checks of records against the files that they point to. Each adds to the set's problems."""

import math
from pathlib import Path

from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.records import Clip, ClipSet, Frame, FrameSet, Problems
from mmhand.errors import InputError
from mmhand.media.images import image_size
from mmhand.media.video import open_video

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


def check_clips(annotations: ClipSet, *, videos: bool = True, poses: bool = True) -> None:
    """Also gives a real end to each clip that runs to the end of its video."""
    durations: dict[Path, float | None] = {}

    def duration_s(clip: Clip, path: Path) -> float | None:
        """None for a file that cannot be read, which is reported once."""
        if path not in durations:
            durations[path] = None
            try:
                is_video = path == clip.video
                source = (
                    open_video(path, folder_fps=clip.folder_fps) if is_video else clip_poses(clip)
                )
                durations[path] = source.duration_s
            except InputError as error:
                annotations.problems.error(clip.file, clip.row, str(error))
        return durations[path]

    for index, clip in enumerate(annotations.clips):
        for path in [clip.video] * videos + [clip.poses] * poses:
            duration = duration_s(clip, path)
            if duration is None:
                continue
            if math.isinf(clip.end_s):
                clip = annotations.clips[index] = clip._replace(end_s=duration)
            if clip.start_s >= duration or clip.end_s > duration + END_TOLERANCE_S:
                span = f"{clip.start_s:g} to {clip.end_s:g} s"
                cause = f"the clip runs from {span}, but {path} ends at {duration:.2f} s"
                annotations.problems.error(clip.file, clip.row, f"{cause}; times are in seconds")
                break
