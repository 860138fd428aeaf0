"""A digest of all that decides a run's result, by which the same run is known again."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from mmhand.engine.precision import precision_of, uses_bf16
from mmhand.media.fingerprint import fingerprint
from mmhand.media.images import is_image_file
from mmhand.recipes.data import listing_of
from mmhand.recipes.walking import datasets_in, is_ours

_SETTINGS = (
    *("model", "optim_wrapper", "param_scheduler", "auto_scale_lr", "train_cfg", "test_cfg"),
    *("load_from", "randomness", "custom_hooks"),
)
# Of the images, which may be gigabytes, this many are read; the others count by their size.
_IMAGES_READ = 256


def data_files(cfg: Config, loaders: Sequence[str]) -> list[Path]:
    """The annotations that these loaders read, and for our data sets the images, videos and poses."""
    files = []
    for dataset in datasets_in(cfg, *loaders):
        if is_ours(dataset):
            files += listing_of(dataset, cfg).files()
        elif isinstance(dataset.get("ann_file"), str):
            files.append(Path(dataset.get("data_root") or "", dataset["ann_file"]))
    return [path for path in dict.fromkeys(files) if path.exists()]


def run_digest(cfg: Config, loaders: Sequence[str], files: Sequence[Path]) -> str:
    """`files` come from `data_files`. They count by their content, and not by their place."""

    def without_places(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: without_places(v) for k, v in value.items() if k != "data_root"}
        return list(map(without_places, value)) if isinstance(value, list | tuple) else value

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    settings = {key: without_places(cfg.get(key)) for key in (*_SETTINGS, *loaders)}
    settings["bf16"] = uses_bf16(precision_of(cfg), device)
    images = [path for path in files if is_image_file(path)]
    unread = set(images) - set(images[:: len(images) // _IMAGES_READ + 1])
    settings["data"] = [
        path.stat().st_size if path in unread else fingerprint(path) for path in files
    ]
    text = json.dumps(settings, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
