"""Tables and arrays of joints, and SHREC'17, become the poses that they were written from."""

import numpy as np
import pytest

from mmhand.media.poses import load_poses
from mmhand.motion import rotation_prior
from tests.helpers import as_poses, read_rows, real, turning_hand, write_rows

JOINTS = turning_hand(np.linspace(0, 1, 12))
JOINTS[:, 0] = turning_hand(np.zeros(12), left=True)[:, 0] - [0.1, 0, 0]
JOINTS[4:6, 1] = np.nan
POSES = as_poses(JOINTS)
WIDTH, HEIGHT = POSES.image_size
PIXELS = POSES.keypoints_2d
_SCALE = PIXELS[0, 1].std(0).sum() / JOINTS[0, 1, :, :2].std(0).sum()
SHARES = np.concatenate([PIXELS, (JOINTS - JOINTS[:, :, :1])[..., 2:] * _SCALE], -1) / [
    WIDTH,
    HEIGHT,
    WIDTH,
]
NAMES = ["WRIST", *(f"THUMB_{part}" for part in ("CMC", "MCP", "IP", "TIP"))]
NAMES += [
    f"{finger}_{part}"
    for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
    for part in ("MCP", "PIP", "DIP", "TIP")
]
SEEN = [
    (f, h, side) for f in range(12) for h, side in enumerate(("Left", "Right")) if POSES.seen[f, h]
]
SURE = np.concatenate([PIXELS, np.full((12, 2, 21, 1), 0.9)], -1)

TABLES = {
    "points in cells": ("mediapipe", [1], [["", *NAMES, "LABEL"], *([f, *map(str, map(tuple, np.nan_to_num(SHARES[f, 1]).tolist())), "x"] for f in range(12))]),
    "numbered": ("mediapipe", [1], [[f"{a}{j}" for j in range(21) for a in "xyz"], *SHARES[:, 1].reshape(12, -1)]),
    "both in a row": ("mediapipe", [0, 1], [[f"{h}_{n}_{a}" for h in ("left", "right") for n in NAMES for a in "xyz"], *SHARES.reshape(12, -1)]),
    "a row a hand": ("mediapipe", [0, 1], [["frame", "handedness", *(f"landmark_{j}_{a}" for j in range(21) for a in "xyz")], *([f, side, *SHARES[f, h].ravel()] for f, h, side in SEEN)]),
    "a row a joint": ("mediapipe", [0, 1], [["frame", "hand", "landmark", "x", "y", "z"], *([f, side, j, *SHARES[f, h, j]] for f, h, side in SEEN for j in range(21))]),
    "deeplabcut": ("deeplabcut", [0, 1], [
        ["scorer", *["DLC_resnet50"] * 126],
        ["individuals", *["left hand"] * 63, *["right hand"] * 63],
        ["bodyparts", *[name.lower() for name in NAMES for _ in range(3)] * 2],
        ["coords", *["x", "y", "likelihood"] * 42],
        *([f, *SURE[f].ravel()] for f in range(12)),
    ]),
    "sleap": ("sleap", [0, 1], [["track", "frame_idx", "instance.score", *(f"{n}.{a}" for n in NAMES for a in ("x", "y", "score"))], *([side, f, 0.9, *SURE[f, h].ravel()] for f, h, side in SEEN)]),
}  # fmt: skip


def imported(cli, kind, path, *flags, status=0):
    said = cli("pose", "--import", kind, path, "--out", path.parent / "out", *flags, status=status)
    return said.err if status else load_poses(next(path.parent.glob("out/*.poses.npz")))


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("layout", TABLES)
def test_each_layout_gives_back_its_hands(cli, tmp_path, layout, separator):
    kind, hands, rows = TABLES[layout]
    path = write_rows(
        tmp_path / "takeDLC_resnet50_x.csv", [["A title"], *rows], delimiter=separator
    )
    poses = imported(cli, kind, path, "--fps", 30, "--size", WIDTH, HEIGHT)
    assert (tmp_path / "out/take.poses.npz").exists() and np.flatnonzero(
        poses.seen.any(0)
    ).tolist() == hands
    np.testing.assert_allclose(poses.keypoints_2d[:, hands], PIXELS[:, hands], atol=1e-2)
    np.testing.assert_allclose(poses.timestamps_s, POSES.timestamps_s)
    if kind == "mediapipe":
        turned = [
            rotation_prior(each, dominant="right")[-1] for each in (poses.keypoints_3d, JOINTS)
        ]
        assert turned[0] == pytest.approx(turned[1], abs=0.1)


def test_arrays_in_millimetres_become_metres_with_the_side_of_their_shape(cli, tmp_path):
    np.save(tmp_path / "a.npy", JOINTS[:, 0] * 1000)
    poses = imported(cli, "array", tmp_path / "a.npy", "--fps", 50)
    assert poses.seen.mean(0).tolist() == [1, 0] and poses.fps == pytest.approx(50)
    np.testing.assert_allclose(poses.keypoints_3d[:, 0], JOINTS[:, 0], rtol=0.2)


def test_an_unsure_joint_is_taken_from_the_frames_around_it(cli, tmp_path):
    rows = [list(row) for row in TABLES["deeplabcut"][2]]
    rows[4 + 2][1 + 8 * 3 : 1 + 9 * 3] = 999, 999, 0.01
    poses = imported(cli, "deeplabcut", write_rows(tmp_path / "a.csv", rows), "--fps", 30)
    np.testing.assert_allclose(poses.keypoints_2d[2, 0], PIXELS[2, 0], atol=1e-2)


def test_what_cannot_be_told_is_asked_for(cli, tmp_path):
    def refusal(rows, *flags):
        return imported(cli, "mediapipe", write_rows(tmp_path / "a.csv", rows), *flags, status=1)

    numbered, by_hand = TABLES["numbered"][2], TABLES["a row a hand"][2]
    size, rate = ("--size", WIDTH, HEIGHT), ("--fps", 30)
    assert "--size" in refusal(numbered, *rate) and "--fps" in refusal(numbered, *size)
    assert "for 20 joints" in refusal([row[:-3] for row in numbered], *size, *rate)
    assert "row 3: 'oops'" in refusal([*numbered[:2], ["oops"] * 63], *size, *rate)
    assert "second hand" in refusal([*by_hand, by_hand[-1]], *size, *rate)
    swapped = [
        [row[0], {"Left": "Right", "Right": "Left"}.get(row[1], row[1]), *row[2:]]
        for row in by_hand
    ]
    assert "--mirrored" in refusal(swapped, *size, *rate)
    poses = imported(cli, "mediapipe", tmp_path / "a.csv", *size, *rate, "--mirrored")
    np.testing.assert_allclose(
        poses.keypoints_2d[0, 1, :, 0], WIDTH - PIXELS[0, 0, :, 0], atol=1e-2
    )


def test_a_published_table_gives_the_pose_file_that_was_made_of_it(cli, tmp_path):
    flags = ["--fps", 30, "--size", 1280, 720, "--out", tmp_path]
    cli("pose", "--import", "mediapipe", real("assembly_mtm/r0_as_published.csv"), *flags)
    ours, theirs = map(
        load_poses, (*tmp_path.glob("*.npz"), real("assembly_mtm/poses/r0.poses.npz"))
    )
    np.testing.assert_allclose(ours.keypoints_2d, theirs.keypoints_2d, atol=1e-2)


@pytest.mark.parametrize(
    ("classes", "label"), [(14, "rotate clockwise"), (28, "rotate clockwise, whole hand")]
)
def test_shrec17_is_turned_back_into_a_right_hand(cli, tmp_path, classes, label):
    joints = turning_hand(np.linspace(0, 1, 9))[:, 1] + [0, 0, 0.5]
    pixels = joints[..., :2] / joints[..., 2:] * [440.44, 461.04] + [320, 240]
    stored = np.dstack([([640, 0] - pixels) / [440.44, 461.04] * joints[..., 2:], joints[..., 2]])
    for subject, split in enumerate(("train", "test"), 1):
        (folder := tmp_path / f"gesture_5/finger_2/subject_{subject}/essai_1").mkdir(parents=True)
        np.savetxt(folder / "skeletons_world.txt", np.insert(stored, 1, 9, axis=1).reshape(9, 66))
        (tmp_path / f"{split}_gestures.txt").write_text(f"5 2 {subject} 1 5 10 9\n")
    cli("prepare", "shrec17", tmp_path, "--classes", classes, "--out", tmp_path / "data")
    (_, row) = read_rows(tmp_path / "data/val.csv")
    assert (row[3], row[5]) == (label, "2")
    np.testing.assert_allclose(
        load_poses(tmp_path / "data" / row[4]).keypoints_3d[:, 1], joints, atol=1e-5
    )
    cli("check", tmp_path / "data")
