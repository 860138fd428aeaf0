"""Hand poses from video: the model's file, and the work spread over the cores."""

import os
import shutil
import threading
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhand import __version__
from mmhand.cores import usable_cores
from mmhand.errors import InputError
from mmhand.files import PathLike, atomic_path, cache_folder
from mmhand.media.poses import Poses
from mmhand.media.video import Video, frames_at_rate
from mmhand.tracking.networks import HandNetworks
from mmhand.tracking.pair import working_pair
from mmhand.tracking.recording import Recording

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/"
    "float16/1/hand_landmarker.task"
)
MODEL_VARIABLE = "MMHAND_HAND_MODEL"

# Pieces of a fixed length, so that the result does not depend on the number of cores.
_FRAMES_PER_PIECE = 240
_PALM = [0, 5, 9, 13, 17]


def find_model(model: PathLike | None = None) -> Path:
    """`model`, or the file that ``MMHAND_HAND_MODEL`` names, or a copy downloaded once."""
    if given := model or os.environ.get(MODEL_VARIABLE):
        if not Path(given).is_file():
            raise InputError(f"{given}: no such hand landmarker model")
        return Path(given)
    path = cache_folder() / "hand_landmarker.task"
    if not path.is_file():
        try:
            with (
                urllib.request.urlopen(MODEL_URL, timeout=30) as response,
                atomic_path(path) as partial,
                partial.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
                if getattr(response, "length", 0):
                    raise OSError("the download was cut short")
        except OSError as error:
            raise InputError(
                f"cannot download the hand landmarker ({error}). Fetch {MODEL_URL} on another "
                f"machine and save it as {path}, or name it with --model."
            ) from None
    return path


class PoseEstimator:
    """Spreads videos, and the pieces of a long one, over `jobs` threads (by default every core).

    Args:
        fps: estimate this many frames a second; None is every frame.
        mirrored: the videos show a mirror image, as a selfie camera's may.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        fps: float | None = None,
        jobs: int | None = None,
        mirrored: bool = False,
    ) -> None:
        self._model, self._fps, self._mirrored = find_model(model), fps, mirrored
        self._jobs = jobs or usable_cores()
        self._networks = HandNetworks(self._model)  # a wrong model fails once, not for every video

    def _scan(self, recording: Recording, piece: range, on_frame: Callable[[], None]) -> None:
        recording.scan(HandNetworks(self._model), piece, on_frame)

    def _poses(self, recording: Recording) -> Poses:
        video = recording.video
        for first in range(_FRAMES_PER_PIECE, len(recording.finds), _FRAMES_PER_PIECE):
            recording.join(self._networks, first)
        name = f"mmhand {__version__} tracker"
        poses = working_pair(recording.finds, recording.times_s, recording.size, name)
        # Of a hand that only reaches into the picture, the network makes up the palm.
        palm = poses.keypoints_2d[:, :, _PALM]
        guessed = poses.clear & (((palm >= 0) & (palm < recording.size)).all(-1).mean(-1) < 0.5)
        poses = replace(
            poses,
            keypoints_3d=np.where(guessed[..., None, None], np.nan, poses.keypoints_3d),
            scores=np.where(guessed, poses.scores / 2, poses.scores),
            keypoints_2d=poses.keypoints_2d * np.divide(video.size, recording.size, dtype="f4"),
            image_size=video.size,
            video_fingerprint=video.fingerprint,
        )
        return poses.with_mirrored(self._mirrored)

    def estimate_all(
        self, videos: Sequence[Video], on_frame: Callable[[], None] = lambda: None
    ) -> Iterator[Poses | InputError]:
        """Each video's poses, in order, or why it has none. `on_frame` is called from any thread."""
        stop, pool = threading.Event(), ThreadPoolExecutor(self._jobs)
        queue: list[tuple[Recording, list[Future[None]]]] = []

        def finish() -> Poses | InputError:
            recording, pieces = queue.pop(0)
            try:
                for piece in pieces:
                    piece.result()
                return self._poses(recording)
            except InputError as error:
                for piece in pieces:
                    piece.cancel()
                return error

        with ExitStack() as stack:
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(stop.set)
            for video in videos:
                recording = Recording(video, frames_at_rate(video.timestamps_s, self._fps), stop)
                frames = range(len(recording.finds))
                pieces = [
                    pool.submit(self._scan, recording, frames[f : f + _FRAMES_PER_PIECE], on_frame)
                    for f in frames[::_FRAMES_PER_PIECE]
                ]
                queue.append((recording, pieces))
                # Enough waiting work to fill the cores, and no more poses in memory than that.
                while sum(len(waiting) for _, waiting in queue[1:]) >= self._jobs:
                    yield finish()
            while queue:
                yield finish()

    def estimate(self, video: Video, on_frame: Callable[[], None] = lambda: None) -> Poses:
        (result,) = self.estimate_all([video], on_frame)
        if isinstance(result, InputError):
            raise result
        return result
