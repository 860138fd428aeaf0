"""Sides and people, from finds that the test makes up."""

import numpy as np
import pytest

from mmhand.media.poses import load_poses
from mmhand.motion.strokes import analyse_motion
from mmhand.synthetic import painting
from mmhand.tracking.finds import new_find, place_only
from mmhand.tracking.pair import working_pair
from mmhand.tracking.sides import chirality
from tests.helpers import real, turning_hand
from tests.tracking.hands import SIZE, two_hands


def finds_of(hand, p_right, score=0.95):
    chances = np.broadcast_to(p_right, len(hand))
    return [
        new_find(joints, painting.project(joints), p, score) for joints, p in zip(hand, chances)
    ]


def pair_of(*hands):
    """Each hand is a find or None for each frame. Their order changes from frame to frame."""
    frames = [[find for find in frame if find is not None] for frame in zip(*hands)]
    frames = [frame[:: 1 if index % 3 else -1] for index, frame in enumerate(frames)]
    return working_pair(frames, np.arange(len(frames)) / 30, SIZE, "test")


def hand_at(x, angles, left=False):
    return turning_hand(angles, left=left)[:, int(not left)] + [x, 0, 0]


def test_chirality_tells_real_hands_apart():
    left, right = chirality(load_poses(real("fha_kitchens/k_86.poses.npz")).keypoints_3d).T
    assert np.nanquantile(left, 0.95) < 0 < np.nanquantile(right, 0.05)


@pytest.mark.parametrize("alone", [False, True])
def test_a_hand_that_is_taken_for_the_other_keeps_its_side_and_loses_its_joints(alone):
    hands, mistaken = two_hands(), np.isin(np.arange(30), range(10, 20))
    right = [None if alone and m else f for f, m in zip(finds_of(hands[:, 1], 0.95), mistaken)]
    poses = pair_of(finds_of(hands[:, 0], np.where(mistaken, 0.9, 0.03)), right)
    np.testing.assert_allclose(poses.keypoints_2d[:, 0], painting.project(hands[:, 0]), atol=1e-3)
    assert poses.clear[:, 0].tolist() == (~mistaken).tolist()
    assert poses.seen[:, 1].tolist() == [find is not None for find in right]


def test_two_right_hands_stay_right_hands():
    turn = np.linspace(0, 2, 45)
    poses = pair_of(finds_of(hand_at(-0.15, turn), 0.8), finds_of(hand_at(0.15, turn), 0.97))
    assert not poses.seen[:, 0].any() and poses.other_hands.all()
    assert [(b.hand, b.direction) for b in analyse_motion(poses)[1]] == [("right", "clockwise")]


def test_of_four_hands_the_pair_that_works_is_followed():
    still, turn = np.zeros(45), np.linspace(0, 2, 45)
    hands = [
        hand_at(-0.6, still, True),
        hand_at(-0.4, still),
        hand_at(0, still, True),
        hand_at(0.2, turn),
    ]
    poses = pair_of(*map(finds_of, hands, [0.02, 0.98] * 2, (0.99, 0.99, 0.95, 0.95)))
    np.testing.assert_allclose(poses.keypoints_3d, np.stack(hands[2:], 1), atol=1e-6)
    assert (poses.other_hands == 2).all()


def test_the_work_may_pass_to_another_person_but_a_gap_does_not_pass_it():
    swing = np.sin(np.arange(150) / 5)
    first = finds_of(hand_at(-0.2, [*swing, *0 * swing]), 0.98)
    first[60:65] = [None] * 5
    poses = pair_of(first, finds_of(hand_at(0.2, [*0 * swing, *swing]), 0.98))
    x = poses.keypoints_3d[:, 1, :, 0].mean(1)
    assert np.nanmax(x[:140]) < 0 < x[170:].min()
    assert np.isnan(x[60:65]).all() and np.isnan(x[140:170]).sum() == 1


def test_a_fist_of_no_clear_side_is_the_other_hand():
    hands = two_hands()
    fist = [place_only(f, f["pixels"]) for f in finds_of(hands[:, 1], [0.1, 0.7] * 15, 0.6)]
    poses = pair_of(finds_of(hands[:, 0], 0.02), fist)
    assert poses.seen.all() and not poses.clear[:, 1].any()
    assert poses.scores[0].tolist() == pytest.approx([0.95, 0.3])
    assert not pair_of([*fist[:5], *[None] * 25]).seen.any()


def test_a_cut_to_the_other_hand_in_the_same_place_starts_a_new_track():
    still = np.zeros(60)
    poses = pair_of(finds_of(hand_at(0, still), 0.98) + finds_of(hand_at(0.06, still, True), 0.02))
    assert poses.clear.tolist() == [[False, True]] * 60 + [[True, False]] * 60


def test_no_hands_at_all():
    assert not pair_of([None] * 3).seen.any()


def test_clutter_that_looks_like_a_fist_is_no_hand():
    hand = finds_of(two_hands()[:, 0], 0.02)
    fist = finds_of(hand_at(0.2, np.zeros(30)), 0.7, 0.6)
    tiny, still = ([place_only(f, f["pixels"] * scale) for f in fist] for scale in (0.25, 1))
    moving = [place_only(f, f["pixels"] + 3 * frame) for frame, f in enumerate(fist)]
    seen = [
        pair_of(*hands).seen[:, 1].any()
        for hands in ([hand, tiny], [hand, still], [still], [moving])
    ]
    assert seen == [False, True, False, True]
