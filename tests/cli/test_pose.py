import json
import socket
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from mmhand.annotations.readers.fha_kitchens import frame_number, read_fha_csv
from mmhand.media.poses import load_poses
from mmhand.media.video import open_video
from mmhand.media.writer import video_writer
from mmhand.motion.strokes import analyse_motion
from mmhand.tracking import estimator
from tests.helpers import as_poses, read_rows, real, run_python, turning_hand, write_rows
from tests.media.numbered import encode
from tests.tracking.hands import two_hands
from tests.tracking.test_conventions import as_saved_by


def test_real_hands_are_found_on_the_side_that_was_boxed(cli, tmp_path, hand_model):
    printed = cli("pose", real("fha_kitchens/k_86.mp4"), "--out", tmp_path, "--model", hand_model)
    poses = load_poses(tmp_path / "k_86.poses.npz")
    assert f"left hand in {poses.seen[:, 0].mean():.0%} of 856 frames" in printed.out
    assert poses.seen.sum() >= load_poses(real("fha_kitchens/k_86.poses.npz")).seen.sum()

    agree = []
    for frame in read_fha_csv(real("fha_kitchens/k_86_annotation.csv"), "objects").frames:
        boxes = {region.fine: np.array(region.box) for region in frame.regions if region.box}
        for side, joints in enumerate(poses.keypoints_2d[frame_number(frame)]):
            inside = [
                ((joints >= boxes[name][:2]) & (joints <= boxes[name][2:])).all(1).mean()
                if name in boxes
                else 0
                for name in ("hand-left", "hand-right")
            ]
            if max(inside) > 0.5:
                agree.append(inside[side] >= inside[1 - side])
    assert len(agree) > 800
    assert np.mean(agree) >= 0.99


def test_a_folder_is_finished_past_a_bad_file_and_not_done_twice(cli, tmp_path, hand_model):
    videos, out = tmp_path / "in", tmp_path / "out"
    (videos / "day 2").mkdir(parents=True)
    for name in ("a.mp4", "day 2/a.mp4"):
        encode(videos / name, np.arange(24) / 120, fps=120, turn=90)
    (videos / "broken.mp4").write_text("nothing")
    command = ["pose", videos, "--out", out, "--model", hand_model]
    assert "broken.mp4: not a readable video" in cli(*command, "--fps", 30, status=1).err
    poses = load_poses(out / "day 2" / "a.poses.npz")
    np.testing.assert_allclose(poses.timestamps_s, np.arange(6) / 30)
    assert poses.image_size == (160, 96)

    (videos / "broken.mp4").unlink()
    assert cli(*command, "--fps", 30).out.count("finished earlier") == 2
    assert "at another rate; they are estimated again" in cli(*command).err
    assert len(load_poses(out / "a.poses.npz")) == 24
    assert (
        "would both be written"
        in cli("pose", videos / "a.mp4", videos / "day 2/a.mp4", "--out", out, status=1).err
    )


def test_the_model_is_downloaded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv(estimator.MODEL_VARIABLE, raising=False)
    source = tmp_path / "source.task"
    monkeypatch.setattr(estimator, "MODEL_URL", source.as_uri())
    with pytest.raises(
        ValueError, match=r"save it as .*hand_landmarker\.task, or name it with --model"
    ):
        estimator.find_model()
    source.write_text("weights")
    estimator.find_model()
    source.unlink()
    assert estimator.find_model().read_text() == "weights"


def test_import(cli, tmp_path):
    video = encode(tmp_path / "a.mp4", np.arange(30) / 30)
    frames = [as_saved_by("wilor-mini", hands) for hands in two_hands()]
    command = ["pose", video, "--out", tmp_path, "--import", "wilor-mini", tmp_path / "a.json"]
    (tmp_path / "a.json").write_text(json.dumps(frames[:-1], default=np.ndarray.tolist))
    assert "a.json: it has 29 frames and the video 30" in cli(*command, status=1).err
    (tmp_path / "a.json").write_text(
        json.dumps([*frames[:-3], [], [], []], default=np.ndarray.tolist)
    )
    assert "left hand in 90% of 30 frames, right in 90%" in cli(*command).out


def test_nothing_is_reported_and_nothing_clutters_the_terminal(tmp_path, hand_model):
    """A usage report, such as MediaPipe's own runtime sends, would go through this proxy."""
    video = encode(tmp_path / "a.mp4", np.arange(3) / 30)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        command = ["-m", "mmhand", "pose", video, "--out", tmp_path, "--model", hand_model]
        done = run_python(*command, https_proxy=address, no_proxy="none")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Poses"]


@pytest.mark.parametrize(
    ("name", "in_view", "turns"),
    [
        ("bottle", 142, [("right", "twist", "counter-clockwise")]),
        ("stirring", 166, [("right", "circle", "clockwise")]),
        ("roll", 139, []),
    ],
)
def test_the_real_working_hand_is_seen_and_its_turn_told(name, in_view, turns, hand_model):
    poses = estimator.PoseEstimator(hand_model).estimate(
        open_video(real(f"lid_and_pot/{name}.mp4"))
    )
    assert poses.seen[:in_view].all(1).mean() >= 0.98
    assert [(b.hand, b.motion, b.direction) for b in analyse_motion(poses)[1]] == turns
    assert poses.scores[poses.clear].min() > 0.5 >= poses.scores[~poses.clear].max(initial=0)


def test_a_real_selfie_gives_the_true_hand_and_way_with_the_flag(cli, tmp_path, hand_model):
    video = open_video(real("hand_video/human_hand_video.mp4"))
    with video_writer(tmp_path / "a.mp4", (640, 360), 30) as write:
        for index, frame in enumerate(video.frames(range(560, 610), size=(640, 360))):
            write(frame[:, ::-1].copy(), index / 30)
    command = ["motion", tmp_path / "a.mp4", "--out", tmp_path / "out", "--model", hand_model]
    assert "left hand: twist, clockwise" in cli(*command).out
    assert "right hand: twist, counter-clockwise" in cli(*command, "--mirrored").out
    assert "left hand: twist, clockwise" in cli(*command).out


def test_poses_with_and_without_mirrored_are_not_taken_for_each_other(cli, tmp_path, hand_model):
    video = encode(tmp_path / "a.mp4", np.arange(3) / 30)
    command = ["pose", video, "--out", tmp_path / "out", "--model", hand_model]
    cli(*command)
    assert "made without --mirrored" in cli(*command, "--mirrored").err
    assert "finished earlier" in cli(*command, "--mirrored").out
    poses = load_poses(tmp_path / "out" / "a.poses.npz")
    assert poses.mirrored and poses.estimator.startswith("mmhand ")
    assert poses.video_fingerprint == open_video(video).fingerprint
    assert "made with --mirrored" in cli(*command).err


def test_a_pose_file_is_mirrored_once(cli, tmp_path):
    poses = as_poses(turning_hand(np.linspace(0, 2, 40)))
    for name, own in (("a", poses), ("b", poses.with_mirrored(True))):
        own.save(tmp_path / f"{name}.poses.npz")
    printed = cli("motion", *tmp_path.glob("*.npz"), "--out", tmp_path / "out", "--mirrored").out
    assert printed.count("left hand: twist, counter-clockwise") == 2
    assert len(read_rows(tmp_path / "out" / "bouts.csv")) == 3


def test_what_was_not_seen_is_said_in_place_of_no_bouts(cli, tmp_path):
    still = as_poses(two_hands()[[0] * 30])
    glimpsed = still.keypoints_3d.copy()
    glimpsed[6:, 1] = np.nan
    cases = {
        "0 bouts; there were other hands": replace(still, other_hands=np.ones(30)),
        "the right hand was seen too little to judge, in 6 of 30": as_poses(glimpsed),
        "joints were seen too little to judge twists": replace(still, keypoints_3d=glimpsed),
    }
    for index, (said, poses) in enumerate(cases.items()):
        poses.save(tmp_path / "a.poses.npz")
        printed = cli("motion", tmp_path / "a.poses.npz", "--out", tmp_path / str(index)).out
        assert said in printed and ("0 bouts" in printed) == (index == 0)
        page = (tmp_path / str(index) / "report.html").read_text().lower()
        assert said.removeprefix("0 bouts; ") in page
        assert ("nothing was found" in page) == (index == 0)


@pytest.mark.parametrize("fault", ["no archive", "one network", "swapped", "no network"])
def test_another_file_for_the_model_is_named(fault, tmp_path, hand_model):
    path = tmp_path / "other.task"
    path.write_text("text")
    with zipfile.ZipFile(hand_model) as task:
        names, networks = task.namelist(), [task.read(name) for name in task.namelist()]
    if fault != "no archive":
        parts = {
            "one network": networks[:1],
            "swapped": networks[::-1],
            "no network": [b"x" * 99] * 2,
        }
        with zipfile.ZipFile(path, "w") as other:
            for name, network in zip(names, parts[fault]):
                other.writestr(name, network)
    with pytest.raises(ValueError, match=r"other\.task: not a hand landmarker's"):
        estimator.PoseEstimator(path)


def test_prepare_does_not_take_plain_poses_for_mirrored_ones(cli, tmp_path, hand_model):
    for frames, name in ((30, "a.mp4"), (33, "b.mp4")):
        encode(tmp_path / name, np.arange(frames) / 30)
    rows = [("video", "start", "end", "label"), ("a.mp4", 0, 1, "x"), ("b.mp4", 0, 1, "x")]
    command = ["prepare", "clips", write_rows(tmp_path / "c.csv", rows), "--model", hand_model]
    cli(*command, "--out", tmp_path / "plain")
    refusal = cli(*command, "--out", tmp_path / "plain", "--mirrored", status=1).err
    assert "a.poses.npz: these poses were made without --mirrored" in refusal
    for _ in range(2):
        cli(*command, "--out", tmp_path / "selfie", "--mirrored")
    assert load_poses(tmp_path / "selfie" / "poses" / "a.poses.npz").mirrored
