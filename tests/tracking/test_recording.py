"""Search and following, with stand-in networks that see a textured patch as a hand."""

import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.media.video import Video
from mmhand.synthetic.hand import facing, hand_joints
from mmhand.tracking import estimator, recording
from mmhand.tracking.finds import new_find
from mmhand.tracking.networks import Palm, View, mapped, view_of_hand

METRES = facing(0).apply(hand_joints(0.3))
SHAPE = (METRES - METRES.mean(0))[:, :2] * 350
SKIN = cv2.resize(np.random.default_rng(0).integers(60, 255, (20, 20), np.uint8), (90, 90))


def place(frame):
    return np.array([160 + round(70 * np.cos(frame / 15)), 120 + round(50 * np.sin(frame / 15))])


class Film(Video):
    """A corner pixel tells the networks what they can see: the palm, and how well the joints."""

    path, size, fingerprint = Path("film"), (320, 240), "film"

    def __init__(self, frames, palm, presence=lambda frame: 0.99, in_view=lambda frame: True):
        self.timestamps_s = np.arange(frames) / 30
        self.script = palm, presence, in_view

    def _frames(self, indices, size):
        palm, presence, in_view = self.script
        for frame in indices:
            image, (x, y) = np.zeros((240, 320, 3), np.uint8), place(frame)
            if in_view(frame):
                image[y - 45 : y + 45, x - 45 : x + 45] = SKIN[..., None]
                image[0, :2] = (palm(frame), 255 * presence(frame), 0), (x, y, 0)
            yield image


class Networks:
    def __init__(self, model):
        pass

    def palms(self, image, view, min_score):
        return [Palm(0.9, view_of_hand(SHAPE + image[0, 1, :2]))] * int(image[0, 0, 0])

    def hand(self, image, view):
        pixels = SHAPE + image[0, 1, :2]
        near = np.linalg.norm(pixels.mean(0) - view[:2]) < view.side / 2
        presence = near * image[0, 0, 1] / 255
        return new_find(METRES, pixels if presence > 0.8 else pixels + 12, 0.95, presence)

    def p_right_in_mirror(self, image, view):
        return 0.95


@pytest.fixture
def estimate(monkeypatch):
    monkeypatch.setattr(estimator, "HandNetworks", Networks)
    monkeypatch.setattr(estimator, "_FRAMES_PER_PIECE", 60)
    monkeypatch.setattr(recording, "_HELD_BYTES", 320 * 240 * 3 * 10)
    return lambda film, jobs=1: estimator.PoseEstimator(__file__, jobs=jobs).estimate(film)


def errors_px(poses):
    truth = np.array([place(frame) for frame in range(len(poses))])
    return np.linalg.norm(poses.keypoints_2d[:, 1].mean(1) - truth, axis=1)


def test_a_hand_found_once_is_followed_both_ways_over_every_seam_on_any_cores(estimate):
    film = Film(200, palm=lambda frame: 100 <= frame < 104)
    poses = estimate(film)
    assert poses.clear[:, 1].all() and not poses.seen[:, 0].any()
    assert errors_px(poses).max() < 0.01
    np.testing.assert_array_equal(estimate(film, jobs=3).keypoints_2d, poses.keypoints_2d)


def test_flow_carries_the_place_through_poor_joints(estimate):
    poor = range(20, 100)
    poses = estimate(Film(120, lambda f: f == 0, lambda f: 0.6 if f in poor else 0.99))
    assert np.flatnonzero(~poses.clear[:, 1]).tolist() == list(poor)
    assert errors_px(poses).max() < 6
    assert 0 < poses.scores[poor, 1].min() <= poses.scores[poor, 1].max() < 0.5


def test_what_neither_network_sees_again_is_not_a_hand(estimate):
    """The patch moves on, as a thing would that the hand has let go."""
    poses = estimate(Film(58, lambda f: f == 0, lambda f: 0.99 if f < 20 or f in (30, 31) else 0))
    assert np.flatnonzero(poses.seen[:, 1]).tolist() == list(range(32))


def test_a_hand_that_leaves_is_missing_until_it_is_back(estimate):
    poses = estimate(Film(100, lambda f: f % 10 < 3, in_view=lambda f: not 30 <= f < 75))
    assert np.flatnonzero(~poses.seen[:, 1]).tolist() == list(range(30, 75))


def test_memory_grows_by_little_more_than_the_poses(estimate):
    peaks = []
    for frames in (60, 600):
        tracemalloc.start()
        estimate(Film(frames, lambda f: True))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 540 * 8000  # a frame has 230,400 bytes


@given(st.floats(-4, 4), st.integers(60, 200))
def test_a_crop_and_its_matrix_agree(angle, side):
    image, view = np.zeros((240, 320), np.float32), View(150, 110, side, angle)
    image[116:124, 156:164] = 1
    crop = view.crop(image, 224)
    centre = (np.mgrid[:224, :224][::-1] * crop).sum((1, 2)) / crop.sum() + 0.5
    np.testing.assert_allclose(mapped(centre, view.matrix(224)), (160, 120), atol=0.1)


@given(st.floats(-3, 3))
def test_the_crop_of_a_hand_turns_with_it(heading):
    view = view_of_hand(facing(heading).apply(hand_joints(0.3))[:, :2] * 350)
    assert view.angle == pytest.approx(heading + view_of_hand(SHAPE).angle, abs=1e-6)
    assert view.side == pytest.approx(view_of_hand(SHAPE).side)
