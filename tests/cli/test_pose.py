import json
import socket

import numpy as np
import pytest

from mmhand.annotations.readers.fha_kitchens import frame_number, read_fha_csv
from mmhand.media import estimator
from mmhand.media.poses import load_poses
from tests.helpers import real, run_python
from tests.media.numbered import encode
from tests.media.test_poses import as_saved_by, two_hands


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
    assert len(agree) > 600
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
    """Left alone, MediaPipe would send its usage report through this stand-in for a proxy."""
    video = encode(tmp_path / "a.mp4", np.arange(3) / 30)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        command = ["-m", "mmhand", "pose", video, "--out", tmp_path, "--model", hand_model]
        done = run_python(*command, https_proxy=address, no_proxy="none")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Poses"]
