"""Opens one input of `motion`, `predict` or an inferencer: its video, and its own poses."""

import functools
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mmhand.files import PathLike
from mmhand.media.pose_sources import FoundPoses, find_own_poses, poses_by_fingerprint
from mmhand.media.poses import Poses, load_poses
from mmhand.media.video import FRAME_FOLDER_FPS, Video, frames_at_rate, open_video
from mmhand.motion.rotation import Joints
from mmhand.motion.strokes import MIN_STROKE_DEG
from mmhand.results.sources import Source
from mmhand.tracking.estimator import PoseEstimator

# Takes a title and a number of steps, and gives the function to call after each.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

_log = logging.getLogger(__name__)


def _no_progress(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class VideoOptions:
    """The commands' flags of the same names."""

    fps: float | None = None
    folder_fps: float = FRAME_FOLDER_FPS
    pose_model: PathLike | None = None
    pose_folders: Sequence[Path] = ()
    mirrored: bool = False
    joints: Joints = "knuckles"
    min_twist_deg: float = MIN_STROKE_DEG["twist"]
    region_score: float = 0.3
    action_score: float = 0.5
    overlay: bool = False
    cycle_start: str | None = None
    cvat: bool = False
    jobs: int | None = None
    batch_size: int | None = None
    overwrite: bool = False
    progress: Progress = _no_progress

    @property
    def settings(self) -> dict[str, Any]:
        """Those that can change an answer."""
        others = ("jobs", "batch_size", "overwrite", "progress")
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in others}

    @functools.cached_property
    def known_poses(self) -> dict[str, Path]:
        return poses_by_fingerprint(self.pose_folders)

    @property
    def pose_settings(self) -> str:
        """Those that can change estimated poses."""
        return repr((self.fps, self.folder_fps, self.pose_model, self.mirrored))

    def as_filmed(self, found: FoundPoses) -> FoundPoses:
        if found.poses and self.mirrored:
            return found._replace(poses=found.poses.with_mirrored(True))
        return found


def open_source(source: Source, options: VideoOptions) -> tuple[Video | None, FoundPoses]:
    """A video's poses are those of its name, or else any with its fingerprint in a pose folder."""
    if source.video is None:
        video, found = None, FoundPoses(source.poses[0], load_poses(source.poses[0]), [])
    else:
        video = open_video(source.video, folder_fps=options.folder_fps)
        renamed = options.known_poses.get(video.fingerprint)
        found = find_own_poses(video, [*source.poses, *filter(None, [renamed])])
    return video, options.as_filmed(found)


def estimate_poses(video: Video, options: VideoOptions, name: str, stale: Sequence[str]) -> Poses:
    """`stale` says why each pose file of the video's name would not do."""
    for cause in stale:
        _log.warning("%s; they are estimated again", cause)
    if options.pose_folders and not stale:
        folders = " or ".join(map(str, options.pose_folders))
        _log.warning("%s: has no poses in %s, so they are estimated", video.path, folders)
    estimator = PoseEstimator(
        options.pose_model, fps=options.fps, jobs=options.jobs, mirrored=options.mirrored
    )
    total = len(frames_at_rate(video.timestamps_s, options.fps))
    with options.progress(f"{name}: poses", total) as advance:
        return estimator.estimate(video, advance)
