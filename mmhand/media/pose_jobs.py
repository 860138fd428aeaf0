"""Which pose files a run has to write, and which are finished already."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhand.errors import InputError
from mmhand.media.pose_sources import mismatch
from mmhand.media.poses import POSE_SUFFIX, Poses
from mmhand.media.video import FRAME_FOLDER_FPS, Video, find_videos, frames_at_rate


class PoseJob(NamedTuple):
    video: Path
    poses: Path
    folder_fps: float = FRAME_FOLDER_FPS


def named_videos(inputs: Iterable[Path]) -> dict[Path, Path]:
    """Every video among `inputs`, with a relative name for its outputs that no other shares."""
    by_name: dict[str, Path] = {}
    names = {}
    for given in inputs:
        if not (found := find_videos(given)):
            raise InputError(f"{given}: holds no video and no frames")
        for video, name in found.items():
            other = by_name.setdefault(str(name).casefold(), video)
            if other.resolve() != video.resolve():
                raise InputError(
                    f"{other} and {video} would both be written as {name}; "
                    "rename one, or give the folder that holds both"
                )
            names[other] = name
    return names


def plan_pose_jobs(inputs: Iterable[Path], out: Path, folder_fps: float) -> list[PoseJob]:
    names = named_videos(inputs)
    return [
        PoseJob(video, out / f"{name}{POSE_SUFFIX}", folder_fps) for video, name in names.items()
    ]


def why_unfinished(poses: Poses, video: Video, fps: float | None, mirrored: bool) -> str | None:
    """Why these are not this video's poses as they are asked for; None if they are."""
    times = video.timestamps_s[frames_at_rate(video.timestamps_s, fps)]
    same_times = len(times) == len(poses) and np.allclose(times, poses.timestamps_s, atol=1e-3)
    if cause := mismatch(poses, video):
        return cause
    if poses.mirrored != mirrored:
        return f"they were made {'with' if poses.mirrored else 'without'} --mirrored"
    return None if same_times else "they are at another rate"
