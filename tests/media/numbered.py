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
    pixel_aspect=None,
    audio=None,
    paint=numbered_frame,
):
    """`turn` stores the frames so that a player must turn them counter-clockwise by that much.

    `audio` is the codec of 4 s of silence.
    """
    time_base = Fraction(1, fps if path.suffix == ".avi" or codec == "mpeg2video" else 60000)
    with av.open(str(path), "w", container_options=dict(muxer)) as container:
        steady = {"sc_threshold": "0"} if codec == "libx264" else {}
        settings = {"g": "12", "bf": "3", **steady, **dict(options)}
        stream = container.add_stream(codec, rate=fps, options=settings)
        stream.width, stream.height = size[::-1] if turn % 180 else size
        stream.codec_context.time_base = time_base
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        if audio:
            sound = container.add_stream(audio, rate=48000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 4 * 48000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 48000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for number, time_s in enumerate(times_s):
            image = np.rot90(paint(number, size)[:, :: -1 if mirror else 1], -turn // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = round(time_s / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if turn or mirror:
        _tag_rotation(path, turn, mirror)
    return path


def _tag_rotation(path, turn, mirror):
    """Sets the matrix in a MOV's track header, which PyAV 17 has no call for."""
    cos, sin = round(np.cos(np.radians(turn))), round(np.sin(np.radians(turn)))
    across = -1 if mirror else 1
    matrix = np.array([[cos * across, -sin, 0], [sin * across, cos, 0], [0, 0, 2**14]]) * 2**16
    content = bytearray(path.read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 36] = matrix.astype(">i4").tobytes()
    path.write_bytes(content)


def copy_stream(source, path, *, from_keyframe=0, early=0):
    """As `ffmpeg -c copy` does, from `early` packets before the keyframe of that number."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        packets = [packet for packet in reader.demux(video=0) if packet.size]
        keyframes = [place for place, packet in enumerate(packets) if packet.is_keyframe]
        for packet in packets[keyframes[from_keyframe] - early :]:
            if path.suffix == ".avi":
                stream.time_base = 1 / Fraction(reader.streams.video[0].guessed_rate)
            packet.stream = stream
            writer.mux(packet)
    return path
