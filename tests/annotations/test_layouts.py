import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from mmhand.annotations.formats import read_layout
from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.readers.ego_bi import read_ego_bi
from mmhand.annotations.readers.fpha import read_fpha
from mmhand.annotations.readers.h2o import ACTIONS, read_h2o
from mmhand.errors import InputError
from mmhand.media.poses import load_poses
from mmhand.motion import rotation_prior
from tests.annotations.layouts import ANGLES, WRITERS, write_ego_bi, write_fpha, write_h2o
from tests.helpers import turning_hand


def test_ego_bi(tmp_path):
    test = read_ego_bi(write_ego_bi(tmp_path), "test")
    assert [(clip.label, clip.subject, clip.objects) for clip in test.clips] == [
        ("screw", "hg", ("woodChunk", "allenKey")),
        ("unscrew", "hg", ("bolt",)),
    ]
    assert test.clips[0].hand_types == ((0, 5 / 30, "Quadpod"), (5 / 30, 13 / 30, "Extension Type"))
    assert (test.classes, len(test.hand_types), test.problems) == (
        ["screw", "saw", "unscrew"],
        39,
        [],
    )
    assert {clip.subject for clip in read_ego_bi(tmp_path, "train").clips} == {"jl"}


@pytest.mark.parametrize("typed", ["0-11:5", "0-40:1", "0-5:1, six to end"])
def test_a_slip_in_ego_bi_hand_types_costs_only_those(tmp_path, typed):
    annotations = read_ego_bi(write_ego_bi(tmp_path, typed))
    assert [clip.hand_types for clip in annotations.clips] == [()] * 4
    assert [(p.row, p.severity) for p in annotations.problems] == [
        (row, "warning") for row in (2, 3, 4, 5)
    ]


def test_fpha_measured_poses(tmp_path):
    annotations = read_fpha(write_fpha(tmp_path), "test", poses="measured")
    assert (annotations.classes, annotations.opposites) == (
        ["open_milk", "close_milk"],
        [("open_milk", "close_milk")],
    )
    opening, closing = annotations.clips
    poses = clip_poses(closing)
    # The camera sits 26 mm from the world's origin, and is turned by a fraction of a degree.
    expected = turning_hand(ANGLES) + np.array([0.0257, 0.0012, 0.4039])
    np.testing.assert_allclose(poses.keypoints_3d, expected, atol=0.002)
    np.testing.assert_allclose(rotation_prior(poses.keypoints_3d), ANGLES, atol=1e-4)
    opening.poses.write_text("")
    assert clip_poses(opening).seen.tolist() == [[False, False]] * 12


def test_h2o_measured_poses(tmp_path):
    first, second = read_h2o(write_h2o(tmp_path), "val", poses="measured").clips
    assert (first.label, second.label, first.objects) == ("open milk", "close milk", ("milk",))
    poses = clip_poses(first).between(first.start_s, first.end_s)
    assert poses.seen.tolist() == [[True, False]] * 5
    x, y, z = turning_hand(ANGLES, left=True)[1, 0, 0] + [0, 0, 0.5]
    np.testing.assert_allclose(
        poses.keypoints_2d[0, 0, 0], [600 * x / z + 640, 610 * y / z + 360], rtol=1e-5
    )
    assert [clip.label for clip in read_h2o(tmp_path, "test").clips] == [None, None]
    assert [ACTIONS[n - 1] for n in (9, 23, 27, 30, 36)] == [
        "place book",
        "pour milk",
        "take out cappuccino",
        "put in cappuccino",
        "squeeze lotion",
    ]


@pytest.mark.parametrize("name", WRITERS)
def test_prepare_gives_a_folder_for_every_config(cli, tmp_path, name, hand_model):
    root, out = WRITERS[name](tmp_path / "root"), tmp_path / "out"
    shutil.rmtree(root / "poses")
    assert "no pose files yet" in cli("check", root).out
    cli("prepare", name, root, "--out", out, "--model", hand_model)
    assert json.loads(cli("check", out, "--json").out)["problems"] == []
    for listed, own in zip(
        read_clip_list(out / "val.csv").clips, read_layout(name, out)["val"].clips, strict=True
    ):
        assert (listed.label, listed.objects, listed.video.resolve()) == (
            own.label,
            own.objects,
            own.video.resolve(),
        )
        assert [span.name for span in listed.hand_types] == [span.name for span in own.hand_types]
        assert len(clip_poses(listed)) == 12


def test_h2o_as_its_egocentric_download_unpacks(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(write_h2o(tmp_path, "subject1_ego"))
    for _ in range(2):
        cli("prepare", "h2o", ".", "--out", "o")
    for annotations in (read_clip_list(tmp_path / "o/val.csv"), read_h2o(tmp_path / "o", "val")):
        clip = annotations.clips[0]
        assert clip.video.resolve() == tmp_path / "subject1_ego/h1/0/cam4/rgb"
        assert (clip.subject, len(clip_poses(clip))) == ("subject1", 12)


def test_a_layouts_stale_poses_are_estimated_again_in_the_output(cli, tmp_path, hand_model):
    root, out = write_h2o(tmp_path / "root"), tmp_path / "out"
    theirs = root / "poses" / "subject1_h1_0.poses.npz"
    cli("prepare", "h2o", root, "--out", out)
    replace(load_poses(theirs), estimator="mmhand 1", video_fingerprint="other").save(theirs)
    before = theirs.read_bytes()
    cli("prepare", "h2o", root, "--out", out, "--model", hand_model, "--jobs", 1)
    assert theirs.read_bytes() == before
    assert not load_poses(out / "poses" / theirs.name).seen.any()
    assert json.loads(cli("check", out, "--json").out)["problems"] == []


def test_another_layout_clears_the_first_ones_test_list_and_links(cli, tmp_path):
    for name in ("h2o", "fpha"):
        cli("prepare", name, WRITERS[name](tmp_path / name), "--out", tmp_path / "out")
        assert (tmp_path / "out" / "test.csv").exists() == (name == "h2o")
        assert (tmp_path / "out" / "action_labels").exists() == (name == "h2o")
    assert (tmp_path / "h2o" / "action_labels" / "action_test.txt").exists()


def test_an_unknown_layout_is_refused(tmp_path):
    with pytest.raises(InputError, match="not 'epic'"):
        read_layout("epic", write_ego_bi(tmp_path))
