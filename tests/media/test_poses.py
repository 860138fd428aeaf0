import io
import zipfile

import numpy as np
import pytest

from mmhand.errors import InputError
from mmhand.media.identity import Hand, HandTracker, chirality
from mmhand.media.importers import import_poses
from mmhand.media.poses import load_poses
from mmhand.motion import rotation_prior
from tests.helpers import as_poses, real, turning_hand

ANGLES = np.linspace(0, 1.2, 30)
SIZE = (640, 480)


def two_hands():
    left = turning_hand(-ANGLES, left=True)[:, 0] - [0.12, 0, 0]
    return np.stack([left, turning_hand(ANGLES, heading=-0.5)[:, 1] + [0.12, 0, 0]], 1)


def rewrite(path, **changes):
    np.savez(path, **{k: v for k, v in {**np.load(path), **changes}.items() if v is not None})


@pytest.fixture
def saved(tmp_path):
    as_poses(two_hands()).save(tmp_path / "a.poses.npz")
    return tmp_path / "a.poses.npz"


def test_a_hand_stored_as_zeros_is_missing(saved):
    stored = dict(np.load(saved))
    stored["keypoints_3d"][4, 0] = stored["keypoints_2d"][4, 0] = 0
    rewrite(saved, **stored)
    poses = load_poses(saved)
    assert np.argwhere(~poses.seen).tolist() == [[4, 0]]
    assert poses.scores[4].tolist() == [0, 1]
    np.testing.assert_allclose(poses.keypoints_3d[5], two_hands()[5], atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "its format is 2"),
        ({"scores": None}, "has no 'scores'"),
        ({"keypoints_2d": np.zeros((29, 2, 21, 2))}, r"has the shape \(29, 2, 21, 2\)"),
        ({"estimator": np.array({}, object)}, "has the type object"),
        ({"timestamps_s": np.zeros(30)}, "do not rise"),
    ],
)
def test_a_bad_pose_file_is_named_with_the_cause(saved, changes, cause):
    rewrite(saved, **changes)
    with pytest.raises(InputError, match=rf"a\.poses\.npz: .*{cause}"):
        load_poses(saved)


def test_a_huge_array_is_refused_from_its_header(saved):
    rewrite(saved, timestamps_s=None)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("timestamps_s.npy", header.getvalue())
    with pytest.raises(InputError, match="the limit is"):
        load_poses(saved)


def test_chirality_tells_real_hands_apart():
    left, right = chirality(load_poses(real("fha_kitchens/k_86.poses.npz")).keypoints_3d).T
    assert np.nanquantile(left, 0.95) < 0 < np.nanquantile(right, 0.05)


@pytest.mark.parametrize("fault", ["swap", "one side", "duplicate", "alone", "mirrored", "gap"])
def test_identity_survives(fault):
    truth = as_poses(two_hands())
    expected, tracker = truth.keypoints_3d.copy(), HandTracker(truth.timestamps_s, SIZE)
    for frame in range(30):
        points = zip(truth.keypoints_3d[frame], truth.keypoints_2d[frame])
        left, right = (Hand(*both, p, 0.9) for both, p in zip(points, (0.05, 0.95)))
        hands = [left, right][:: 1 if frame % 3 else -1]
        if frame in (10, 11, 12):
            taken_for_right = left._replace(p_right=0.97)
            hands = {
                "swap": [taken_for_right, right._replace(p_right=0.03)],
                "one side": [right, taken_for_right],
                "duplicate": [left, taken_for_right._replace(score=0.8), right._replace(score=0.7)],
                "alone": [taken_for_right],
                "mirrored": [
                    taken_for_right._replace(keypoints_3d=left.keypoints_3d * [1, 1, -1]),
                    right,
                ],
                "gap": [],
            }[fault]
            expected[frame, len(hands) :] = np.nan
        tracker.add(frame, hands)
    np.testing.assert_allclose(tracker.poses("test").keypoints_3d, expected)


def test_no_hands_at_all():
    assert not HandTracker(np.arange(3.0), SIZE).poses("test").seen.any()


FOCAL = 5000 / 256 * 640
DEPTH = np.array([0, 0, 12.5])
MANO = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3, 4, 8, 12, 16, 20]
INTERHAND = [4, 3, 2, 1, 8, 7, 6, 5, 12, 11, 10, 9, 16, 15, 14, 13, 20, 19, 18, 17, 0]


def pixels(hand):
    return hand[..., :2] / (hand + DEPTH)[..., 2:] * FOCAL + [320, 240]


def as_saved_by(estimator, hands):
    """One frame, (2, 21, 3), in the estimator's own conventions."""
    if estimator == "mmpose":
        right_first = hands[::-1, INTERHAND].reshape(42, 3)
        x, y = pixels(right_first).T
        keypoints = np.column_stack([x, right_first[:, 2] * 1000, -y])
        return {"instances": [{"keypoints": keypoints.tolist(), "keypoint_scores": [0.8] * 42}]}
    entries = []
    for right, hand in enumerate(hands):
        side, found = (
            "lr"[right],
            {"pred_keypoints_3d": hand[None], "pred_keypoints_2d": pixels(hand)[None]},
        )
        entries.append(
            {
                "wilor": {
                    "right": right,
                    "pred_keypoints_3d": hand * [2 * right - 1, 1, 1],
                    "pred_cam_t_full": DEPTH,
                },
                "wilor-mini": {"is_right": float(right), "wilor_preds": found},
                "wildhands": {
                    "right": right,
                    f"pred.joints3d.{side}": hand[MANO],
                    f"pred.j2d.norm.{side}": (pixels(hand)[MANO] + [0, 80]) / 320 - 1,
                },
            }[estimator.replace("hamer", "wilor")]
        )
    return entries


@pytest.mark.parametrize("estimator", ["wilor", "hamer", "wilor-mini", "wildhands", "mmpose"])
def test_every_estimator_gives_the_same_turns(estimator):
    hands = two_hands()
    frames = [as_saved_by(estimator, frame) for frame in hands]
    poses = import_poses(estimator, frames, np.arange(30) / 30, SIZE)
    np.testing.assert_allclose(poses.keypoints_2d, pixels(hands), atol=0.01)
    for side, sign in (("left", -1), ("right", 1)):
        turned = rotation_prior(poses.keypoints_3d, dominant=side)
        np.testing.assert_allclose(
            turned, sign * ANGLES, atol=0.05 if estimator == "mmpose" else 1e-4
        )


def test_a_left_hand_that_was_mirrored_twice_is_refused():
    frames = [as_saved_by("wilor", frame) for frame in two_hands()]
    for left, _ in frames:
        left["pred_keypoints_3d"] *= [-1, 1, 1]
    with pytest.raises(InputError, match="left hands are mirror images"):
        import_poses("wilor", frames, np.arange(30) / 30, SIZE)


def test_mmpose_output_with_its_heights_reset_is_refused():
    frame = as_saved_by("mmpose", two_hands()[0])
    keypoints = np.array(frame["instances"][0]["keypoints"])
    frame["instances"][0]["keypoints"] = keypoints - [0, 0, keypoints[:, 2].min()]
    with pytest.raises(InputError, match=r"frame 0: .*--disable-rebase-keypoint"):
        import_poses("mmpose", {"instance_info": [frame]}, np.zeros(1), SIZE)
