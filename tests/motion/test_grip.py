"""How far the tool turned, where the hand ratchets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.media.poses import load_poses
from mmhand.motion import hand_priors, tool_priors
from mmhand.motion.strokes import analyse_motion
from mmhand.results.segments import bout_segment
from mmhand.synthetic.tool_use import people, poses_of
from tests.helpers import as_poses, real, turning_hand
from tests.motion.test_priors import busy_hands, circle, seeds


def ratcheting(*, sign=1, left=False, release=0.1, fps=30):
    """Four strokes of 90 degrees with a tight grip, each followed by a loose one back."""
    phase = np.arange(8 * fps + 1) / fps * np.pi
    angles, loose = sign * np.radians(45) * -np.cos(phase), np.clip(-3 * np.sin(phase), 0, 1)
    frames = [turning_hand([a], left=left, curl=0.6 - release * by) for a, by in zip(angles, loose)]
    return np.concatenate(frames)


@pytest.mark.parametrize(("sign", "left", "fps"), [(1, False, 30), (-1, False, 15), (1, True, 60)])
def test_the_tool_turns_while_the_hand_ends_where_it_began(sign, left, fps):
    poses = as_poses(ratcheting(sign=sign, left=left, fps=fps), fps=fps)
    assert np.degrees(hand_priors(poses)[0, -1]) == pytest.approx(0, abs=10)
    assert np.degrees(tool_priors(poses)[0, -1]) == pytest.approx(sign * 360, abs=20)
    (bout,) = analyse_motion(poses)[1]
    assert (bout.degrees, bout.tool_degrees) == pytest.approx((0, sign * 360), abs=20)
    assert bout.direction == ("clockwise" if sign > 0 else "counter-clockwise")
    assert "the tool turned 3" in bout_segment(bout).label


def test_a_grip_that_never_changes_tells_nothing():
    poses = as_poses(ratcheting(release=0))
    assert np.degrees(tool_priors(poses)[0, -1]) == pytest.approx(0, abs=5)
    (bout,) = analyse_motion(poses)[1]
    assert (bout.direction, bout.tool_degrees) == ("unsure", None)


def test_a_way_back_that_alone_is_seen_whole_is_not_taken_for_the_turn():
    keypoints = ratcheting(release=0)[:91]
    keypoints[11:19] = keypoints[71:79] = np.nan
    (bout,) = analyse_motion(as_poses(keypoints))[1]
    assert (bout.strokes, bout.direction) == (1, "unsure")


def test_a_smooth_turn_counts_whole_though_the_grip_changes():
    angles = np.linspace(0, 2.5, 60)
    keypoints = np.concatenate([turning_hand([a], curl=0.5 + 0.03 * np.sin(5 * a)) for a in angles])
    assert tool_priors(as_poses(keypoints))[0, -1] == pytest.approx(2.5, abs=0.1)


def test_a_camera_that_circles_is_no_circle_of_the_hand():
    keypoints = turning_hand(np.zeros(90))
    keypoints[:, 0] = turning_hand([0], left=True)[0, 0] - [0.2, 0, 0]
    keypoints[..., :2] += circle(2, 90, 0.06)[:, None, None]
    assert hand_priors(as_poses(keypoints))[1, -1] > 10
    assert tool_priors(as_poses(keypoints))[1, -1] == pytest.approx(0, abs=1e-3)


@given(seeds, st.sampled_from([0.25, 3.0]))
def test_they_negate_under_time_reversal_at_any_resolution(seed, zoom):
    keypoints = busy_hands(seed)
    backward = tool_priors(as_poses(keypoints, zoom=zoom).reversed())[:, -1]
    np.testing.assert_allclose(backward, -tool_priors(as_poses(keypoints))[:, -1], atol=1e-3)


@pytest.mark.parametrize("frames", [0, 1, 2, 5])
def test_few_frames_or_no_hand_give_zeros(frames):
    poses = as_poses(np.full((frames, 2, 21, 3), np.nan))
    np.testing.assert_array_equal(tool_priors(poses), np.zeros((2, frames)))


def test_the_real_hand_that_holds_the_apple_turns_no_tool():
    poses = load_poses(real("fha_kitchens/k_86.poses.npz"))[390:560]
    assert abs(np.degrees(tool_priors(poses)[0, -1])) < 20


def test_through_an_estimators_noise_the_grip_halves_the_errors():
    takes = [t for person in people("train", seed=2) for t in person if t.style == "ratchet"]

    def errors(priors):
        return np.mean([priors(poses_of(t))[0, -1] * t.tool_deg <= 0 for t in takes])

    assert errors(tool_priors) < 0.5 * errors(lambda poses: hand_priors(poses, method="paper"))
