import gc
import multiprocessing

import numpy as np
import pytest
from PIL import Image

from mmhand.errors import InputError
from mmhand.media.video import find_videos, frames_at_rate, frames_between, open_video
from mmhand.media.writer import video_writer
from tests.helpers import run_python
from tests.media.numbered import encode, number_on, numbered_frame

STEADY = np.arange(70) / 30
UNEVEN = np.random.default_rng(0).choice([1 / 60, 1 / 30, 1 / 5], 70).cumsum()
HEVC = {"x265-params": "log-level=none:keyint=12:open-gop=1:pools=1"}
KINDS = {
    "b-frames.mp4": (STEADY, {}),
    "variable-rate.mp4": (UNEVEN, {}),
    "variable-rate.mkv": (UNEVEN, {}),
    "late-start.mp4": (STEADY + 7.5, {}),
    "late-start.mts": (STEADY + 7.5, {}),
    "open-gop.mp4": (STEADY, {"options": {"x264-params": "open-gop=1"}}),
    "hevc.MOV": (STEADY, {"codec": "libx265", "options": HEVC}),
    "240fps.mp4": (np.arange(70) / 240, {"fps": 240}),
    "vp9.webm": (STEADY, {"codec": "libvpx-vp9", "options": {"bf": "0"}}),
    "b-frames.avi": (STEADY, {}),
    "mpeg2.mpg": (STEADY, {"codec": "mpeg2video", "options": {"bf": "2", "qmax": "2"}}),
    "mpeg4.avi": (STEADY, {"codec": "mpeg4", "options": {"bf": "0"}}),
}


@pytest.mark.parametrize("name", KINDS)
def test_random_access_equals_reading_in_order(tmp_path, name):
    times, options = KINDS[name]
    video = open_video(encode(tmp_path / name, times, **options))
    np.testing.assert_allclose(video.timestamps_s, times - times[0], atol=1.5e-3)
    in_order = list(video.frames())
    assert list(map(number_on, in_order)) == list(range(70))
    for index in range(70):
        np.testing.assert_array_equal(video.read([index])[0], in_order[index])
    for phase in (0, 1, 2):
        np.testing.assert_array_equal(video.read(range(phase, 70, 3)), in_order[phase::3])
    wanted = [69, 0, 35, 35, 11, 12, 60]
    assert list(map(number_on, video.read(wanted, size=(80, 48)))) == wanted


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    """As in a clip trimmed on a phone."""
    video = open_video(encode(tmp_path / "trimmed.mp4", STEADY - 5 / 30))
    assert list(map(number_on, video.frames())) == list(range(5, 70))
    assert number_on(video.read([0])[0]) == 5


@pytest.mark.parametrize(
    ("turn", "mirror"), [(90, False), (180, False), (270, False), (0, True), (90, True)]
)
def test_tagged_videos_come_out_upright(tmp_path, turn, mirror):
    video = open_video(encode(tmp_path / "phone.mov", STEADY[:8], turn=turn, mirror=mirror))
    assert video.size == (160, 96)
    assert list(map(number_on, video.frames())) == list(range(8))
    assert video.read([3], size=(80, 40)).shape == (1, 40, 80, 3)


def test_4k_hevc(tmp_path):
    options = {**HEVC, "preset": "ultrafast"}
    path = encode(
        tmp_path / "GX01.MP4",
        STEADY[:3] / 2,
        codec="libx265",
        fps=60,
        size=(3840, 2160),
        options=options,
    )
    video = open_video(path)
    assert (video.size, round(video.fps)) == ((3840, 2160), 60)
    assert number_on(video.read([2], size=(480, 270))[0]) == 2


def test_a_file_cut_short_is_named_with_the_place(tmp_path):
    path = encode(tmp_path / "cut.mp4", STEADY, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match=r"cut\.mp4: is cut short: it ends after frame \d+ of 70"):
        open_video(path)


def test_damage_in_the_middle_is_named_with_the_place(tmp_path):
    path = encode(tmp_path / "bad.mp4", STEADY, muxer={"movflags": "faststart"})
    content = bytearray(path.read_bytes())
    content[-1200:-900] = b"\xff" * 300
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.mp4: frame \d+ \(at [\d.]+ s\) cannot be decoded"):
        list(open_video(path).frames())


@pytest.mark.parametrize(
    "content", [b"", b"not a video", b"ffconcat version 1.0\nfile other.mp4\n"]
)
def test_other_files_are_refused(tmp_path, content):
    encode(tmp_path / "other.mp4", STEADY[:3])
    (tmp_path / "fake.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"fake\.mp4: not a readable video"):
        open_video(tmp_path / "fake.mp4")


def read_number(path):
    gc.collect()  # of what the parent left, too
    return number_on(open_video(path).read([40])[0])


def test_a_video_opened_before_a_fork_works_after_it(tmp_path):
    path = encode(tmp_path / "shared.mp4", STEADY)
    assert read_number(path) == 40
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(read_number, [path] * 2).get(timeout=60) == [40, 40]


def test_frame_folders_are_in_numeric_order_and_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in range(12):
        Image.fromarray(np.rot90(numbered_frame(number))).save(
            tmp_path / f"f_{number}.JPG", exif=exif
        )
    (tmp_path / "._f_0.JPG").write_text("macOS leaves these")
    video = open_video(tmp_path, folder_fps=10)
    assert (video.size, video.duration_s) == ((160, 96), pytest.approx(1.2))
    assert list(map(number_on, video.frames(size=(80, 48)))) == list(range(12))


def test_times_choose_frames():
    times = np.arange(300) / 29.97
    assert frames_between(times, round(times[7], 3), round(times[20], 3)) == range(7, 20)
    assert frames_between(times, 0.105, 0.11) == range(3, 4)
    assert frames_at_rate(np.arange(480) / 240, 30).tolist() == list(range(0, 480, 8))
    assert len(frames_at_rate(times, 30)) == 300


def test_videos_are_found_below_a_folder(tmp_path):
    for name in (
        "a.MOV",
        "photo.jpg",
        "photo2.jpg",
        "day/a.mp4",
        "frames/1.png",
        "frames/2.png",
        ".cache/b.mp4",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(map(str, find_videos(tmp_path).values())) == ["a", "day/a", "frames"]


def test_the_writer_leaves_a_whole_file_or_none(tmp_path):
    with pytest.raises(KeyboardInterrupt), video_writer(tmp_path / "a.mp4", (161, 97), 30) as write:
        write(numbered_frame(0, (161, 97)), 0)
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with video_writer(tmp_path / "a.mp4", (161, 97), 30) as write:
        for number, time_s in enumerate(UNEVEN[:9] - UNEVEN[0]):
            write(numbered_frame(number, (161, 97)), time_s)
    video = open_video(tmp_path / "a.mp4")
    assert list(map(number_on, video.frames())) == list(range(9))
    np.testing.assert_allclose(video.timestamps_s, UNEVEN[:9] - UNEVEN[0], atol=1e-3)


def test_tags_that_are_not_utf8(tmp_path):
    path = tmp_path / "a.mp4"
    encode(path, np.arange(5) / 30)
    content = path.read_bytes()
    assert b"VideoHandler" in content
    path.write_bytes(content.replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(open_video(path)) == 5


def test_stopping_early_does_not_hang_with_pyavs_log_on(tmp_path):
    encode(tmp_path / "a.mp4", np.arange(60) / 30)
    code = """
import faulthandler, sys, av.logging
from mmhand.media.video import open_video
faulthandler.dump_traceback_later(120, exit=True)
av.logging.set_level(av.logging.ERROR)
print(sum(len(open_video(sys.argv[1]).read([3])) for _ in range(30)))
"""
    assert run_python("-c", code, tmp_path / "a.mp4").stdout.strip() == "30"
