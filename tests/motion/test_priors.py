import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.metrics import roc_auc_score

from mmhand.media.poses import load_poses
from mmhand.motion import direction_prior, hand_priors, motion_buffers, rotation_prior
from mmhand.synthetic.hand import facing, hand_joints
from tests.helpers import as_poses, real, turning_hand

seeds = st.integers(0, 2**32 - 1)
methods = st.sampled_from(["robust", "paper"])


def circle(turns, frames=60, radius=50.0):
    """Clockwise on screen, where y is down."""
    angles = np.linspace(0, 2 * np.pi * turns, frames)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def busy_hands(seed):
    """Two hands that twist and wander, with jitter and gaps."""
    rng = np.random.default_rng(seed)
    right = turning_hand(rng.normal(0.03, 0.08, 80).cumsum())[:, 1]
    left = turning_hand(rng.normal(0, 0.02, 80).cumsum(), left=True)[:, 0]
    right[..., :2] += circle(rng.uniform(-2, 2), 80, 0.08)[:, None]
    keypoints = np.stack([left - [0.2, 0, 0], right], 1) + rng.normal(0, 0.002, (80, 2, 21, 3))
    keypoints[rng.random((80, 2)) < 0.08] = np.nan
    return keypoints


@given(seeds, st.booleans(), methods, st.sampled_from([None, "palm", "fingertips"]))
def test_recovers_known_rotations_of_either_hand(seed, left, method, joints):
    rng = np.random.default_rng(seed)
    angles = np.concatenate([[0], rng.uniform(-0.6, 0.8, 30).cumsum()])
    keypoints = turning_hand(angles, left=left) @ Rotation.random(rng=rng).as_matrix()
    keypoints += rng.normal(0, 0.1, (31, 1, 1, 3))
    np.testing.assert_allclose(
        rotation_prior(keypoints, method=method, joints=joints), angles, atol=1e-6
    )


@pytest.mark.parametrize("left", [False, True])
def test_clockwise_as_the_worker_sees_it_is_positive(left):
    """The fingers point away from the camera, and the picture of the hand turns clockwise."""
    rest = hand_joints(0.5, left=left)
    axis = rest[[4, 8, 12]].mean(0) - rest[[0, 5, 17]].mean(0)
    away = Rotation.align_vectors([[0, 0, 1]], [axis])[0].apply(rest)
    keypoints = np.full((20, 2, 21, 3), np.nan)
    for frame, angle in enumerate(np.linspace(0, 1, 20)):
        x, y, z = away.T  # with y down, right goes to down in a clockwise turn
        turned = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle), z
        keypoints[frame, int(not left)] = np.column_stack(turned)
    assert rotation_prior(keypoints)[-1] == pytest.approx(1)


def test_a_wobble_about_another_axis_is_no_twist():
    rest = facing(0.3).apply(hand_joints(0.5))
    axis = rest[[4, 8, 12]].mean(0) - rest[[0, 5, 17]].mean(0)
    across = np.cross(axis, [0, 0, 1]) / np.linalg.norm(np.cross(axis, [0, 0, 1]))
    keypoints = np.full((20, 2, 21, 3), np.nan)
    keypoints[:, 1] = [Rotation.from_rotvec(across * 0.05 * t).apply(rest) for t in range(20)]
    assert np.abs(rotation_prior(keypoints)).max() < 1e-6


def test_collinear_fingertips_give_no_rotation():
    keypoints = turning_hand(np.linspace(0, 1, 10))
    keypoints[:, 1, 8] = (keypoints[:, 1, 4] + keypoints[:, 1, 12]) / 2
    assert not rotation_prior(keypoints, method="paper").any()


@pytest.mark.parametrize("fault", ["swap", "duplicate", "dropout", "zeros"])
def test_one_bad_frame_makes_no_spike(fault):
    clean = turning_hand(np.arange(40) * 0.05)
    clean[:, 1, :, :2] += circle(0.6, 40, 0.12)[:, None]
    clean[:, 0] = turning_hand([0.4], left=True, heading=0.9)[0, 0] - [0.3, 0, 0]
    broken = clean.copy()
    broken[20] = {
        "swap": clean[20, ::-1],
        "duplicate": clean[20, 0],
        "dropout": np.nan,
        "zeros": 0,
    }[fault]
    assert np.abs(rotation_prior(broken) - rotation_prior(clean)).max() < 0.101
    rotation, direction = hand_priors(as_poses(broken)) - hand_priors(as_poses(clean))
    assert np.abs(rotation).max() < 0.101
    assert np.abs(direction).max() < 0.9  # what the track turns while it is broken, and no more


def test_the_hand_that_moves_is_chosen_over_a_still_noisy_one():
    keypoints = turning_hand(np.linspace(0, 2.5, 40), left=True)
    keypoints[:, 1] = turning_hand([0])[0, 1] + np.random.default_rng(0).normal(
        0, 0.003, (40, 21, 3)
    )
    assert rotation_prior(keypoints)[-1] == pytest.approx(2.5)
    assert hand_priors(as_poses(keypoints))[0, -1] == pytest.approx(2.5, abs=1e-4)


def test_choosing_per_frame_never_fits_between_hands():
    keypoints = turning_hand([0, 0.2, 0.4, 0.4, 0.4])
    keypoints[:, 0] = turning_hand([0, 0, 0, -0.3, -0.6], left=True)[:, 0]
    np.testing.assert_allclose(
        rotation_prior(keypoints, dominant="frame"), [0, 0.2, 0.4, 0.1, -0.2], atol=1e-9
    )


@given(seeds)
def test_both_priors_negate_under_time_reversal(seed):
    poses = as_poses(busy_hands(seed))
    forward, backward = (motion_buffers(hand_priors(p))[:, -1] for p in (poses, poses.reversed()))
    np.testing.assert_allclose(backward, -forward, atol=1e-5)


@given(seeds, st.sampled_from([0.25, 3.0, 12.0]))
def test_both_priors_ignore_the_resolution(seed, zoom):
    keypoints = busy_hands(seed)
    np.testing.assert_allclose(
        hand_priors(as_poses(keypoints, zoom=zoom)), hand_priors(as_poses(keypoints)), atol=1e-3
    )


@given(st.floats(0.5, 3), st.sampled_from([1, -1]), methods, st.floats(0.01, 100))
def test_a_circle_turns_by_its_angle(turns, sign, method, scale):
    expected = sign * 2 * np.pi * turns * 198 / 199  # a track of 200 points has 198 corners
    assert direction_prior(scale * circle(sign * turns, 200), method=method)[-1] == pytest.approx(
        expected
    )


@given(seeds)
def test_straight_sawing_turns_by_about_nothing(seed):
    rng = np.random.default_rng(seed)
    heading = rng.uniform(0, np.pi)
    strokes = 0.06 * np.sin(np.linspace(0, 2 * np.pi * rng.uniform(4, 8), 120))
    keypoints = turning_hand(np.zeros(120))
    keypoints[:, 1] += np.outer(strokes, [np.cos(heading), np.sin(heading), 0])[:, None]
    assert abs(hand_priors(as_poses(keypoints))[1, -1]) < 1e-3
    keypoints += rng.normal(0, 0.001, keypoints.shape)
    # Going round as often would give at least 1,440 degrees.
    assert abs(np.degrees(hand_priors(as_poses(keypoints))[1, -1])) < 45


@pytest.mark.parametrize("frames", [0, 1, 2, 5])
def test_nothing_seen_gives_zeros(frames):
    assert rotation_prior(np.full((frames, 2, 21, 3), np.nan)).tolist() == [0] * frames
    assert direction_prior(np.full((frames, 2), np.nan)).tolist() == [0] * frames


def test_buffers_are_smoothed_and_resampled():
    buffers = motion_buffers(np.array([[0.0, 0, 3, 3, 3], [0, 1, 2, 3, 4]]), length=9)
    np.testing.assert_allclose(buffers, [[0, 0.5, 1, 1.5, 2, 2.5, 3, 3, 3], np.arange(9) / 2])


def test_real_fingertip_circles():
    rows = np.loadtxt(real("fingertip_circles/point_history.csv"), delimiter=",")
    tracks = rows[:, 1:].reshape(-1, 16, 2) * [960, 540]
    turned, label = np.degrees([direction_prior(track)[-1] for track in tracks]), rows[:, 0]
    circles = np.isin(label, (1, 2))
    assert roc_auc_score(label[circles] == 1, turned[circles]) >= 0.99
    assert np.median(np.abs(turned[label == 0])) < 20


def test_the_real_hand_that_holds_the_apple_gathers_little():
    holding = load_poses(real("fha_kitchens/k_86.poses.npz"))[390:560]
    assert np.degrees(np.abs(hand_priors(holding, dominant="left")[:, -1])).max() < 30
