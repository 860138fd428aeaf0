"""A table's row as a config."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from mmhand.recipes.config_files import load_config
from mmhand.recipes.data import with_data_root
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import LOADERS, datasets_in, walk

Row = Mapping[str, Any]


def row_config(row: Row, data: Path, fold: Mapping[str, Any] | None = None) -> Config:
    """The row's config with all of its settings, reading from `data`."""
    cfg = load_config(row["config"])
    cfg.merge_from_dict(row.get("options", {}))
    for dotted in row.get("drop", ()):
        parent, _, key = dotted.rpartition(".")
        dict(walk(cfg.model, "model"))[parent].pop(key)
    for _, part in walk(cfg._cfg_dict):
        part.update(row.get("parts", {}).get(str(part.get("type")), {}))
    if row.get("from_scratch"):
        train_from_scratch(cfg)
    cfg = with_data_root(cfg, data)
    for dataset in datasets_in(cfg):
        dataset.update({**row.get("data", {}), **(fold or {})})
    for dataset in datasets_in(cfg, LOADERS[0]):
        dataset.update(row.get("train_data", {}))
    return cfg


def with_test_subset(cfg: Config, subset: Mapping[str, Any]) -> Config:
    """A copy whose test set has these settings too."""
    cfg = with_data_root(cfg, None)
    for dataset in datasets_in(cfg, LOADERS[2]):
        dataset.update(subset)
    return cfg
