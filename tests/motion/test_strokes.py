from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mmhand.media.poses import load_poses
from mmhand.motion import hand_priors, tool_priors
from mmhand.motion.strokes import analyse_motion
from mmhand.synthetic import painting
from mmhand.synthetic.hand import estimated, facing, hand_joints
from tests.helpers import as_poses, real, turning_hand


def through(*points, fps=30):
    """Angles through (seconds, degrees) points."""
    times, degrees = zip(*points)
    return np.radians(np.interp(np.arange(times[-1] * fps) / fps, times, degrees))


@given(
    st.integers(70, 200), st.sampled_from([1, -1]), st.booleans(), st.sampled_from([15, 30, 120])
)
def test_a_rendered_twist_gives_its_angle_and_its_time(degrees, sign, left, fps):
    angles = through((0, 0), (20, 0), (21, sign * degrees), (30, sign * degrees), fps=fps)
    (bout,) = analyse_motion(as_poses(turning_hand(angles, left=left), fps=fps))[1]
    assert (bout.hand, bout.motion, bout.strokes) == ("left" if left else "right", "twist", 1)
    assert bout.direction == ("clockwise" if sign > 0 else "counter-clockwise")
    assert bout.degrees == pytest.approx(sign * degrees, abs=2)
    assert (bout.start_s, bout.end_s) == pytest.approx((20, 21), abs=0.08)


def test_strokes_that_cancel_are_one_unsure_bout_and_a_pause_starts_another():
    angles = through((0, 0), (1, 90), (2, 0), (3, 90), (4, 0), (7, 0), (8, -100), (8.5, -100))
    ratchet, single = analyse_motion(as_poses(turning_hand(angles)))[1]
    assert (ratchet.strokes, ratchet.direction, ratchet.swept_degrees) == (
        4,
        "unsure",
        pytest.approx(360, abs=20),
    )
    assert (single.strokes, single.direction) == (1, "counter-clockwise")


def test_circles_are_bouts_too():
    keypoints, angle = turning_hand(np.zeros(90)), np.linspace(0, -6 * np.pi, 90)
    keypoints[:, 1, :, :2] += 0.07 * np.column_stack([np.cos(angle), np.sin(angle)])[:, None]
    (bout,) = analyse_motion(as_poses(keypoints))[1]
    assert (bout.motion, bout.direction, bout.degrees) == (
        "circle",
        "counter-clockwise",
        pytest.approx(-1080, abs=60),
    )


def test_a_hand_that_was_not_seen_is_not_still_and_turns_nothing_meanwhile():
    keypoints = turning_hand(through((0, 0), (2, 120)))
    keypoints[20:40] = np.nan
    curves, bouts = analyse_motion(as_poses(keypoints))
    assert not bouts
    assert np.flatnonzero(np.isnan(curves["right"].rotation_deg)).tolist() == list(range(20, 40))
    assert np.isnan(curves["left"]).all()


def test_ten_minutes_of_jitter_and_drift_give_no_turn():
    keypoints = turning_hand(through((0, 0), (600, 900)))
    poses = estimated(
        keypoints, painting.project(keypoints), 30, painting.SIZE, np.random.default_rng(0)
    )
    assert not analyse_motion(poses)[1]


def test_the_real_hand_that_holds_the_apple_gives_no_turn():
    bouts = analyse_motion(load_poses(real("fha_kitchens/k_86.poses.npz")))[1]
    assert not [
        b for b in bouts if b.hand == "left" and b.start_s < 560 / 25 and b.end_s > 390 / 25
    ]


def about_the_palm(angles, *, left=False, away=0.0):
    """A palm that faces away from the camera and turns on screen, `away` metres from the axis."""
    rest = facing(0).apply(hand_joints(0.4, left=left))
    turns = Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()
    keypoints = np.full((len(angles), 2, 21, 3), np.nan)
    keypoints[:, int(not left)] = (rest - rest.mean(0) - [0, away, 0]) @ turns.transpose(0, 2, 1)
    return keypoints


@given(st.integers(75, 170), st.sampled_from([1, -1]), st.booleans(), st.sampled_from([1, 8]))
def test_a_lid_gives_its_angle_in_real_time_and_in_slow_motion(degrees, sign, left, slowness):
    angles = through((0, 0), (2, 0), (2 + slowness / 2, sign * degrees), (9, sign * degrees))
    (bout,) = analyse_motion(as_poses(about_the_palm(angles, left=left)))[1]
    assert (bout.hand, bout.motion) == ("left" if left else "right", "twist")
    assert bout.tool_degrees == pytest.approx(sign * degrees, abs=3)


@pytest.mark.parametrize(("away", "bouts"), [(0.08, 1), (0.4, 0)])
def test_a_valve_is_turned_and_a_plate_is_only_carried(away, bouts):
    keypoints = about_the_palm(through((0, 0), (1, 0), (3, 100), (4, 100)), away=away)
    assert len(analyse_motion(as_poses(keypoints))[1]) == bouts


def test_a_wrist_that_only_bends_turns_nothing():
    bends = Rotation.from_rotvec(np.outer(through((0, 0), (1, 90), (2, 90)), [1, 0, 0]))
    keypoints = about_the_palm(np.zeros(60))
    keypoints[:, 1] = keypoints[0, 1] @ bends.as_matrix().transpose(0, 2, 1)
    assert not analyse_motion(as_poses(keypoints))[1]


@pytest.mark.parametrize(
    ("points", "turn"),
    [((-40, 80, 80), 120), ((120, 40, 40), 120), ((120, 0, 0), None), ((-90, 30, 30), None)],
)
def test_a_turn_may_have_a_shorter_wind_up_or_return(points, turn):
    angles = through((0, 0), (1, 0), *zip((2, 3, 5), points))
    (bout,) = analyse_motion(as_poses(turning_hand(angles)))[1]
    assert bout.tool_degrees == (turn and pytest.approx(turn, abs=8))


def test_an_estimator_that_changes_its_mind_in_jumps_gives_no_sure_turn():
    keypoints = turning_hand(np.radians(25) * (np.arange(40) // 8))
    assert [bout.direction for bout in analyse_motion(as_poses(keypoints))[1]] == ["unsure"]


def test_poor_joints_feed_the_circle_and_never_a_twist():
    angle = np.linspace(0, 6 * np.pi, 90)
    keypoints = turning_hand(angle / 8)
    keypoints[:, 1, :, :2] += 0.07 * np.column_stack([np.cos(angle), np.sin(angle)])[:, None]
    poses = as_poses(keypoints)
    keypoints[np.arange(90) % 20 != 0] = np.nan
    poses = replace(poses, keypoints_3d=keypoints)
    assert [(b.motion, b.direction) for b in analyse_motion(poses)[1]] == [("circle", "clockwise")]
    for priors in (hand_priors(poses), hand_priors(poses, method="paper"), tool_priors(poses)):
        assert priors[0, -1] == 0 and priors[1, -1] > 5 * np.pi


def test_a_short_gap_does_not_cut_a_twist():
    keypoints = turning_hand(through((0, 0), (1, 100), (2, 100)))
    keypoints[14:17] = np.nan
    (bout,) = analyse_motion(as_poses(keypoints))[1]
    assert bout.tool_degrees == pytest.approx(100, abs=2)


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_a_few_frames_give_no_bout(frames):
    assert not analyse_motion(as_poses(turning_hand(np.zeros(frames))))[1]


def test_the_start_of_a_ratchet_is_not_one_turn_and_its_return():
    angles = through((0, 0), (1, 90), (1.7, 35), (2.4, 80), (3, 80))
    assert [b.direction for b in analyse_motion(as_poses(turning_hand(angles)))[1]] == ["unsure"]
