"""The one reader of videos and frame folders: upright, frame-exact and streaming."""

import functools
import gc
import itertools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.media.fingerprint import fingerprint
from mmhand.media.images import (
    check_frame_size,
    image_size,
    is_image_file,
    list_images,
    read_image,
    shared_bit_depth,
)
from mmhand.media.truncation import is_cut_short
from mmhand.media.video_index import index_video, packets_from

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".lrv", ".mxf", ".ogv", ".webm", ".wmv"}
)
FRAME_FOLDER_FPS = 30.0

# Times in annotations are rounded to the millisecond.
_TIME_TOLERANCE_S = 1e-3
# Containers that hold their own frames. A playlist or a concat list would have FFmpeg open others.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mxf,ogg,asf,flv,h264,hevc,gif"
# Scalers leave ratios such as 1280:1281 behind when they round a side to an even number.
_SQUARE_TOLERANCE = 0.01

Size = tuple[int, int]
_IS_OLD_PYAV = int(av.__version__.split(".")[0]) < 19
# Cameras write tags that are not UTF-8, which an old PyAV needs telling to let pass.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if _IS_OLD_PYAV else {}
_has_decoded = threading.Event()


def _free_decoders() -> None:
    """An old PyAV leaves them to the collector. A forked one would wait on their threads for ever."""
    if _has_decoded.is_set():
        _has_decoded.clear()
        gc.collect()


if _IS_OLD_PYAV and hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_free_decoders)


def frames_between(timestamps_s: np.ndarray, start_s: float, end_s: float) -> range:
    """The frames shown from `start_s` up to `end_s`; for a shorter span, the one on screen."""
    first, stop = np.searchsorted(timestamps_s, np.array([start_s, end_s]) - _TIME_TOLERANCE_S)
    return range(first, stop) if first < stop else range(max(first - 1, 0), max(first, 1))


def frame_rate(timestamps_s: np.ndarray) -> float:
    """The typical frames a second."""
    steps = np.diff(timestamps_s)
    return 1 / float(np.median(steps)) if len(steps) else FRAME_FOLDER_FPS


def frames_at_rate(timestamps_s: np.ndarray, fps: float | None) -> np.ndarray:
    """Indices of the first frame in each 1 / `fps` seconds; of all frames for None."""
    if fps is None or fps >= 0.99 * frame_rate(timestamps_s):
        return np.arange(len(timestamps_s))
    return np.unique(np.floor((timestamps_s + _TIME_TOLERANCE_S) * fps), return_index=True)[1]


def fitted_size(size: Size, max_side: int) -> Size:
    """`size`, scaled down if its longer side is past `max_side`."""
    scale = min(max_side / max(size), 1.0)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class Video(ABC):
    """Frames as upright RGB arrays, (height, width, 3) uint8.

    No file stays open between reads, so a Video can cross into forked workers.

    Attributes:
        timestamps_s: (frames,) presentation times, from 0 at the first frame.
        size: upright width and height as a player shows them, in square pixels.
        stored_size: upright width and height in the file's own pixels, which may not be square.
    """

    path: Path
    timestamps_s: np.ndarray
    size: Size
    stored_size: Size

    def __len__(self) -> int:
        return len(self.timestamps_s)

    @functools.cached_property
    def fps(self) -> float:
        return frame_rate(self.timestamps_s)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Of the content: it survives moving and renaming."""
        return fingerprint(self.path)

    @property
    def duration_s(self) -> float:
        return float(self.timestamps_s[-1]) + 1 / self.fps

    def frames(
        self, indices: Iterable[int] | None = None, *, size: Size | None = None
    ) -> Iterator[np.ndarray]:
        """Stream the frames at rising `indices` (all by default), scaled to `size`."""
        wanted = list(range(len(self)) if indices is None else map(int, indices))
        if wanted and not 0 <= min(wanted) <= max(wanted) < len(self):
            bad = min(wanted) if min(wanted) < 0 else max(wanted)
            raise InputError(f"{self.path}: has {len(self)} frames, so no frame {bad}")
        if any(later <= earlier for earlier, later in itertools.pairwise(wanted)):
            raise ValueError("indices must rise; `read` takes any order")
        return self._frames(wanted, size or self.size)

    def read(self, indices: Iterable[int], *, size: Size | None = None) -> np.ndarray:
        """(len(indices), height, width, 3): frames in any order, each decoded once."""
        wanted = np.fromiter(indices, dtype=np.int64)
        width, height = size or self.size
        clip = np.empty((len(wanted), height, width, 3), np.uint8)
        distinct = np.unique(wanted)
        for index, frame in zip(distinct, self.frames(distinct, size=size)):
            clip[np.flatnonzero(wanted == index)] = frame
        return clip

    @abstractmethod
    def _frames(self, indices: list[int], size: Size) -> Iterator[np.ndarray]: ...


class FrameFolder(Video):
    """Images in the order of the numbers in their names."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path = path
        self.names = [image.name for image in list_images(path)]
        if not self.names:
            raise InputError(f"{path}: the folder holds no images")
        self.timestamps_s = np.arange(len(self.names)) / fps
        self.size = self.stored_size = image_size(path / self.names[0])

    @functools.cached_property
    def _bit_depth(self) -> int:
        return shared_bit_depth([self.path / name for name in self.names])

    def _frames(self, indices: list[int], size: Size) -> Iterator[np.ndarray]:
        for index in indices:
            path = self.path / self.names[index]
            yield read_image(path, size=size, least_bit_depth=lambda: self._bit_depth)


class VideoFile(Video):
    """A file's first video stream."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path = path
        self._threads = threads
        # Threads that each take a frame would decode more than the index asks for.
        self._thread_type = "SLICE"
        with self._open() as (container, stream):
            check_frame_size(path, stream.codec_context.width, stream.codec_context.height)
            self._index, first = index_video(path, container, stream)
            # FFmpeg's choice: the container's ratio, or else the codec's.
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
        # With those threads, an old PyAV also takes a field that follows a frame for damaged.
        if not (_IS_OLD_PYAV and self._index.has_fields):
            self._thread_type = "AUTO"
        self.timestamps_s = self._index.timestamps_s
        self._transposed, self._steps = _orientation(first)
        stored = shown = first.width, first.height
        if abs(pixel_aspect - 1) > _SQUARE_TOLERANCE:
            shown = max(round(first.width * pixel_aspect), 1), first.height
            check_frame_size(path, *shown)
        self.size = shown[::-1] if self._transposed else shown
        self.stored_size = stored[::-1] if self._transposed else stored

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            with av.open(
                f"file:{self.path}",
                container_options={"format_whitelist": _CONTAINERS},
                **_ANY_TAGS,
            ) as container:
                if not container.streams.video:
                    raise InputError(f"{self.path}: holds no video stream")
                stream = container.streams.video[0]
                if stream.codec_context is None:
                    raise InputError(f"{self.path}: its video is in a format with no decoder")
                stream.codec_context.thread_type = self._thread_type
                stream.codec_context.thread_count = self._threads
                try:
                    yield container, stream
                finally:
                    # A busy decoder is freed under the GIL, which its threads need if PyAV's log
                    # is on (older torchvisions turn it on). Flushing waits for them without it.
                    stream.codec_context.flush_buffers()
                    _has_decoded.set()
        except av.FFmpegError as error:
            # An MP4 file mostly has its index last, and does not open without it.
            if not isinstance(error, OSError) and is_cut_short(self.path, "mov"):
                raise InputError(f"{self.path}: is cut short, and its index is lost") from None
            raise InputError(f"{self.path}: not a readable video ({error.strerror})") from None

    def _frames(self, indices: list[int], size: Size) -> Iterator[np.ndarray]:
        width, height = size[::-1] if self._transposed else size
        reformatter = VideoReformatter()
        top_field = _TopField()
        pts = self._index.pts
        frames = (
            self._decode_by_count(indices) if pts is None else self._decode_by_time(pts[indices])
        )
        done = 0
        try:
            for frame in frames:
                if frame.is_corrupt:
                    break
                picture = top_field(frame) if frame.interlaced_frame else frame
                scaled = reformatter.reformat(picture, width, height, "rgb24").to_ndarray()
                upright = scaled.transpose(1, 0, 2) if self._transposed else scaled
                yield np.ascontiguousarray(upright[:: self._steps[0], :: self._steps[1]])
                done += 1
        except InputError:
            pass  # reported below, with the place
        if done < len(indices):
            index = indices[done]
            raise InputError(
                f"{self.path}: frame {index} (at {self.timestamps_s[index]:.2f} s) "
                "cannot be decoded; the file is damaged there"
            )

    def _decode_by_count(self, indices: list[int]) -> Iterator[av.VideoFrame]:
        wanted = set(indices)
        with self._open() as (container, stream):
            frames = _decode(packets_from(container, stream), stream)
            numbered = zip(range(max(indices, default=-1) + 1), frames)
            yield from (frame for index, frame in numbered if index in wanted)

    def _decode_by_time(self, targets: np.ndarray) -> Iterator[av.VideoFrame]:
        """Stops early at a frame that is not there."""
        keyframes = self._index.keyframes
        groups = np.searchsorted(keyframes, targets, side="right") - 1
        # Decode straight on into the next group of pictures, and seek over any more than that.
        for run in np.split(np.arange(len(targets)), np.flatnonzero(np.diff(groups) > 1) + 1):
            pending = targets[run].tolist()[::-1]
            # Some containers seek a little late: then try from the keyframe before, or the start.
            for group in (groups[run[0]], groups[run[0]] - 1, 0) if pending else ():
                with self._open() as (container, stream):
                    start = int(keyframes[group]) if group > 0 else None
                    packets = packets_from(container, stream, start)
                    # A second field has a time of its own, which nobody asks for.
                    wanted_pts = None if self._index.has_fields else set(pending)
                    for frame in _decode(packets, stream, wanted_pts):
                        if frame.pts == pending[-1]:
                            pending.pop()
                            yield frame
                        if not pending or (frame.pts or 0) > pending[-1]:
                            break
                if len(pending) < len(run):
                    break
            if pending:
                return


def _decode(
    packets: Iterable[av.Packet],
    stream: av.VideoStream,
    wanted_pts: set[int] | None = None,
) -> Iterator[av.VideoFrame]:
    """Decodes on, but for the frames that are not wanted and that no other is built on."""
    # In HEVC, a "non-reference" frame may still serve a higher temporal layer.
    can_skip = stream.codec_context.name == "h264"
    for packet in packets:
        if can_skip and wanted_pts is not None:
            unwanted = packet.pts is not None and packet.pts not in wanted_pts
            stream.codec_context.skip_frame = "NONREF" if unwanted else "DEFAULT"
        yield from stream.decode(packet)


class _TopField:
    """Every second row of an interlaced frame, whose two fields would show a moving hand combed.

    Finer methods draw on the neighbouring frames, so their result depends on where reading began.
    """

    def __init__(self) -> None:
        self._graphs: dict[tuple[int, int, str], av.filter.Graph] = {}

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        layout = frame.width, frame.height, frame.format.name
        if layout not in self._graphs:
            graph = self._graphs[layout] = av.filter.Graph()
            settings = "video_size={}x{}:pix_fmt={}:time_base=1/1".format(*layout)
            colours = f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
            source = graph.add("buffer", settings + colours)
            graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
        self._graphs[layout].vpush(frame)
        return self._graphs[layout].vpull()


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, int]]:
    """Whether to swap rows with columns, and then the step (1 or -1) along rows and columns."""
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")  # a buffer, whatever its stubs say
    if matrix is None:
        return False, (1, 1)
    # It maps (x, y) to (a x + c y, b x + d y), which covers quarter turns and mirrors alike.
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, (-1 if down < 0 else 1, -1 if across < 0 else 1)


@functools.lru_cache(maxsize=256)
def _open_cached(path: Path, fps: float, threads: int, version: tuple[int, int]) -> Video:
    return FrameFolder(path, fps) if path.is_dir() else VideoFile(path, threads)


def open_video(path: PathLike, *, folder_fps: float = FRAME_FOLDER_FPS, threads: int = 0) -> Video:
    """Open a video file, or a folder of frames filmed at `folder_fps`.

    `threads` is the decoder's; 0 uses every core.
    """
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return _open_cached(Path(path), folder_fps, threads, (status.st_mtime_ns, status.st_size))


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def video_stem(path: Path) -> str:
    """A file's name without its suffix, or a frame folder's whole name."""
    return path.stem if is_video_file(path) else path.name


def find_videos(path: Path) -> dict[Path, Path]:
    """Each video file and frame folder at or below `path`, with its name relative to `path`.

    A folder with videos in it is not a frame folder, whatever photographs lie among them.
    """
    if not path.is_dir():
        return {path: Path(path.stem)}
    found = {}
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = [Path(folder, name) for name in sorted(names)]
        videos = list(filter(is_video_file, files))
        found.update({video: video.relative_to(path).with_suffix("") for video in videos})
        if not videos and sum(map(is_image_file, files)) > 1:
            inner = Path(folder).relative_to(path)
            found[Path(folder)] = inner if inner.parts else Path(path.resolve().name)
    return found
