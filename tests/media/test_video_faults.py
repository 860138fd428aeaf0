"""Videos as cameras, cutters and broken transfers leave them."""

from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.errors import InputError
from mmhand.media.frame_starts import FrameStarts
from mmhand.media.video import open_video
from tests.helpers import SHARED
from tests.media.field_coded import encode_fields
from tests.media.numbered import copy_stream, encode, number_on, numbered_frame

TIMES = np.arange(48) / 30
INTERLACED = {"flags": "+ildct+ilme"}


def read_both_ways(video):
    in_order = list(video.frames())
    for index, frame in enumerate(in_order):
        np.testing.assert_array_equal(video.read([index])[0], frame)
    np.testing.assert_array_equal(video.read(range(1, len(video), 3)), in_order[1::3])
    return in_order


@pytest.mark.parametrize("suffix", [".mts", ".mp4", ".mkv", ".h264"])
@pytest.mark.parametrize("as_fields", [[1] * 30, [0] * 14 + [1, 1, 0, 1] * 4], ids=["all", "some"])
def test_two_fields_are_one_frame(tmp_path, suffix, as_fields):
    levels = 20 + 6 * np.arange(30)
    path = encode_fields(tmp_path / "camera.mts", levels, as_fields)
    video = open_video(path if suffix == ".mts" else copy_stream(path, tmp_path / f"copy{suffix}"))
    if suffix != ".h264":  # which has no times
        np.testing.assert_allclose(video.timestamps_s, np.arange(30) / 25, atol=1e-3)
    assert len(video) == 30
    for frame, level in zip(read_both_ways(video), levels):
        np.testing.assert_allclose(frame, (level - 16) * 255 / 219, atol=3)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mts", "libx264", {"x264-params": "slices=3:cqm4=" + ",".join(["9", "30"] * 8)}),
        ("a.mp4", "libx264", {}),
        ("a.mpg", "mpeg2video", {"bf": "2", "qmax": "2"}),
    ],
)
def test_a_moving_picture_is_not_combed(tmp_path, name, codec, options):
    def woven(number, size):
        image = numbered_frame(number, size)
        image[size[1] // 2 + 1 :: 2] = numbered_frame(~number, size)[-1]
        return image

    path = encode(tmp_path / name, TIMES, codec=codec, options=options | INTERLACED, paint=woven)
    video = open_video(path)
    assert (len(video), video.size) == (48, (160, 96))
    for number, frame in enumerate(read_both_ways(video)):
        assert np.abs(frame[56:].astype(int) - numbered_frame(number)[56:]).mean() < 8


@given(st.binary(max_size=60), st.lists(st.binary(min_size=1, max_size=60), max_size=4))
def test_damaged_h264_headers_raise_nothing(parameters, packets):
    for extradata in (b"\0\0\1\x67" + parameters, b"\1" + parameters):
        starts_frame = FrameStarts("h264", extradata)
        for data in packets:
            for start in (b"", b"\0\0\1\x67", b"\0\0\1\x65"):
                assert starts_frame(av.Packet(start + data)) in (True, False)


def test_vp8_packets_that_are_not_shown_start_no_frame(tmp_path):
    path = encode(tmp_path / "a.webm", TIMES, codec="libvpx", options={"bf": "0"})
    with av.open(str(path)) as reader, av.open(str(tmp_path / "b.webm"), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for number, packet in enumerate(each for each in reader.demux() if each.size):
            if number == 20:
                memoryview(packet)[0] &= ~0x10
            packet.stream = stream
            writer.mux(packet)
    numbers = map(number_on, read_both_ways(open_video(tmp_path / "b.webm")))
    assert list(numbers) == [*range(20), *range(21, 48)]


OPEN_GOP = {
    "libx264": {"x264-params": "open-gop=1:b-adapt=0:repeat-headers=1", "bf": "4"},
    "libx265": {"x265-params": "log-level=none:keyint=12:scenecut=0:b-adapt=0:bframes=4:pools=1"},
    "mpeg2video": {"bf": "2", "sc_threshold": "1000000000", "qmax": "2"},
}


@pytest.mark.parametrize("early", [0, 2])
@pytest.mark.parametrize(
    ("codec", "suffix"),
    [*product(OPEN_GOP, [".mkv", ".mp4", ".ts"]), ("libx264", ".avi"), ("mpeg2video", ".avi")],
)
def test_a_cut_in_an_open_gop_starts_at_its_keyframe(tmp_path, codec, suffix, early):
    source = tmp_path / ("whole.mp4" if suffix in (".mkv", ".mp4") else "whole.ts")
    encode(source, TIMES, codec=codec, options=OPEN_GOP[codec])
    path = copy_stream(source, tmp_path / f"cut{suffix}", from_keyframe=1, early=early)
    with av.open(str(path)) as container:
        assert sum(packet.size > 0 for packet in container.demux()) > 36 + early, "it is not open"
    video = open_video(path)
    assert list(map(number_on, read_both_ways(video))) == list(range(12, 48))
    np.testing.assert_allclose(video.timestamps_s, TIMES[:36], atol=1.5e-3)


@pytest.mark.parametrize(
    ("name", "turn", "stored", "ratio", "shown"),
    [
        ("a.mp4", 0, (80, 96), 2, (160, 96)),
        ("a.mts", 0, (120, 96), Fraction(4, 3), (160, 96)),
        ("a.mkv", 0, (180, 96), Fraction(8, 9), (160, 96)),
        ("a.mov", 90, (160, 48), 2, (160, 96)),
        ("a.mp4", 0, (854, 480), Fraction(1280, 1281), (854, 480)),
    ],
)
def test_pixels_come_out_square(tmp_path, name, turn, stored, ratio, shown):
    path = encode(tmp_path / name, TIMES[:14], size=stored, turn=turn, pixel_aspect=Fraction(ratio))
    video = open_video(path)
    assert (video.size, video.stored_size) == (shown, stored)
    for number, frame in enumerate(read_both_ways(video)):
        assert np.abs(frame.astype(int) - numbered_frame(number, shown)).mean() < 8


def test_the_containers_pixel_shape_overrules_the_codecs(tmp_path):
    path = encode(tmp_path / "a.mp4", TIMES[:3], pixel_aspect=Fraction(2))
    stated = b"pasp\0\0\0\2\0\0\0\1"
    assert stated in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(stated, b"pasp\0\0\0\3\0\0\0\2"))
    assert open_video(path).size == (240, 96)


MPEG2 = {"codec": "mpeg2video", "options": {"bf": "2", "qmax": "2"}}
CONTAINERS = {
    "a.mkv": {"audio": "aac"},
    "live.mkv": {"muxer": {"live": "1"}},
    "a.webm": {"codec": "libvpx", "options": {"bf": "0"}, "audio": "libopus"},
    "live.webm": {"codec": "libvpx", "options": {"bf": "0"}, "muxer": {"live": "1"}},
    "index-last.mp4": {"audio": "aac"},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "a.avi": {"audio": "pcm_s16le"},
    "a.ts": {"audio": "mp2"},
    "a.m2ts": {},
    "a.flv": {"audio": "aac"},
    "a.mpg": {**MPEG2, "audio": "mp2"},
    "a.mxf": MPEG2,
    "a.ogv": {"codec": "libvpx", "options": {"bf": "0"}},
    "a.wmv": {"codec": "wmv2", "options": {"bf": "0", "qmax": "2"}},
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_whole_file_opens_and_one_cut_short_is_refused(tmp_path, name):
    """The audio is longer than the video, and a live recording states no length."""
    path = encode(tmp_path / name, TIMES, **CONTAINERS[name])
    assert list(map(number_on, read_both_ways(open_video(path)))) == list(range(48))
    content = path.read_bytes()
    with av.open(str(path)) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.pos]
    for start in (starts[len(starts) // 2], starts[-1]):
        path.write_bytes(content[: start + 5])
        with pytest.raises(InputError, match=f"{name}: is cut short"):
            open_video(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_the_place_of_the_cut_is_named_also_where_zeros_follow(tmp_path, name):
    path = encode(tmp_path / name, TIMES, options={"bf": "0"})
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux()][30] - 8 * (name == "a.avi")
    content = path.read_bytes()
    for rest in (b"", bytes(len(content) - end)):
        path.write_bytes(content[:end] + rest)
        with pytest.raises(InputError, match=r"cut short: it ends after frame 30, at 0\.97 s"):
            open_video(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi", "a.ts"])
def test_bytes_after_a_whole_video_do_no_harm(tmp_path, name):
    path = encode(tmp_path / name, TIMES)
    trailer = bytes(999) if name == "a.ts" else b"the maker's own trailer" * 9
    path.write_bytes(path.read_bytes() + trailer)
    assert len(open_video(path)) == 48


@pytest.mark.parametrize("options", [{}, INTERLACED], ids=["progressive", "interlaced"])
@pytest.mark.parametrize(("low", "span", "chroma", "tag"), [(16, 219, 224, 1), (0, 255, 255, 2)])
def test_colours_follow_bt709_and_the_range(tmp_path, options, low, span, chroma, tag):
    red, green, blue = 200, 60, 40
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    differences = np.array([(blue - luma) / 1.8556, (red - luma) / 1.5748])
    y, u, v = np.round([low + span * luma / 255, *(128 + chroma * differences / 255)])
    planes = np.repeat([y, u, v], [64, 16, 16]).astype(np.uint8)[:, None].repeat(64, 1)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=30, options=options)
        stream.width = stream.height = 64
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, tag
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.colorspace, frame.color_range = 1, tag
        container.mux([*stream.encode(frame), *stream.encode()])
    pixel = open_video(tmp_path / "a.mp4").read([0])[0, 32, 32]
    np.testing.assert_allclose(pixel, (red, green, blue), atol=3)


def sample(name):
    path = SHARED.parent / "faults" / name
    if not path.exists():
        pytest.skip(f"no {path}")
    return path


@pytest.mark.parametrize(
    ("name", "frames", "size"),
    [
        ("camcorder/paff.mts", 50, (64, 64)),
        ("camcorder/opengop_cut.mkv", 51, (320, 240)),
        ("slow-mirrored-stretched/anam2.mp4", 61, (640, 360)),
    ],
)
def test_samples_from_other_programs(name, frames, size):
    video = open_video(sample(name))
    assert (len(read_both_ways(video)), video.size) == (frames, size)


@pytest.mark.parametrize(("name", "frames"), [("trunc_mkv.mkv", 28), ("trunc_webm.webm", 33)])
def test_samples_that_are_cut_short(name, frames):
    with pytest.raises(InputError, match=f"is cut short: it ends after frame {frames}, at"):
        open_video(sample(f"cut-short/{name}"))
