"""COCO mAP over all, coarse and fine classes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from hotcoco import COCO, COCOeval
from mmengine.logging import print_log

from mmhand.engine.logging import text_table
from mmhand.engine.metrics import TabulatingMetric
from mmhand.labels.triplets import RARE_BOXES, REGIONS, parse_triplet
from mmhand.registry import METRICS

_PER_CLASS_HEADER = ("class", "boxes", "AP", "AP50")
_CLASSES_LOGGED = 30


class ImageResult(NamedTuple):
    """Boxes are x1, y1, x2, y2 in pixels of the original image."""

    path: str
    truth: np.ndarray  # (boxes, 6): box, label, crowd
    predicted: np.ndarray  # (detections, 6): box, score, label


def _as_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]])


def average_precisions(results: Sequence[ImageResult], class_ids: np.ndarray) -> np.ndarray:
    """(len(class_ids), 10): AP at IoU 0.50 to 0.95, with COCO's 100 detections a class and image."""
    annotations: list[dict[str, Any]] = []
    detections = []
    for image_id, result in enumerate(results, 1):
        for box, (label, crowd) in zip(
            _as_xywh(result.truth).tolist(), result.truth[:, 4:].tolist()
        ):
            annotation = {
                "image_id": image_id,
                "category_id": int(label) + 1,
                "iscrowd": int(crowd),
            }
            annotations.append(
                {**annotation, "id": len(annotations) + 1, "bbox": box, "area": box[2] * box[3]}
            )
        rows = result.predicted[np.isin(result.predicted[:, 5], class_ids)].astype(np.float64)
        ids = np.full((len(rows), 1), image_id)
        detections.append(np.hstack([ids, _as_xywh(rows), rows[:, 4:5], rows[:, 5:] + 1]))
    if not sum(map(len, detections)):
        return np.zeros((len(class_ids), 10))

    truth = COCO(
        {
            "images": [{"id": i, "width": 0, "height": 0} for i in range(1, len(results) + 1)],
            "categories": [{"id": int(i) + 1, "name": str(i)} for i in class_ids],
            "annotations": annotations,
        }
    )
    evaluation = COCOeval(truth, truth.load_res(np.vstack(detections)), "bbox")
    # The other sizes and limits of COCO's summary would cost twelve times as much.
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.params.maxDets = [100]
    evaluation.evaluate()
    evaluation.accumulate()
    return np.asarray((evaluation.eval or {})["precision"])[..., 0, 0].mean(1).T


@METRICS.register_module()
class MultiGranularityMetric(TabulatingMetric):
    """Mixed, coarse and fine mAP from 0 to 1, each over the classes that have ground truth.

    Where the data set knows the ``training_boxes`` of each class, there is also the mAP of the
    triplets that had few, and of those that had none.
    """

    default_prefix = "fha"
    tables = ("per_class.csv",)

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            found = sample["pred_instances"]
            columns = [found[key].float().cpu().numpy() for key in ("bboxes", "scores", "labels")]
            path = sample.get("img_path", "")
            self.results.append(ImageResult(path, _truth(sample), np.column_stack(columns)))

    def compute_metrics(self, results: Sequence[Sequence[Any]]) -> dict[str, float]:
        images = [ImageResult(*result) for result in results]
        truth = np.vstack([image.truth for image in images])
        class_ids, counts = np.unique(truth[truth[:, 5] == 0, 4].astype(int), return_counts=True)
        names = [self.dataset_meta["classes"][index] for index in class_ids]
        precisions = average_precisions(images, class_ids)

        coarse = np.array([name in REGIONS for name in names], bool)
        metrics = {}
        for group, members in (("mixed", coarse | True), ("coarse", coarse), ("fine", ~coarse)):
            if members.any():
                metrics[f"{group}_mAP"] = float(precisions[members].mean())
                metrics[f"{group}_mAP_50"] = float(precisions[members, 0].mean())

        rows = list(zip(names, counts.tolist(), precisions.mean(1), precisions[:, 0]))
        commonest = sorted(rows, key=lambda row: -row[1])[:_CLASSES_LOGGED]
        title = f"AP of the {len(commonest)} commonest of {len(rows)} classes"
        print_log(f"{title}\n{text_table(_PER_CLASS_HEADER, commonest)}", "current")
        self.write_table("per_class.csv", _PER_CLASS_HEADER, rows)
        classes = self.dataset_meta["classes"]
        trained = dict(zip(classes, self.dataset_meta.get("training_boxes", ())))
        if self.out_dir:  # validation would keep every detection through the next epoch
            self.details = {"per_class": rows, "classes": classes, "images": images}
            self.details["training_boxes"] = trained
        return {**metrics, **long_tail_scores(rows, trained)}


def long_tail_scores(per_class: Sequence[Any], trained: Mapping[str, int]) -> dict[str, float]:
    """The mAP of the triplets that had few training boxes, and of those that had none."""
    scores = {}
    for group, boxes in (("rare", range(1, RARE_BOXES)), ("unseen", range(1))):
        members = [
            precision
            for name, _, precision, _ in per_class
            if parse_triplet(name) and trained.get(name, 0) in boxes
        ]
        if members and trained:
            scores[f"{group}_mAP"] = float(np.mean(members))
    return scores


def _truth(sample: dict[str, Any]) -> np.ndarray:
    if "instances" in sample:
        rows = [[*i["bbox"], i["bbox_label"], i.get("ignore_flag", 0)] for i in sample["instances"]]
    else:
        # mmdet's test pipelines load these after resizing, so they are in original pixels.
        rows = [
            [*box, label, crowd]
            for crowd, group in enumerate((sample["gt_instances"], sample.get("ignored_instances")))
            if group
            for box, label in zip(group["bboxes"].tolist(), group["labels"].tolist())
        ]
    return np.array(rows, np.float64).reshape(-1, 6)
