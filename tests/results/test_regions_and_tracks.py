import numpy as np
import pytest

from mmhand.results.regions import DetectedRegion, join_regions
from mmhand.results.segments import action_segments
from mmhand.results.tracks import RegionTracker
from tests.helpers import as_poses, turning_hand

BOX, ELSEWHERE = (0, 0, 10, 10), (50, 0, 60, 10)


def test_loose_boxes_become_regions():
    detections = [
        (BOX, 0.9, "L-O"),
        (BOX, 0.8, "knife, cut, apple"),  # the same place, and another region
        ((0, 0, 10, 11), 0.2, "hand-left, hold, cup"),
        (BOX, 0.1, "hand-left, grab, cup"),
        ((1, 0, 10, 10), 0.5, "L-O"),
        (ELSEWHERE, 0.29, "R-O"),
    ]
    boxes, scores, names = zip(*detections)
    assert join_regions(np.array(boxes, float), np.array(scores), names, 0.3) == [
        (BOX, "L-O", 0.9, "hand-left, hold, cup", 0.2),
        (BOX, "O-O", None, "knife, cut, apple", 0.8),
    ]


def segments_of(labels, boxes=None):
    """One letter a frame at 10 fps; a space is a frame with nothing."""
    tracker = RegionTracker()
    for frame, label in enumerate(labels):
        region = DetectedRegion(boxes[frame] if boxes else BOX, "R-O", 0.9, label, 0.5)
        tracker.add([region] * (label != " "), frame / 10, (frame + 1) / 10)
    return [
        (s.label, round(s.start_s * 10), round(s.end_s * 10), s.track) for s in tracker.finish()
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("xaaaabaa  aaa", [("a", 0, 13, 1)]),
        ("aaaabbbbcb", [("a", 0, 4, 1), ("b", 4, 10, 1)]),
        ("aaa       aaa", [("a", 0, 3, 1), ("a", 10, 13, 2)]),
        ("a         ", []),
        ("ababab", [("R-O", 0, 6, 1)]),
    ],
)
def test_segments_are_steady(labels, expected):
    assert segments_of(labels) == expected


def test_another_place_is_another_track():
    assert segments_of("aaaaaa", [BOX] * 3 + [ELSEWHERE] * 3) == [("a", 0, 3, 1), ("a", 3, 6, 2)]


def test_background_doubt_and_no_hand_stay_unlabelled():
    keypoints = turning_hand(np.linspace(0, 2, 60), left=True)
    keypoints[40:50] = np.nan
    scores = np.array([[0.9, 0.1], [0.7, 0.3], [0.1, 0.9], [0.45, 0.3], [0.9, 0.1], [0.6, 0.4]])
    segments = action_segments(
        np.arange(7.0), scores, ["screw", "Background"], as_poses(keypoints, fps=10), 0.5
    )
    assert [s[1:6] for s in segments] == [
        ("left", 0, 2, "screw", pytest.approx(0.8)),
        ("left", 5, pytest.approx(6), "screw", 0.6),
    ]
