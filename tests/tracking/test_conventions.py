import numpy as np
import pytest

from mmhand.errors import InputError
from mmhand.media.importers import import_poses
from mmhand.motion import rotation_prior
from tests.tracking.hands import ANGLES, SIZE, two_hands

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


def test_a_hand_that_was_found_twice_is_one_hand():
    frames = [as_saved_by("wilor-mini", frame) for frame in two_hands()]
    poses = import_poses(
        "wilor-mini", [[*frame, frame[0]] for frame in frames], np.arange(30) / 30, SIZE
    )
    assert poses.clear.all() and not poses.other_hands.any()
