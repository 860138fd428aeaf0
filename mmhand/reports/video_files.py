"""The tables and the plot that are written for one video."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.media.video import Video
from mmhand.motion.sight import sight_of
from mmhand.motion.strokes import Bout, HandCurves
from mmhand.reports.video_section import OVERLAY_FILE
from mmhand.results.activity import hand_activity
from mmhand.results.clip_tables import write_tables
from mmhand.results.result_files import (
    FrameLog,
    rounded,
    write_curves,
    write_result,
    write_subtitles,
)
from mmhand.results.segments import Segment
from mmhand.results.sources import Source
from mmhand.results.work_segments import video_named_for

# A long video's curves keep enough points to zoom in on.
_CURVE_POINTS, _CURVE_POINTS_PER_S = 2000, 5
_EVEN_FRAMES_S = 1e-3

Motion = tuple[dict[str, HandCurves], list[Bout]]


def _motion_summary(poses: Poses, motion: Motion) -> dict[str, Any]:
    (curves, bouts), sight = motion, sight_of(poses)
    points = max(_CURVE_POINTS, round(poses.duration_s * _CURVE_POINTS_PER_S))
    shown = slice(None, None, -(-len(poses) // points))
    hands = {
        hand: {
            "seen": poses.seen[:, index].mean(),
            **{k: v[shown].round(1) for k, v in both._asdict().items()},
        }
        for index, (hand, both) in enumerate(curves.items())
    }
    return {
        "estimator": poses.estimator,
        "times_s": poses.timestamps_s[shown],
        **hands,
        "bouts": bouts,
        "judged": sight.enough,
        "notes": sight.notes,
    }


def describe_recording(
    video: Video | None, poses: Poses | None, played: np.ndarray | None = None
) -> dict[str, Any]:
    """A result's keys that need no model. `played` are the overlay's frames, if there is one."""
    timed = video or poses
    assert timed is not None
    times_s = timed.timestamps_s if played is None else timed.timestamps_s[played]
    fps = (len(times_s) - 1) / np.ptp(times_s) if len(times_s) > 1 else timed.fps
    keys = {
        "size": video.size if video else poses and poses.image_size,
        "duration_s": timed.duration_s,
        "fps": fps,
    }
    if np.abs(times_s - np.arange(len(times_s)) / round(fps, 4)).max() > _EVEN_FRAMES_S:
        keys["frame_times_s"] = times_s
    if video:
        keys["fingerprint"] = video.fingerprint
    if poses:
        keys["activity"] = {hand: hand_activity(poses, i) for i, hand in enumerate(HANDS)}
    return keys


def write_video_results(
    folder: Path,
    source: Source,
    video: Video | None,
    segments: Sequence[Segment],
    *,
    link: str,
    poses_name: str,
    cycle_start: str | None = None,
    played: np.ndarray | None = None,
    poses: Poses | None = None,
    motion: Motion | None = None,
    log: FrameLog | None = None,
    models: dict[str, Any] | None = None,
) -> None:
    """All but the poses, and the overlay, which is named in the result if it is in `folder`.

    `link` is the path from the result to the video.
    """
    from mmhand.reports.plots import plot_motion  # Matplotlib is slow to import

    playable = link if video and video.path.is_file() else None
    summary = {
        "source": str(source.path),
        **describe_recording(video, poses, played),
        "video": OVERLAY_FILE if (folder / OVERLAY_FILE).exists() else playable,
        "models": models or {},
        "segments": segments,
        "motion": _motion_summary(poses, motion) if poses and motion else None,
        "cycle_start": cycle_start,
        "clip_list": {
            "video": video_named_for(Path(link)).as_posix(),
            "poses": poses and poses_name,
            "fps": video.fps if video and video.path.is_dir() else None,
        },
    }
    if poses and motion:
        write_curves(folder, poses.timestamps_s, motion[0])
        plot_motion(folder / "motion.png", poses.timestamps_s, *motion)
    if log:
        log.write(folder, ("frame", "time_s"))
    write_subtitles(folder, segments)
    write_tables(folder, rounded(summary))
    write_result(folder, summary, log)
