"""Classification scores, and how often opposite actions are told apart."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.logging import print_log

from mmhand.engine.logging import text_table
from mmhand.engine.metrics import TabulatingMetric
from mmhand.labels.opposites import opposite_ids
from mmhand.registry import METRICS

_CLASSES_LOGGED = 20
_ARRAYS = ("pred_score", "motion_gates", "motion_embedding")


@METRICS.register_module()
class BidirectionalMetric(TabulatingMetric):
    """Scores from 0 to 1. ``docs/recognition.md`` defines each."""

    default_prefix = "acc"
    tables = ("predictions.csv", "confusion_matrix.csv")

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            result = {key: sample[key].float().cpu().numpy() for key in _ARRAYS if key in sample}
            result["scores"] = result.pop("pred_score")
            if "motion_buffers" in sample:
                result["priors"] = sample["motion_buffers"][..., -1].mean(0).cpu().numpy()
            result.update(label=int(sample["gt_label"]), name=sample.get("clip_name", ""))
            self.results.append(
                {**result, **{key: sample.get(key) for key in ("clip", "motion_priors")}}
            )

    def compute_metrics(self, results: Sequence[dict[str, Any]]) -> dict[str, float]:
        from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

        labels = np.array([result["label"] for result in results])
        scores = np.stack([result["scores"] for result in results])
        meta = self.dataset_meta or {}
        classes = list(meta.get("classes") or map(str, range(scores.shape[1])))
        ranking = np.argsort(-scores, axis=1, kind="stable")
        predicted = ranking[:, 0]
        self.details = {
            "clips": list(results),
            "classes": classes,
            "opposites": meta.get("opposites", ()),
        }
        rows = (
            (r["name"], classes[label] if label >= 0 else "", classes[best], r["scores"][best])
            for r, label, best in zip(results, labels, predicted)
        )
        self.write_table("predictions.csv", ("clip", "label", "predicted", "score"), rows)
        if (labels < 0).any():
            print_log(
                "These clips have no labels: predicted, not scored.", "current", logging.WARNING
            )
            return {}

        precision, _, f1, _ = precision_recall_fscore_support(
            labels, predicted, average="macro", zero_division=0
        )
        metrics = {
            "top1": (predicted == labels).mean(),
            "top5": (ranking[:, :5] == labels[:, None]).any(1).mean(),
            "macro_precision": precision,
            "macro_f1": f1,
            "majority_rate": np.bincount(labels).max() / len(labels),
        }
        self.details["opposite_ids"] = opposite_ids(classes, self.details["opposites"])
        opposite = np.array(self.details["opposite_ids"])[labels]
        if len(paired := np.flatnonzero(opposite >= 0)):
            right_way = scores[paired, labels[paired]] > scores[paired, opposite[paired]]
            metrics["opposite_top1"] = (predicted == labels)[paired].mean()
            metrics["opposite_direction"] = right_way.mean()

        self.details["confusion"] = confusion_matrix(labels, predicted, labels=range(len(classes)))
        self._report_confusion(classes, self.details["confusion"].tolist())
        return {key: float(value) for key, value in metrics.items()}

    def _report_confusion(self, classes: list[str], counts: list[list[int]]) -> None:
        rows = [[name, *row] for name, row in zip(classes, counts)]
        corner = "true \\ predicted"
        if len(classes) <= _CLASSES_LOGGED:
            numbered = [[f"{index} {name}", *row] for index, (name, *row) in enumerate(rows)]
            table = text_table([corner, *map(str, range(len(classes)))], numbered)
            print_log(f"Confusion matrix\n{table}", "current")
        self.write_table("confusion_matrix.csv", [corner, *classes], rows)
