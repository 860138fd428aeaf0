import numpy as np
import pytest
import torch

from mmhand.errors import InputError
from mmhand.recognition import (
    BidirectionalMetric,
    DecodeClip,
    EgoBiDataset,
    HandClipDataset,
    MotionPriors,
    OpenClip,
    PackClipInputs,
    SampleClip,
    TimeReversal,
)
from tests.annotations.layouts import write_ego_bi
from tests.helpers import as_poses, read_rows, turning_hand, write_rows
from tests.media.numbered import encode, number_on


@pytest.fixture
def clips(tmp_path):
    """A 60 fps video in which the hand turns by 0.01 radians a frame, with poses at 30 fps."""
    encode(tmp_path / "a.mp4", np.arange(180) / 60, fps=60, size=(320, 240))
    as_poses(turning_hand(np.arange(90) * 0.02)).save(tmp_path / "poses" / "a.poses.npz")
    rows = [
        ["a.mp4", 1, 2, "screw", "key"],
        ["a.mp4", 0, 0.01, "unscrew", ""],
        ["a.mp4", "", "", "saw", "saw"],
    ]
    return str(
        write_rows(tmp_path / "clips.csv", [["video", "start", "end", "label", "objects"], *rows])
    )


def pipeline(*middle, span="action", **sampling):
    return [
        OpenClip(),
        SampleClip(**sampling),
        *middle,
        DecodeClip((80, 48)),
        MotionPriors(span=span),
        PackClipInputs(),
    ]


def unpack(item):
    sample = item["data_samples"]
    return (
        [number_on(frame) for frame in item["inputs"].numpy()],
        sample.motion_buffers[:, 0, -1].tolist(),
        sample,
    )


def test_testing_covers_the_action_at_a_rate_in_seconds(clips):
    data = HandClipDataset(
        ann_file=clips, test_mode=True, pipeline=pipeline(clip_length=10, test_mode=True)
    )
    frames, turned, sample = unpack(data[0])
    assert frames == [*range(60, 120, 4), *range(62, 120, 4)]
    assert sample.clip_lengths == [10, 5, 10, 5]
    assert turned == pytest.approx([0.58] * 4, abs=1e-4)
    assert sample.gt_objects[0].tolist() == [1, 0]
    frames, turned, sample = unpack(data[1])
    assert (frames, turned, sample.gt_objects.tolist()) == ([0], [0], [[-1, -1]])


def test_priors_over_each_window(clips):
    data = HandClipDataset(
        ann_file=clips,
        pipeline=pipeline(span="window", clip_length=10, test_mode=True, test_phases=1),
    )
    assert unpack(data[0])[1] == pytest.approx([0.36, 0.16], abs=1e-4)


def test_training_draws_whole_clips_from_all_over_the_action(clips):
    data = HandClipDataset(ann_file=clips, pipeline=pipeline(clip_length=10), seconds_per_sample=1)
    assert len(data) == 1 + 1 + 3
    np.random.seed(0)
    drawn = [
        SampleClip(clip_length=10)(OpenClip()(data.get_data_info(0)))["frame_inds"]
        for _ in range(200)
    ]
    assert {len(frames) for frames in drawn} == {10}
    assert (np.min(drawn), np.max(drawn)) == (60, 119)


def test_time_reversal_swaps_the_label_and_negates_the_prior(clips):
    data = HandClipDataset(
        ann_file=clips, pipeline=pipeline(TimeReversal(prob=1), test_mode=True, test_phases=1)
    )
    classes = data.metainfo["classes"]
    frames, turned, sample = unpack(data[0])
    assert (frames, classes[sample.gt_label]) == (list(range(116, 59, -4)), "unscrew")
    assert turned == pytest.approx([-0.58], abs=1e-4)
    frames, _, sample = unpack(data[2])
    assert (frames[:2], classes[sample.gt_label]) == ([0, 4], "saw")
    with pytest.raises(ValueError, match="straight after"):
        HandClipDataset(ann_file=clips, pipeline=pipeline(MotionPriors(), TimeReversal()))[0]


def test_missing_poses_stop_training_before_its_first_step(clips, tmp_path):
    (tmp_path / "poses" / "a.poses.npz").unlink()
    with pytest.raises(
        InputError, match=r"clips\.csv, row 2: .*a\.poses\.npz: no poses there. `mmhand pose`"
    ):
        HandClipDataset(ann_file=clips, pipeline=pipeline())


def test_ego_bi_frames_get_their_hand_types(tmp_path):
    data = EgoBiDataset(
        data_root=str(write_ego_bi(tmp_path)), split="test", pipeline=pipeline(test_mode=True)
    )
    frames, turned, sample = unpack(data[1])
    assert sample.gt_hand_types.tolist() == [1 if frame < 5 else 38 for frame in frames]
    assert turned == pytest.approx([-1.1, -1.1], abs=1e-4)
    assert (data.metainfo["opposites"], sample.gt_label.item()) == ([["screw", "unscrew"]], 2)


def evaluate(rows, tmp_path):
    metric = BidirectionalMetric(out_dir=tmp_path)
    metric.dataset_meta = {
        "classes": ["on", "off", "saw", "d", "e", "f"],
        "opposites": [["on", "off"]],
    }
    metric.process(
        None,
        [
            {"gt_label": torch.tensor([label]), "pred_score": torch.tensor(scores)}
            for label, scores in rows
        ],
    )
    return metric.evaluate(len(rows))


def test_the_metric_against_a_worked_example(tmp_path):
    rows = [
        (0, [6.0, 5, 4, 3, 2, 1]),  # right
        (0, [5.0, 4, 6, 3, 2, 1]),  # wrong, but the right way round
        (1, [6.0, 1, 5, 4, 3, 2]),  # the opposite, and not in the top five
        (2, [1.0, 2, 6, 3, 4, 5]),  # right
    ]
    assert evaluate(rows, tmp_path) == pytest.approx(
        {
            "acc/top1": 2 / 4,
            "acc/top5": 3 / 4,
            "acc/macro_precision": (1 / 2 + 0 + 1 / 2) / 3,
            "acc/macro_f1": (1 / 2 + 0 + 2 / 3) / 3,
            "acc/majority_rate": 2 / 4,
            "acc/opposite_top1": 1 / 3,
            "acc/opposite_direction": 2 / 3,
        }
    )
    assert [row[:4] for row in read_rows(tmp_path / "confusion_matrix.csv")[1:4]] == [
        ["on", "1", "0", "1"],
        ["off", "1", "0", "0"],
        ["saw", "0", "0", "1"],
    ]


def test_clips_without_labels_are_predicted_and_not_scored(tmp_path):
    assert evaluate([(-1, [0.0, 1, 0, 0, 0, 0])], tmp_path) == {}
    assert read_rows(tmp_path / "predictions.csv")[1][1:3] == ["", "off"]
