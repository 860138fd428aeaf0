"""Writes H.264 video that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np

from mmhand.files import PathLike, atomic_path

_TIME_BASE = Fraction(1, 90000)


@contextmanager
def video_writer(
    path: PathLike, size: tuple[int, int], fps: float, *, crf: int = 20, keyframe_every: int = 250
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield ``write(frame, time_s)`` for RGB frames. The file appears only once it is whole."""
    with (
        atomic_path(path) as partial,
        av.open(f"file:{partial}", "w", container_options={"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={"preset": "veryfast", "crf": str(crf), "g": str(keyframe_every)},
        )
        # Browsers need 4:2:0, which needs even sides.
        stream.width, stream.height = (side + side % 2 for side in size)
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _TIME_BASE

        def write(image: np.ndarray, time_s: float) -> None:
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = round(time_s / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
