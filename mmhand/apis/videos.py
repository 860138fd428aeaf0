"""From one input to the files of its answers."""

import shutil
from collections import deque
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmhand.apis.video_inputs import VideoOptions, estimate_poses, open_source
from mmhand.errors import InputError
from mmhand.media.images import read_image, write_image
from mmhand.media.poses import Poses, load_poses
from mmhand.media.video import Video, frames_at_rate
from mmhand.motion.strokes import analyse_motion
from mmhand.outputs import Owner
from mmhand.reports.drawing import Overlay
from mmhand.reports.overlay_video import Draw, overlay_frames, overlay_writer, shrunk
from mmhand.reports.video_files import write_video_results
from mmhand.reports.video_section import OVERLAY_FILE
from mmhand.results.cvat_files import write_cvat_for_images, write_cvat_for_video
from mmhand.results.folder import Result
from mmhand.results.result_files import FrameAnswer, FrameLog, write_result
from mmhand.results.segments import Segment, bout_segment
from mmhand.results.sources import Source
from mmhand.results.tracks import RegionTracker

if TYPE_CHECKING:
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.apis.recognition_inferencer import RecognitionInferencer


def _watch(
    video: Video,
    indices: np.ndarray,
    detector: "DetectionInferencer | None",
    draw: Draw | None,
    log: FrameLog,
    name: str,
    options: VideoOptions,
) -> list[Segment]:
    """Decodes the frames once, for the detector and the overlay. Returns the regions' segments."""
    edges_s, tracker = np.append(video.timestamps_s[indices], video.duration_s), RegionTracker()
    undrawn: deque[np.ndarray] = deque()  # a detector takes a batch before it answers

    def kept(frame: np.ndarray) -> np.ndarray:
        undrawn.extend([shrunk(frame)] if draw else [])
        return frame

    frames = map(kept, video.frames(indices))
    samples = detector.detect(frames, options.batch_size) if detector else frames
    with options.progress(f"{name}: {'regions' if detector else 'overlay'}", len(indices)) as tick:
        for step, sample in enumerate(samples):
            regions, (time_s, end_s) = [], edges_s[step : step + 2].tolist()
            if detector:
                detections, frame = detector.detections(sample), int(indices[step])
                regions = detector.regions(detections, options.region_score)
                place, tracks = (
                    {"frame": frame, "time_s": time_s},
                    tracker.add(regions, time_s, end_s),
                )
                log.add(FrameAnswer(place, regions, tracks), frame + 1, detections)
            if draw:
                draw(undrawn.popleft(), time_s, regions)
            tick()
    return tracker.finish()


def _describe(**models: Any) -> dict[str, Any]:
    return {
        role: {"checkpoint": m.loaded.path, "classes": m.classes} for role, m in models.items() if m
    }


def _video_and_poses(
    source: Source, result: Result, options: VideoOptions, needs_poses: bool
) -> tuple[Video | None, Poses | None]:
    """The poses are saved at once, so that a run which is stopped need not estimate them again."""
    outputs, (video, (path, poses, stale)) = result.outputs, open_source(source, options)
    outputs.protect([path])
    note = None
    if video and needs_poses and poses is None:
        note = f"{video.fingerprint} {options.pose_settings}"
        is_saved = outputs.note(result.poses) == note and not options.overwrite
        if is_saved and outputs.owner(result.poses) is Owner.MMHAND:
            return video, load_poses(result.poses)
        outputs.check(result.poses)
        poses = estimate_poses(video, options, result.name, stale)
    if poses and not (path and result.poses.exists() and path.samefile(result.poses)):
        with outputs.file(result.poses, note=note) as partial:
            if path and not options.mirrored:
                shutil.copyfile(path, partial)  # packing an hour's poses again takes seconds
            else:
                poses.save(partial)
    return video, poses


def analyse_video(
    source: Source,
    result: Result,
    folder: Path,
    options: VideoOptions,
    detector: "DetectionInferencer | None" = None,
    recognizer: "RecognitionInferencer | None" = None,
) -> None:
    """Fill `folder`, which stands in for the result's. With no model, it gets the motion alone."""
    if detector and not recognizer and source.video is None:
        raise InputError(f"{source.path}: a detector needs the video, not only its poses")
    video, poses = _video_and_poses(source, result, options, bool(recognizer or not detector))
    segments, motion = list[Segment](), None
    if poses:
        motion = analyse_motion(poses, joints=options.joints, min_twist_deg=options.min_twist_deg)
        segments += map(bout_segment, motion[1])
    if recognizer and poses:
        windows = recognizer.windows(video, poses)
        with options.progress(f"{result.name}: actions", len(windows)) as advance:
            segments += recognizer.segments(windows.timeline(advance), poses, options.action_score)
    segments.sort(key=lambda segment: segment.start_s)
    with closing(FrameLog(folder)) as log:
        played, detected = None, log if detector and video else None
        if video and (detector or options.overlay):
            indices = frames_at_rate(video.timestamps_s, options.fps)
            indices = indices if detector else overlay_frames(video)
            played = indices if options.overlay else None
            writer = overlay_writer(folder / OVERLAY_FILE, video, len(indices), segments, poses)
            with writer if options.overlay else nullcontext() as draw:
                tracked = _watch(video, indices, detector, draw, log, result.name, options)
            segments = sorted(segments + tracked, key=lambda segment: segment.start_s)
        if detector and video and options.cvat:
            write_cvat_for_video(folder, log, detector.classes, video)
        write_video_results(
            folder,
            source,
            video,
            segments,
            link=result.place_of(source),
            poses_name=result.poses.name,
            cycle_start=options.cycle_start,
            played=played,
            poses=poses,
            motion=motion,
            log=detected,
            models=_describe(detector=detector, recognizer=recognizer),
        )


def analyse_images(
    source: Source, folder: Path, options: VideoOptions, detector: "DetectionInferencer"
) -> list[InputError]:
    """Fill `folder` for still images. Returns the errors of those that could not be read."""
    failures = []
    root = source.path if source.path.is_dir() else source.path.parent
    with (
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
            regions = detector.regions(detections, options.region_score)
            name = path.relative_to(root).as_posix()
            overlay = f"overlays/{name}.jpg" if options.overlay else None
            if overlay:
                write_image(folder / overlay, Overlay(frame).regions(regions).frame)
            place = {"image": name, "image_id": number, "overlay": overlay}
            log.add(FrameAnswer(place, regions, [None] * len(regions)), number, detections)
        if len(failures) == len(source.images):
            raise failures[0]
        log.write(folder, ("image", "image_id"))
        if options.cvat:
            write_cvat_for_images(folder, log, detector.classes, root)
        write_result(
            folder, {"source": str(source.path), "models": _describe(detector=detector)}, log
        )
    return failures
