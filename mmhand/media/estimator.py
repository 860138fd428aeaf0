"""Hand poses from video, with MediaPipe's hand landmarker."""

import os
import shutil
import threading
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.errors import InputError
from mmhand.files import PathLike, atomic_path
from mmhand.media.identity import Hand, HandTracker
from mmhand.media.poses import Poses
from mmhand.media.video import Video, fitted_size, frames_at_rate

MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/hand_landmarker/hand_landmarker/"
    "float16/1/hand_landmarker.task"
)
MODEL_VARIABLE = "MMHAND_HAND_MODEL"

# The landmarker sees each hand at 224 px, so larger frames only cost time.
_MAX_SIDE = 1280
# Pieces of a fixed length, so that the result does not depend on the number of cores.
_FRAMES_PER_PIECE = 240
# A hand that is already being followed is easier to keep than a new one is to find.
_WARM_UP_FRAMES = 12
# Under MediaPipe's 0.5, since a hand around a tool is half hidden.
_FIND_CONFIDENCE, _KEEP_CONFIDENCE = 0.2, 0.15


def find_model(model: PathLike | None = None) -> Path:
    """`model`, or the file that ``MMHAND_HAND_MODEL`` names, or a copy downloaded once."""
    if given := model or os.environ.get(MODEL_VARIABLE):
        if not Path(given).is_file():
            raise InputError(f"{given}: no such hand landmarker model")
        return Path(given)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "mmhand" / "hand_landmarker.task"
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


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """MediaPipe reports its use to Google and has no switch, but its libcurl obeys a proxy.

    With one that it cannot parse, it opens no connection. `putenv` leaves ``os.environ``, which
    Python's own clients read, as it is.
    """
    blocked = {"https_proxy": "none://", "no_proxy": "none"}
    for name, value in blocked.items():
        os.putenv(name, value)
    try:
        yield
    finally:
        for name in blocked:
            os.putenv(name, os.environ[name]) if name in os.environ else os.unsetenv(name)


def _landmarker(model: Path) -> Any:
    from mediapipe.tasks.python import BaseOptions, vision

    options = vision.HandLandmarkerOptions(
        base_options=BaseOptions(model_asset_buffer=model.read_bytes()),
        running_mode=vision.RunningMode.VIDEO,
        num_hands=2,
        min_hand_detection_confidence=_FIND_CONFIDENCE,
        min_hand_presence_confidence=_KEEP_CONFIDENCE,
        min_tracking_confidence=_KEEP_CONFIDENCE,
    )
    try:
        return vision.HandLandmarker.create_from_options(options)
    except (RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{model}: not a hand landmarker's .task file ({cause})") from None


def _hands(result: Any, size: tuple[int, int]) -> list[Hand]:
    hands = []
    for world, image, (side, *_) in zip(
        result.hand_world_landmarks, result.hand_landmarks, result.handedness
    ):
        points_3d = np.array([(point.x, point.y, point.z) for point in world])
        points_2d = np.array([(point.x, point.y) for point in image]) * size
        # The Tasks API names the true hand in unmirrored video; the old one said the reverse.
        p_right = side.score if side.category_name == "Right" else 1 - side.score
        hands.append(Hand(points_3d, points_2d, p_right, side.score))
    return hands


def usable_cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


class PoseEstimator:
    """Spreads videos, and the pieces of a long one, over `jobs` threads (by default every core).

    Args:
        fps: estimate this many frames a second; None is every frame.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        fps: float | None = None,
        jobs: int | None = None,
    ) -> None:
        import mediapipe

        self._model, self._fps = find_model(model), fps
        self._jobs = jobs or usable_cores()
        self._name = f"mediapipe {mediapipe.__version__} hand landmarker"
        with _without_telemetry():
            _landmarker(self._model).close()  # a wrong model fails once, not for every video

    def _run_piece(
        self,
        video: Video,
        indices: np.ndarray,
        first: int,
        tracker: HandTracker,
        stop: threading.Event,
        on_frame: Callable[[], None],
    ) -> None:
        import mediapipe

        places = range(
            max(first - _WARM_UP_FRAMES, 0), min(first + _FRAMES_PER_PIECE, len(indices))
        )
        frames = video.frames(indices[places], size=fitted_size(video.size, _MAX_SIDE))
        last_ms = -1
        with _landmarker(self._model) as landmarker:
            for place, frame in zip(places, frames):
                if stop.is_set():
                    return
                last_ms = max(round(video.timestamps_s[indices[place]] * 1000), last_ms + 1)
                image = mediapipe.Image(mediapipe.ImageFormat.SRGB, frame)
                result = landmarker.detect_for_video(image, last_ms)
                if place >= first:
                    tracker.add(place, _hands(result, video.size))
                    on_frame()

    def estimate_all(
        self, videos: Sequence[Video], on_frame: Callable[[], None] = lambda: None
    ) -> Iterator[Poses | InputError]:
        """Each video's poses, in order, or why it has none. `on_frame` is called from any thread."""
        stop, pool = threading.Event(), ThreadPoolExecutor(self._jobs)
        queue: list[tuple[Video, HandTracker, list[Future[None]]]] = []

        def finish() -> Poses | InputError:
            video, tracker, pieces = queue.pop(0)
            try:
                for piece in pieces:
                    piece.result()
            except InputError as error:
                for piece in pieces:
                    piece.cancel()
                return error
            return replace(tracker.poses(self._name), video_fingerprint=video.fingerprint)

        with ExitStack() as stack:
            stack.enter_context(_without_telemetry())
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(stop.set)
            for video in videos:
                indices = frames_at_rate(video.timestamps_s, self._fps)
                tracker = HandTracker(video.timestamps_s[indices], video.size)
                firsts = range(0, len(indices), _FRAMES_PER_PIECE)
                pieces = [
                    pool.submit(self._run_piece, video, indices, f, tracker, stop, on_frame)
                    for f in firsts
                ]
                queue.append((video, tracker, pieces))
                # Enough waiting work to fill the cores, and no more poses in memory than that.
                while sum(len(waiting) for *_, waiting in queue[1:]) >= self._jobs:
                    yield finish()
            while queue:
                yield finish()

    def estimate(self, video: Video, on_frame: Callable[[], None] = lambda: None) -> Poses:
        (result,) = self.estimate_all([video], on_frame)
        if isinstance(result, InputError):
            raise result
        return result
