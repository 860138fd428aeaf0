import json

import numpy as np
import pytest
import torch
from mmdet.datasets.transforms import LoadAnnotations
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.readers.fha_kitchens import read_fha_csv, read_vocabulary
from mmhand.detection import (
    FHAKitchensDataset,
    LabelAwareFlip,
    MultiGranularityMetric,
    RareClassSampler,
)
from mmhand.errors import InputError
from mmhand.labels.triplets import mirror_ids
from tests.annotations.test_fha_kitchens import HEADER, row
from tests.helpers import read_rows, real, write_rows


def dataset(path, classes=None, **options):
    return FHAKitchensDataset(
        ann_file=str(path), metainfo=classes and {"classes": classes}, **options
    )


def truth_of(info):
    """(boxes, 6) as detections: box, score, label."""
    return np.array([[*each["bbox"], 1, each["bbox_label"]] for each in info["instances"]]).reshape(
        -1, 6
    )


def score(data, predict, **options):
    metric = MultiGranularityMetric(**options)
    metric.dataset_meta = data.metainfo
    for index in range(len(data)):
        info = data.get_data_info(index)
        found = torch.as_tensor(predict(info), dtype=torch.float32)
        instances = {"bboxes": found[:, :4], "scores": found[:, 4], "labels": found[:, 5].long()}
        metric.process(None, [{**info, "pred_instances": instances}])
    return {key.removeprefix("fha/"): value for key, value in metric.evaluate(len(data)).items()}


def test_the_csv_and_the_prepared_json_give_the_same_instances(kitchens, prepared):
    from_json = dataset(prepared / "train.json")
    from_csv = dataset(kitchens / "train.csv", from_json.metainfo["classes"])
    assert from_json.metainfo["classes"][:3] == ("L-O", "R-O", "O-O")
    assert len(from_csv) == len(from_json) == 12
    for index in range(12):
        boxes = truth_of(from_json.get_data_info(index))
        np.testing.assert_allclose(boxes, truth_of(from_csv.get_data_info(index)))
        assert (boxes[::2, :4] == boxes[1::2, :4]).all()
        assert boxes[::2, 5].max() < 3 <= boxes[1::2, 5].min()


def test_one_granularity_alone(prepared):
    mixed, coarse, fine = (
        dataset(prepared / "val.json", labels=k).metainfo["classes"]
        for k in ("mixed", "coarse", "fine")
    )
    assert (coarse, fine) == (mixed[:3], mixed[3:])


def test_a_region_with_no_box_is_not_taught_as_background(tmp_path):
    path = write_rows(tmp_path / "a.csv", [HEADER, row(1), row(2, box="")])
    write_coco(tmp_path / "a.json", read_fha_csv(path).frames, read_fha_csv(path).classes)
    for file in (path, tmp_path / "a.json"):
        assert (len(dataset(file)), len(dataset(file, test_mode=True))) == (1, 2)


def test_categories_are_matched_by_name(tmp_path):
    """Listed as [b, a] with ids 5 and 0, for a model of [z, a, b], which finds only a."""
    boxes = [
        {"id": i, "image_id": 0, "category_id": c, "bbox": [c, 0, 9, 9]}
        for i, c in enumerate((0, 5, 8))
    ]
    categories = [{"id": 5, "name": "b"}, {"id": 0, "name": "a"}, {"id": 8, "name": "new"}]
    path = tmp_path / "a.json"
    path.write_text(
        json.dumps(
            {
                "images": [{"id": 0, "file_name": "x.jpg"}],
                "annotations": boxes,
                "categories": categories,
            }
        )
    )
    with pytest.raises(InputError, match=r"no class for \['new'\]"):
        dataset(path, ["z", "a", "b"])
    metrics = score(
        dataset(path, ["z", "a", "b"], test_mode=True),
        lambda _: [[0, 0, 9, 9, 0.9, 1]],
        out_dir=tmp_path,
    )
    assert metrics["mixed_mAP"] == pytest.approx(1 / 3)
    table = {
        name: round(float(ap), 9) for name, _, ap, _ in read_rows(tmp_path / "per_class.csv")[1:]
    }
    assert table == {"a": 1, "b": 0, "new": 0}


@pytest.fixture(scope="module")
def real_validation():
    classes = read_vocabulary(real("fha_kitchens/action_triplet.csv")).classes
    return dataset(real("fha_kitchens/val_data.csv"), classes, test_mode=True)


def test_ground_truth_scores_one_on_the_real_validation_file(real_validation):
    metrics = score(real_validation, truth_of)
    assert metrics == pytest.approx(
        {f"{g}_mAP{at}": 1 for g in ("mixed", "coarse", "fine") for at in ("", "_50")}
    )
    assert set(score(real_validation, lambda _: np.empty((0, 6))).values()) == {0}


def test_noisy_predictions_score_what_pycocotools_says(real_validation, tmp_path):
    rng, detections = np.random.default_rng(0), []

    def predict(info):
        found = np.repeat(truth_of(info), 3, axis=0)
        found[:, :4] += rng.normal(0, 0.07, (len(found), 4)) * np.tile(
            found[:, 2:4] - found[:, :2], 2
        )
        found[:, 4] = rng.random(len(found))
        found[:, 5] = np.where(
            rng.random(len(found)) < 0.2, rng.integers(0, 881, len(found)), found[:, 5]
        )
        for x, y, right, bottom, confidence, label in found.astype(np.float32).tolist():
            detections.append([info["img_id"], x, y, right - x, bottom - y, confidence, label + 1])
        return found

    metrics = score(real_validation, predict)
    frames = read_fha_csv(real("fha_kitchens/val_data.csv")).frames
    write_coco(tmp_path / "truth.json", frames, real_validation.metainfo["classes"])
    truth = COCO(tmp_path / "truth.json")
    oracle = COCOeval(truth, truth.loadRes(np.array(detections)), "bbox")
    oracle.params.catIds = sorted({annotation["category_id"] for annotation in truth.anns.values()})
    oracle.params.areaRng, oracle.params.maxDets = oracle.params.areaRng[:1], [100]
    oracle.evaluate()
    oracle.accumulate()
    precision = oracle.eval["precision"]
    for group, classes in (("mixed", slice(None)), ("coarse", slice(3)), ("fine", slice(3, None))):
        assert 0.1 < metrics[f"{group}_mAP"] < 0.9
        assert metrics[f"{group}_mAP"] == pytest.approx(precision[:, :, classes].mean(), abs=1e-9)
        assert metrics[f"{group}_mAP_50"] == pytest.approx(
            precision[0, :, classes].mean(), abs=1e-9
        )


CLASSES = [
    "L-O",
    "R-O",
    "O-O",
    "hand-left, hold, cup",
    "hand-right, hold, cup",
    "hand-left, peel, egg",
]


def flipped(labels, times=1):
    image = np.arange(60, dtype=np.uint8).reshape(2, 10, 3)
    instances = [{"bbox": [1, 0, 4, 2], "bbox_label": label, "ignore_flag": 0} for label in labels]
    results = LoadAnnotations()(
        {"img": image, "instances": instances, "mirror_ids": np.array(mirror_ids(CLASSES))}
    )
    for _ in range(times):
        results = LabelAwareFlip(prob=1)(results)
    return (
        results["gt_bboxes_labels"].tolist(),
        results["gt_bboxes"].tensor[0].tolist(),
        results["img"][0, 0, 0],
    )


def test_the_flip_swaps_hands_or_does_nothing():
    assert flipped([0, 3, 2]) == ([1, 4, 2], [6, 0, 9, 2], 27)
    assert flipped([0, 3, 2], times=2) == ([0, 3, 2], [1, 0, 4, 2], 0)
    assert flipped([0, 3, 5]) == ([0, 3, 5], [1, 0, 4, 2], 0)


def test_records_are_held_in_one_buffer(prepared):
    """A list of objects would be copied into each forked worker, as their reference counts change."""
    data = dataset(prepared / "train.json")
    assert (data.data_list, data.data_bytes.dtype) == ([], np.uint8)


class Labelled(list):
    def get_data_info(self, index):
        return {"instances": [{"bbox_label": label} for label in self[index]]}


def test_rare_frames_are_drawn_by_their_repeat_factors_in_an_epoch_of_the_usual_length():
    frames = Labelled([[0, 1], *[[0, 2]] * 4, *[[0]] * 74, []])
    sampler, counts = RareClassSampler(frames, seed=0), np.zeros(80)
    for epoch in range(400):
        sampler.set_epoch(epoch)
        counts += np.bincount(list(sampler), minlength=80)
    factors = np.array([4, *[2] * 4, *[1] * 75])
    np.testing.assert_allclose(counts / 400, factors / factors.mean(), atol=0.08)
    assert list(sampler) == list(sampler) and len(list(sampler)) == len(sampler) == 80


def test_two_ranks_share_one_epoch_of_rare_frames(monkeypatch):
    frames = Labelled([[1], *[[0]] * 39])
    whole, halves = list(RareClassSampler(frames, seed=0)), []
    for rank in (0, 1):
        monkeypatch.setattr("mmengine.dataset.sampler.get_dist_info", lambda rank=rank: (rank, 2))
        halves.append(list(RareClassSampler(frames, seed=0)))
    assert halves == [whole[::2], whole[1::2]]
