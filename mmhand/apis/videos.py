"""From one input to its folder of answers: what `mmhand motion` and `mmhand predict` do.

The models are passed in, so that `motion`, which needs none, never loads torch.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmhand.annotations.readers.clip_list import REQUIRED_COLUMNS, relative_path
from mmhand.errors import InputError
from mmhand.files import PathLike, write_csv
from mmhand.media.estimator import PoseEstimator
from mmhand.media.images import read_image, write_image
from mmhand.media.poses import POSE_SUFFIX, Poses, load_poses
from mmhand.media.video import FRAME_FOLDER_FPS, Video, frames_at_rate, open_video
from mmhand.motion.rotation import Joints
from mmhand.motion.strokes import MIN_STROKE_DEG, Bout, analyse_motion
from mmhand.reports.drawing import Overlay
from mmhand.reports.video_files import (
    OVERLAY_FILE,
    overlay_frames,
    write_overlay,
    write_video_results,
)
from mmhand.results.result_files import FrameAnswer, FrameLog, write_result
from mmhand.results.segments import Segment, bout_segment
from mmhand.results.sources import Source, result_folder
from mmhand.results.tracks import RegionTracker

if TYPE_CHECKING:
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.apis.recognition_inferencer import RecognitionInferencer

BOUTS_FILE = "bouts.csv"

# Takes a title and a number of steps, and gives the function to call after each.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def _no_progress(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class VideoOptions:
    """The commands' flags of the same names."""

    fps: float | None = None
    folder_fps: float = FRAME_FOLDER_FPS
    pose_model: PathLike | None = None
    jobs: int | None = None
    joints: Joints = "palm"
    min_twist_deg: float = MIN_STROKE_DEG["twist"]
    region_score: float = 0.3
    action_score: float = 0.5
    batch_size: int = 1
    overlay: bool = False
    overwrite: bool = False
    progress: Progress = _no_progress


def open_source(
    source: Source, options: VideoOptions, *, needs_poses: bool
) -> tuple[Video | None, Poses | None]:
    """Poses are estimated if they are needed and there is no file of them."""
    video = open_video(source.video, folder_fps=options.folder_fps) if source.video else None
    poses = load_poses(source.poses) if source.poses else None
    if video and poses and abs(video.duration_s - poses.duration_s) > 0.5 + 1 / poses.fps:
        lengths = f"{poses.duration_s:.1f} s, and {video.path} {video.duration_s:.1f} s"
        raise InputError(f"{source.poses}: lasts {lengths}, so these are another video's poses")
    if video and needs_poses and poses is None:
        estimator = PoseEstimator(options.pose_model, fps=options.fps, jobs=options.jobs)
        total = len(frames_at_rate(video.timestamps_s, options.fps))
        with options.progress(f"{source.name}: poses", total) as advance:
            poses = estimator.estimate(video, advance)
    return video, poses


def _detect_in_video(
    detector: "DetectionInferencer", video: Video, log: FrameLog, name: str, options: VideoOptions
) -> list[Segment]:
    indices, tracker = frames_at_rate(video.timestamps_s, options.fps), RegionTracker()
    edges_s = np.append(video.timestamps_s[indices], video.duration_s)
    with options.progress(f"{name}: regions", len(indices)) as advance:
        for step, sample in enumerate(detector.detect(video.frames(indices), options.batch_size)):
            detections, frame = detector.detections(sample), int(indices[step])
            regions = detector.regions(detections, options.region_score)
            tracks = tracker.add(regions, *edges_s[step : step + 2].tolist())
            log.add(
                FrameAnswer({"frame": frame, "time_s": edges_s[step]}, regions, tracks),
                frame + 1,
                detections,
            )
            advance()
    return tracker.finish()


def _describe(**models: Any) -> dict[str, Any]:
    return {
        role: {"checkpoint": m.loaded.path, "classes": m.classes} for role, m in models.items() if m
    }


def analyse_video(
    source: Source,
    out: Path,
    options: VideoOptions,
    detector: "DetectionInferencer | None" = None,
    recognizer: "RecognitionInferencer | None" = None,
) -> list[Bout]:
    """Write ``out/<name>/``, whole or not at all. With no model, it holds the motion alone."""
    with (
        result_folder(out / source.name, options.overwrite) as folder,
        closing(FrameLog(folder)) as log,
    ):
        video, poses = open_source(source, options, needs_poses=bool(recognizer or not detector))
        segments, motion = list[Segment](), None
        if poses:
            motion = analyse_motion(
                poses, joints=options.joints, min_twist_deg=options.min_twist_deg
            )
            segments += map(bout_segment, motion[1])
        if recognizer and poses:
            total = len(recognizer.frames_used(video, poses)[0])
            with options.progress(f"{source.name}: actions", total) as advance:
                timeline = recognizer.slide(video, poses, advance)
            segments += recognizer.segments(timeline, poses, options.action_score)
        if detector and video:
            segments += _detect_in_video(detector, video, log, source.name, options)
        elif detector and not recognizer:
            raise InputError(f"{source.path}: a detector needs the video, not only its poses")
        segments.sort(key=lambda segment: segment.start_s)
        detected = log if detector and video else None
        if options.overlay and video:
            indices = (
                frames_at_rate(video.timestamps_s, options.fps)
                if detected
                else overlay_frames(video)
            )
            with options.progress(f"{source.name}: overlay", len(indices)) as advance:
                write_overlay(
                    folder / OVERLAY_FILE, video, indices, segments, poses, detected, advance
                )
        models = _describe(detector=detector, recognizer=recognizer)
        write_video_results(
            folder, source, video, segments, poses=poses, motion=motion, log=detected, models=models
        )
    return motion[1] if motion else []


def analyse_images(
    source: Source, out: Path, options: VideoOptions, detector: "DetectionInferencer"
) -> list[InputError]:
    """Write ``out/<name>/`` for still images. Returns the errors of those that could not be read."""
    failures = []
    root = source.path if source.path.is_dir() else source.path.parent
    with (
        result_folder(out / source.name, options.overwrite) as folder,
        closing(FrameLog(folder)) as log,
        options.progress(source.name, len(source.images)) as advance,
    ):
        for number, path in enumerate(source.images, 1):
            advance()
            try:
                frame = read_image(path)
            except InputError as error:
                failures.append(error)
                continue
            detections = detector.detections(next(detector.detect([frame])))
            regions, name = (
                detector.regions(detections, options.region_score),
                path.relative_to(root).as_posix(),
            )
            overlay = f"overlays/{name}.jpg" if options.overlay else None
            if overlay:
                write_image(folder / overlay, Overlay(frame).regions(regions).frame)
            place = {"image": name, "image_id": number, "overlay": overlay}
            log.add(FrameAnswer(place, regions, [None] * len(regions)), number, detections)
        if len(failures) == len(source.images):
            raise failures[0]
        log.write(folder, ("image", "image_id"))
        write_result(
            folder, {"source": str(source.path), "models": _describe(detector=detector)}, log
        )
    return failures


def write_bouts(out: Path, bouts: Iterable[tuple[Source, Sequence[Bout]]]) -> None:
    """One clip list for all the videos, which `HandClipDataset` reads as it is."""
    header = (
        *REQUIRED_COLUMNS,
        "hand",
        "motion",
        "strokes",
        "degrees",
        "swept_degrees",
        "poses",
        "tool_degrees",
    )
    rows = []
    for source, own in bouts:
        video = source.video or source.path.with_name(
            source.path.name.removesuffix(POSE_SUFFIX) + ".mp4"
        )
        poses = f"{source.name}/{source.name}{POSE_SUFFIX}"
        for bout in own:
            times = round(bout.start_s, 3), round(bout.end_s, 3)
            amounts = bout.strokes, round(bout.degrees), round(bout.swept_degrees)
            rows.append(
                [
                    relative_path(video, out),
                    *times,
                    bout.direction,
                    bout.hand,
                    bout.motion,
                    *amounts,
                    poses,
                    None if bout.tool_degrees is None else round(bout.tool_degrees),
                ]
            )
    write_csv(out / BOUTS_FILE, header, rows)
