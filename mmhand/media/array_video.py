"""Frames that are in memory already, as a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmhand.errors import InputError
from mmhand.media.video import Size, Video


class ArrayVideo(Video):
    """`frames` is (frames, height, width, 3) uint8 RGB, filmed at `fps`."""

    def __init__(self, frames: np.ndarray, fps: float) -> None:
        if frames.dtype != np.uint8 or frames.shape[3:] != (3,) or not frames.size:
            raise InputError(
                f"a video is (frames, height, width, 3) uint8, not {frames.shape} {frames.dtype}"
            )
        self.path, self.size = Path("array"), (frames.shape[2], frames.shape[1])
        self.stored_size = self.size
        self.timestamps_s, self._array = np.arange(len(frames)) / fps, frames
        self.fingerprint = ""  # no file's

    def _frames(self, indices: list[int], size: Size) -> Iterator[np.ndarray]:
        import cv2  # slow to import

        for frame in (np.ascontiguousarray(self._array[index]) for index in indices):
            yield (
                frame
                if size == self.size
                else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
            )
