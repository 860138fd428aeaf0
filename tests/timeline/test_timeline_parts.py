import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.memory_cache import MemoryCache
from mmhand.annotations.recordings import IGNORED, Recording
from mmhand.annotations.records import Clip
from mmhand.media.poses import load_poses
from mmhand.motion.hand_tracks import IN_VIEW, PLACE, PRIORS, hand_tracks
from mmhand.results.acting_hand import ActingHand
from mmhand.results.decoding import change_costs, cheapest_labels
from mmhand.results.segments import Segment
from mmhand.results.timeline_scores import compared, timeline_scores
from mmhand.timeline import TimelineDataset
from tests.helpers import as_poses, read_rows, real, turning_hand, write_rows
from tests.timeline.reference_scores import reference_scores
from tests.timeline.sessions import session

CLASSES = ["background", "a", "b", "c"]
STEPS = st.lists(st.tuples(st.sampled_from(CLASSES), st.integers(1, 9)), max_size=12)


def clip(start_s, end_s, label, hand="", **more):
    return Clip(Path("v"), start_s, end_s, label, Path("p"), hand=hand, **more)


def rows_of(steps):
    ends = itertools.accumulate(length for _, length in steps)
    return [
        (end - n, end, label, None) for (label, n), end in zip(steps, ends) if label != CLASSES[0]
    ]


@given(STEPS, STEPS)
def test_scores_follow_their_definitions(true_steps, found_steps):
    truth, found, edges_s = rows_of([("a", 3), *true_steps]), rows_of(found_steps), np.arange(121.0)
    segments = [Segment("action", "left", *row[:3], 1.0) for row in found]
    frames = compared(Recording([clip(*row[:3]) for row in truth]), edges_s, segments, CLASSES)
    expected = reference_scores(truth, found, edges_s[:-1], [None])
    assert timeline_scores([frames], CLASSES)[0] == pytest.approx(expected)


def test_what_is_unlabelled_is_background_unless_it_is_unknown():
    times_s, clips = np.arange(8.0), [clip(1, 4, "a", "left"), clip(2, 3, "B")]
    assert Recording(clips).labels(times_s, CLASSES, False).T.tolist() == [[0, 1, 2, 1, 0, 0, 0, 0]]
    left, right = Recording(clips).labels(times_s, CLASSES, True).T.tolist()
    assert (left, right) == ([0, 1, 1, 1, 0, 0, 0, 0], [0, 0, 2, 0, 0, 0, 0, 0])
    partial = Recording([clip(1, 3, "a", partial=True), clip(3, 4, "background")])
    assert partial.labels(times_s, CLASSES, False)[:5, 0].tolist() == [IGNORED, 1, 1, 0, IGNORED]


def test_another_splits_part_of_a_video_is_never_background(cli, tmp_path):
    poses, rows = session({"right": [("saw", 2), ("", 1), ("screw", 2), ("", 1)] * 5})
    poses.save(tmp_path / "one.poses.npz")
    table = [("video", "start", "end", "label"), *(("one.mp4", *row[:3]) for row in rows)]
    for flags, between in (([], 0), (["--partial"], IGNORED)):
        cli(
            "prepare",
            "clips",
            write_rows(tmp_path / "clips.csv", table),
            "--out",
            tmp_path / "data",
            *flags,
        )
        held_s = float(read_rows(tmp_path / "data/val.csv")[1][1])
        info = TimelineDataset(ann_file=str(tmp_path / "data/train.csv")).get_data_info(0)
        labels = info["label_frames"](poses.timestamps_s)[:, 0]
        assert (labels[poses.timestamps_s >= held_s] == IGNORED).all() and 20 < held_s < 28
        assert labels[[15, 37]].tolist() == [1, between]


@pytest.mark.parametrize(("step_s", "rate"), [(0.2, 30), (60, 10)])
def test_the_labels_choose_the_frame_rate(tmp_path, step_s, rate):
    as_poses(turning_hand(np.zeros(1300)), fps=10).save(tmp_path / "a.poses.npz")
    rows = [("a.mp4", 0, step_s, "a"), ("a.mp4", step_s, 2 * step_s, "b")]
    path = write_rows(tmp_path / "list.csv", [("video", "start", "end", "label"), *rows])
    settings = TimelineDataset(ann_file=str(path)).metainfo["settings"]
    assert settings == {"frame_rate": rate, "per_hand": False, "stops_at_gaps": False}


@given(st.integers(0, 999))
def test_viterbi_finds_the_cheapest_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.dirichlet(np.ones(3), (5, 2)), rng.random((3, 3)) * 2
    for stream, labels in enumerate(cheapest_labels(scores, costs).T):

        def cost(path, own=scores[:, stream]):
            return costs[path[:-1], path[1:]].sum() - np.log(own[range(5), path]).sum()

        assert tuple(labels) == min(itertools.product(range(3), repeat=5), key=cost)


def test_a_second_of_doubt_splits_no_step_of_a_minute_but_is_a_step_where_they_are_short():
    scores = np.tile([0.01, 0.98, 0.01], (600, 1, 1))
    scores[300:310] = [0.01, 0.01, 0.98]
    for frames, expected in ((600, {1}), (10, {1, 2})):
        counts = np.array([[0, 0, 0], [0, frames - 1, 1], [0, 1, frames - 1]]) * 100
        assert set(cheapest_labels(scores, change_costs(counts, 10)).ravel()) == expected


def test_tracks_hold_the_rotation_prior_and_bridge_only_short_gaps():
    joints = turning_hand(np.linspace(0, 2, 151))
    whole = hand_tracks(as_poses(joints), times_s := np.arange(51) / 10)
    assert whole[-1, 1, PRIORS.start] == pytest.approx(2, abs=0.01) and not whole[:, 0].any()
    joints[20:30] = joints[60:120] = np.nan
    shown = hand_tracks(as_poses(joints), times_s)[:, 1, IN_VIEW]
    assert np.flatnonzero(shown == 0).tolist() == list(range(20, 40))


def test_tracks_do_not_depend_on_units_and_keep_a_place_without_joints():
    poses, _ = session({"right": [("saw", 3)]})
    tracks = hand_tracks(poses, poses.timestamps_s)
    size = tuple(2 * side for side in poses.image_size)
    other = replace(
        poses,
        keypoints_3d=poses.keypoints_3d * 1000 + 5,
        keypoints_2d=poses.keypoints_2d * 2,
        image_size=size,
    )
    np.testing.assert_allclose(hand_tracks(other, poses.timestamps_s), tracks, atol=1e-3)
    fist = poses.keypoints_3d.copy()
    fist[5:40] = np.nan
    placed = hand_tracks(replace(poses, keypoints_3d=fist), poses.timestamps_s)
    np.testing.assert_allclose(
        placed[..., PLACE.start], tracks[..., PLACE.start], rtol=0.1, atol=0.05
    )


def test_the_hand_that_works_gets_the_segment_however_seldom_it_is_seen():
    poses, _ = session({"left": [("", 12)], "right": [("saw", 12)]})
    for points in (poses.keypoints_2d, poses.keypoints_3d):
        points[10:170, 1] = np.nan
    acting = ActingHand(poses)
    assert (acting(0, 12), acting(4.5, 7.5)) == ("right", "right")
    assert ActingHand(poses[:160])(7, 10) == "left"  # the right hand has gone


def test_the_cuts_of_a_real_video_go_to_the_hand_with_the_knife():
    acting = ActingHand(load_poses(real("fha_kitchens/k_86.poses.npz")))
    cuts = [(355, 364), (383, 465), (491, 568), (672, 722), (751, 787)]  # its authors' labels
    assert {acting(first / 25, stop / 25) for first, stop in cuts} == {"right"}


def test_the_cache_counts_bytes_and_drops_the_longest_unused():
    cache, made = MemoryCache(100, len), []
    for key in [*range(50), 0, 50, 0, 1]:
        cache.get(key, lambda key=key: made.append(key) or b"..")
    assert made == [*range(51), 1]
