"""A clip gets its own video and that video's poses, in `check`, `prepare` and training alike."""

import json
import shutil
from pathlib import Path

import pytest

from mmhand.annotations.checks import check_clips
from mmhand.annotations.locate import MediaFinder, Wanted
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.media.poses import load_poses
from mmhand.media.video import is_video_file, open_video
from tests.annotations.takes import clip_list, files_of, film, on_and_off, pose, splits_of
from tests.annotations.test_boxes import cvat, save, write_images

NOT_ITS = "these are not this video's poses"
STALE = {"video_fingerprint": "another"}


def training_errors(path):
    check_clips(annotations := read_clip_list(path), videos=False)
    return [problem.cause for problem in annotations.problems.errors]


@pytest.mark.parametrize("change", [STALE, {"video_fingerprint": "", "image_size": (32, 24)}])
def test_our_stale_poses_are_estimated_again_and_once(cli, tmp_path, hand_model, change):
    pose(film(tmp_path / "a.mp4"), **change)
    pose(film(tmp_path / "b.mp4"))
    clips = clip_list(tmp_path / "c.csv", on_and_off("a.mp4", "b.mp4"))
    before, own = files_of(tmp_path), tmp_path / "p" / "poses" / "a.poses.npz"
    assert f"a.poses.npz: {NOT_ITS}" in cli("check", clips).out
    assert [NOT_ITS in cause for cause in training_errors(clips)] == [True]
    command = ["prepare", "clips", clips, "--out", tmp_path / "p", "--model", hand_model]
    cli(*command, "--jobs", 1)
    assert load_poses(own).video_fingerprint == open_video(tmp_path / "a.mp4").fingerprint
    assert before.items() <= files_of(tmp_path).items()
    assert training_errors(own.parents[1] / "train.csv") == []
    assert training_errors(own.parents[1] / "val.csv") == []
    written = own.stat().st_mtime_ns
    cli(*command, "--overwrite")
    assert own.stat().st_mtime_ns == written


def test_namesakes_get_their_own_poses_from_nested_folders(cli, tmp_path):
    names = [f"videos/{who}/IMG_0001.mp4" for who in ("ann", "bob", "cy/1", "di/1")]
    videos = [film(tmp_path / name) for name in names]
    pose(videos[0], tmp_path / "mine" / "IMG_0001.poses.npz")
    pose(videos[1], tmp_path / "mine" / "bob" / "IMG_0001.poses.npz")
    clips = clip_list(tmp_path / "c.csv", on_and_off(*names))
    command = ["prepare", "clips", clips, "--out", tmp_path / "p", "--no-poses", "--poses"]
    assert "nowhere: no such folder" in cli(*command, tmp_path / "nowhere", status=1).err
    cli(*command, tmp_path / "mine")
    train, val = splits_of(tmp_path / "p")
    places = {clip.video.resolve(): clip.poses.resolve().parent for clip in train + val}
    folders = ("mine", "mine/bob", "p/poses/cy/1", "p/poses/di/1")
    assert [places[video] for video in videos] == [tmp_path / folder for folder in folders]


def test_poses_stand_in_for_absent_videos(cli, tmp_path):
    for name in "ab":
        pose(video := film(tmp_path / f"{name}.mp4"), tmp_path / "poses" / f"{name}.poses.npz")
        video.unlink()
    clips = clip_list(tmp_path / "c.csv", on_and_off("a.mp4", "b.mp4"))
    assert "2 videos are absent" in cli("check", clips).out
    cli("prepare", "clips", clips, "--out", tmp_path / "p", "--background")
    _, val = splits_of(tmp_path / "p")
    assert [clip[1:4] for clip in val][1::2] == [(1, 2, "background"), (3, 4, "background")]
    assert training_errors(tmp_path / "p" / "train.csv") == []


@pytest.mark.parametrize(
    ("wanted", "files", "folder", "found"),
    [
        ("bob/a.mp4", ["ann/a.mp4"], None, None),
        ("bob/a.mp4", ["a.mp4"], None, None),
        ("day1/cam/a.mp4", ["day2/cam/a.mp4"], None, None),
        ("bob/IMG_0001.mp4", ["ann/IMG_0001.mp4"], "ann", None),
        ("a.mp4", ["ann/a.mp4", "bob/a.mp4"], None, None),
        ("a.mp4", [".mmhand/a.mp4"], None, None),
        ("/C:/study/bob/IMG_0001.mp4", ["ann/IMG_0001.mp4"], None, None),
        ("/C:/study/bob/a.mp4", ["ann/a.mp4", "bob/b.mp4"], None, None),
        ("/data/upload/1/1a2b3c4d-a_1.mp4", ["a (1).mp4", "a_1.mp4"], None, None),
        ("bob/a.mp4", ["x/bob/a.mp4", "x/ann/a.mp4"], None, "x/bob/a.mp4"),
        ("videos/a.mp4", ["disk/a.mp4"], "disk", "disk/a.mp4"),
        ("C:/study/bob/IMG_0001.mp4", ["ann/IMG_0001.mp4", "bob/IMG_0001.mp4"], None, 1),
        ("C:/Desktop/IMG_0001.mp4", ["videos/IMG_0001.mp4"], None, 0),
        ("https://host/bucket/lid.mp4", ["monday/lid.mp4"], None, 0),
        ("/data/upload/1/1a2b3c4d-take_1.mp4", ["x/take (1).mp4", "x/take.mp4"], None, 0),
        ("/data/upload/1/1a2b3c4d-Anns_café.mp4", ["Ann's cafe\u0301.MP4"], None, 0),
    ],
)
def test_which_file_a_path_means(tmp_path, wanted, files, folder, found):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    finder = MediaFinder([tmp_path / folder] if folder else [], is_video_file)
    (match,) = finder.find_all([Wanted(tmp_path, Path(wanted))]).values()
    found = files[found] if isinstance(found, int) else found
    assert match.path == (found and tmp_path / found)


def test_two_paths_never_mean_one_file(tmp_path):
    (tmp_path / "a.mp4").touch()
    wanted = [Wanted(tmp_path, Path(f"C:/{who}/a.mp4")) for who in ("ann", "bob")]
    assert [m.path for m in MediaFinder([], is_video_file).find_all(wanted).values()] == [None] * 2


def _listed(*row, column="subject"):
    return lambda here: clip_list(here / "more.csv", [row], column)


def _named_stale(here):
    pose(here / "ann/a.mp4", here / "old.npz", **STALE)
    clip_list(here / "more.csv", [["ann/a.mp4", 3, 4, "on", "old.npz"]], "poses")


def _shared_poses(here):
    pose(here / "b.mp4", video_fingerprint="")
    film(here / "b.mov")
    clip_list(here / "more.csv", on_and_off("b.mov"))


def _cut_frame(here):
    write_images(here / "frames", ["1.jpg", "2.jpg"])
    (here / "frames/2.jpg").write_bytes((here / "frames/2.jpg").read_bytes()[:-500])
    clip_list(here / "more.csv", [["frames", "", "", "on"]])


FAULTS = {
    "bob/a.mp4 is missing": _listed("bob/a.mp4", 0, 1, "on", ""),
    "gone.mp4 is not in": _listed("gone.mp4", 0, 1, "on", ""),
    "ends at 4.00 s": _listed("b.mp4", 3, 9, "on", ""),
    "no span of time": _listed("b.mp4", 3, 2, "on", ""),
    "c.csv, row 4 differently": _listed("b.mp4", 0, 1, "off", ""),
    "overlaps its opposite 'on' of": _listed("b.mp4", 0.1, 1, "unon", ""),
    "is not among": lambda here: (here / "opposites.csv").write_text("label,opposite\non,of\n"),
    "b.mp4: ": lambda here: (here / "b.mp4").write_text("not a video"),
    "not a usable pose file": lambda here: (here / "b.poses.npz").write_text("?"),
    f"b.poses.npz: {NOT_ITS}": lambda here: pose(here / "b.mp4", estimator="wilor", **STALE),
    f"old.npz: {NOT_ITS}": _named_stale,
    "would share the pose file": _shared_poses,
    "2.jpg": _cut_frame,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_check_and_prepare_agree_on_clips(cli, tmp_path, cause):
    film(tmp_path / "ann/a.mp4"), film(tmp_path / "b.mp4")
    clip_list(tmp_path / "c.csv", on_and_off("ann/a.mp4", "b.mp4"))
    cli("check", tmp_path)
    FAULTS[cause](tmp_path)
    assert_both_refuse(cli, "clips", tmp_path, cause)


@pytest.mark.parametrize("cause", ["is missing", "is labelled twice", "x_1.jpg: "])
def test_check_and_prepare_agree_on_boxes(cli, tmp_path, cause):
    names = ["ann/x_1.jpg", "ann/x_2.jpg", "cy/y_1.jpg"]
    write_images(tmp_path / "images", names)
    save(tmp_path / "a.json", cvat(["bob/x_1.jpg", *names[1:]] if "missing" in cause else names))
    if "twice" in cause:
        shutil.copy(tmp_path / "a.json", tmp_path / "b.json")
    if "jpg" in cause:
        image = tmp_path / "images" / names[0]
        image.write_bytes(image.read_bytes()[:-500])
    assert_both_refuse(cli, "coco", tmp_path, cause)


def assert_both_refuse(cli, tool, folder, cause):
    problems = json.loads(cli("check", folder, "--json", status=1).out)["problems"]
    errors = [problem["cause"] for problem in problems if problem["severity"] == "error"]
    refusal = cli("prepare", tool, folder, "--out", folder / "p", status=1).err
    assert all(cause in error and error in refusal for error in errors)
    assert not (folder / "p").exists()
