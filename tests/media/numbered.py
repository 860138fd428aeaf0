"""Videos whose frames show their own numbers."""

from fractions import Fraction

import av
import numpy as np

BITS = 10


def numbered_frame(number, size=(160, 96)):
    """The number in binary stripes along the bottom, and a red patch at the top left."""
    width, height = size
    image = np.zeros((height, width, 3), np.uint8)
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    image[height // 2 :] = 255 * bits[:, None]
    image[: height // 4, : width // 4, 0] = 255
    return image


def number_on(image):
    height, width = image.shape[:2]
    assert image[height // 10, width // 10, 0] > 200 > 60 > image[height // 10, width // 10, 2]
    assert image[height // 10, -width // 10, 0] < 60, "the frame is not upright"
    stripes = image[height * 3 // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1]
    return int(((stripes > 128) << np.arange(BITS)).sum())


def encode(
    path,
    times_s,
    *,
    codec="libx264",
    fps=30,
    size=(160, 96),
    turn=0,
    mirror=False,
    options=(),
    muxer=(),
):
    """`turn` stores the frames so that a player must turn them counter-clockwise by that much."""
    time_base = Fraction(1, fps if path.suffix == ".avi" else 60000)
    with av.open(str(path), "w", container_options=dict(muxer)) as container:
        settings = {"g": "12", "bf": "3", "sc_threshold": "0", **dict(options)}
        stream = container.add_stream(codec, rate=fps, options=settings)
        stream.width, stream.height = size[::-1] if turn % 180 else size
        stream.codec_context.time_base = time_base
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        for number, time_s in enumerate(times_s):
            image = np.rot90(numbered_frame(number, size)[:, :: -1 if mirror else 1], -turn // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = round(time_s / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
