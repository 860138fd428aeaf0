"""A small copy of a video, with the answers drawn on it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from mmhand.media.poses import HANDS, Poses
from mmhand.media.video import Video, fitted_size, frames_at_rate
from mmhand.media.writer import video_writer
from mmhand.reports.drawing import COLOURS, GREEN, Overlay
from mmhand.results.regions import DetectedRegion
from mmhand.results.result_files import caption
from mmhand.results.segments import Segment

_MAX_SIDE = 960
_MAX_FPS = 30.0
# Each step back by a frame decodes from the keyframe before it.
_KEYFRAME_EVERY = 60

# Takes a frame from `shrunk`, its time in seconds, and its regions.
Draw = Callable[[np.ndarray, float, Sequence[DetectedRegion]], None]


def overlay_frames(video: Video) -> np.ndarray:
    """The frames that an overlay shows, where no detector has chosen them."""
    return frames_at_rate(video.timestamps_s, _MAX_FPS)


def shrunk(frame: np.ndarray) -> np.ndarray:
    """To the overlay's size. Halving first keeps it smooth, in a third of the decoder's time."""
    size = fitted_size((frame.shape[1], frame.shape[0]), _MAX_SIDE)
    while frame.shape[1] > 2 * size[0]:
        frame = cv2.resize(frame, (frame.shape[1] // 2, max(frame.shape[0] // 2, 1)))
    return cv2.resize(frame, size)


@contextmanager
def overlay_writer(
    path: Path, video: Video, count: int, segments: Sequence[Segment], poses: Poses | None
) -> Iterator[Draw]:
    """For `count` of the video's frames. The `segments` are shown as captions."""
    size, fps = fitted_size(video.size, _MAX_SIDE), count / video.duration_s
    spans = np.reshape([segment[2:4] for segment in segments], (-1, 2))

    def draw(frame: np.ndarray, time_s: float, regions: Sequence[DetectedRegion]) -> None:
        overlay = Overlay(frame, size[0] / video.size[0])
        now = np.flatnonzero((spans[:, 0] <= time_s) & (time_s < spans[:, 1])).tolist()
        lines = [(caption(segments[i]), COLOURS.get(segments[i].hand or "", GREEN)) for i in now]
        if poses is not None:
            at = max(int(np.searchsorted(poses.timestamps_s, time_s + 1e-3)) - 1, 0)
            joints = poses.in_video(at) * np.divide(video.size, poses.image_size)
            overlay.hands(joints)
            missing = [hand for hand, own in zip(HANDS, joints) if np.isnan(own[0, 0])]
            lines += [(f"{hand}: not seen", "#555555") for hand in missing]
        write(overlay.captions(lines).regions(regions).frame, time_s)

    with video_writer(path, size, fps, crf=27, keyframe_every=_KEYFRAME_EVERY, quick=True) as write:
        yield draw
