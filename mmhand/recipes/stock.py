"""Gives an untouched mmdet or mmaction2 config our data sets and metrics."""

from collections.abc import Iterable
from typing import Any

from mmengine import Config

from mmhand.errors import InputError

# The data set, the suffix of its files in a prepared folder, and the metric.
_PARTS = {
    "mmdet": ("mmhand.FHAKitchensDataset", "json", "mmhand.MultiGranularityMetric"),
    "mmaction": ("mmhand.HandClipDataset", "csv", "mmhand.BidirectionalMetric"),
}


def use_our_data_parts(
    cfg: Config, training: Iterable[dict[str, Any]], others: Iterable[dict[str, Any]]
) -> None:
    """In place. `training` and `others` are the configs of the real data sets, which keep their pipelines."""
    if cfg.get("default_scope") not in _PARTS:
        raise InputError(f"--data needs a config whose default_scope is {' or '.join(_PARTS)}")
    kind, suffix, metric = _PARTS[cfg.default_scope]
    for split, datasets in (("train", list(training)), ("val", list(others))):
        for dataset in datasets:
            kept: dict[str, Any] = {
                key: dataset[key] for key in ("pipeline", "filter_cfg", "labels") if key in dataset
            }
            dataset.clear()
            dataset.update(kept, type=kind, ann_file=f"{split}.{suffix}", test_mode=split == "val")
    for evaluator in ("val_evaluator", "test_evaluator"):
        if cfg.get(evaluator) is not None:
            cfg[evaluator] = {"type": metric}
