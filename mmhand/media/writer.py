"""Writes H.264 video that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np

from mmhand.files import PathLike, atomic_path

_TIME_BASE = Fraction(1, 90000)
# Twice as fast as "veryfast". The two tools that it turns back on halve the file and hide its blocks.
_QUICK = {"preset": "ultrafast", "x264-params": "cabac=1:deblock=0,0"}


@contextmanager
def video_writer(
    path: PathLike,
    size: tuple[int, int],
    fps: float,
    *,
    crf: int = 20,
    keyframe_every: int = 250,
    quick: bool = False,
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield ``write(frame, time_s)`` for RGB frames. The file appears only once it is whole."""
    with (
        atomic_path(path) as partial,
        av.open(f"file:{partial}", "w", container_options={"movflags": "faststart"}) as container,
    ):
        effort = _QUICK if quick else {"preset": "veryfast"}
        stream = container.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={**effort, "crf": str(crf), "g": str(keyframe_every)},
        )
        # Browsers need 4:2:0, which needs even sides.
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, codec.time_base = "yuv420p", _TIME_BASE
        if quick:  # a frame for each thread, which goes on while the next is drawn
            codec.thread_type = "FRAME"

        def write(image: np.ndarray, time_s: float) -> None:
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = round(time_s / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
