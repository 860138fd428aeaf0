import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.media.poses import load_poses
from mmhand.motion.strokes import analyse_motion
from mmhand.synthetic import painting
from mmhand.synthetic.hand import estimated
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
