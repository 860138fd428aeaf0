"""Points a config at a prepared folder, and gives its model the classes found there."""

import copy
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS, DefaultScope

from mmhand.engine.logging import quiet_problems
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.labels.triplets import REGIONS
from mmhand.recipes.pipelines import adapt_pipelines
from mmhand.recipes.stock import use_our_data_parts
from mmhand.recipes.walking import LOADERS, datasets_in, is_ours, merge_options, walk

# The optional heads of a recogniser, and the names in a data set's metainfo that each needs.
_HEAD_NAMES = {"object_head": "objects", "hand_type_head": "hand_types"}
_LABEL_KEYS = ("classes", "opposites", *_HEAD_NAMES.values())
# A timeline's data set finds these. They replace the value "auto" of a setting of that name.
_FOUND_SETTINGS = "settings"


def with_data_root(cfg: Config, data: PathLike | None) -> Config:
    """A copy of `cfg` whose data sets read from the folder `data`."""
    cfg = copy.deepcopy(cfg)
    # A config that keeps a host's data parts names its default folder in `data`.
    default = cfg.pop("data") if isinstance(cfg.get("data"), str) else None
    if (data := data or default) is not None:
        if not Path(data).is_dir():
            raise InputError(f"{data}: no such folder. `mmhand prepare` makes one.")
        if not any(map(is_ours, datasets_in(cfg))):
            use_our_data_parts(cfg, datasets_in(cfg, LOADERS[0]), datasets_in(cfg, *LOADERS[1:]))
        for dataset in datasets_in(cfg):
            dataset["data_root"] = str(data)
    adapt_pipelines(cfg)
    return cfg


def with_options(cfg: Config, options: Mapping[str, Any], data: PathLike | None) -> Config:
    """`with_data_root` and ``--cfg-options``, which reach our data sets in a stock config too."""
    cfg = copy.deepcopy(cfg)
    merge_options(cfg, options)
    cfg = with_data_root(cfg, data)
    # A pipeline keeps its changes, and `data` has the last word on the folder.
    lost = re.compile(r"\w+_dataloader(\.dataset)+\.(?!pipeline|data_root)\w+")
    merge_options(cfg, {key: value for key, value in options.items() if lost.fullmatch(key)})
    return cfg


def listing_of(dataset: Mapping[str, Any], cfg: Config) -> Any:
    """One of our data sets with no pipeline: it knows its samples and labels, and loads none."""
    with DefaultScope.overwrite_default_scope(cfg.get("default_scope")), quiet_problems():
        return DATASETS.build({**dataset, "pipeline": []})


def with_data(cfg: Config, data: PathLike | None = None) -> Config:
    """A copy of `cfg` that reads the prepared folder `data`, with the classes found there.

    Without `data`, the folder is the config's own. A stock config gets our data set and metric.
    """
    cfg = with_data_root(cfg, data)
    found: dict[str, Any] = {}
    boxes = Counter[str]()
    for dataset in filter(is_ours, datasets_in(cfg, "train_dataloader")):
        metainfo = listing_of(dataset, cfg).metainfo
        for key in set(_LABEL_KEYS) & metainfo.keys():
            known = found.setdefault(key, [])
            known += [name for name in metainfo[key] if name not in known]
        if _FOUND_SETTINGS in metainfo:
            found.setdefault(_FOUND_SETTINGS, metainfo[_FOUND_SETTINGS])
        boxes.update(dict(zip(metainfo["classes"], metainfo.get("boxes_per_class", ()))))
    if boxes:
        found["boxes_per_class"] = [boxes[name] for name in found["classes"]]
    return with_classes(cfg, found) if found else cfg


def holds_nothing_out(cfg: Config, loader: str = LOADERS[1]) -> bool:
    """Whether its folder has a list to train on and none for `loader`, as after --val-share 0."""

    def are_there(loader: str) -> list[bool]:
        listed = (
            each for each in datasets_in(cfg, loader) if is_ours(each) and each.get("ann_file")
        )
        return [Path(each.get("data_root") or "", each["ann_file"]).exists() for each in listed]

    return any(are_there(LOADERS[0])) and are_there(loader) == [False]


def with_classes_of(cfg: Config, checkpoint: Mapping[str, Any], path: PathLike) -> Config:
    """A copy of `cfg` with a checkpoint's classes, to which our data sets match theirs by name."""
    if not any(map(is_ours, datasets_in(cfg))):
        return copy.deepcopy(cfg)
    metainfo = checkpoint["meta"].get("dataset_meta") or {}
    if not metainfo.get("classes"):
        raise InputError(f"{path}: has no class names, so it cannot be matched with the data")
    return with_classes(cfg, metainfo)


def with_classes(cfg: Config, metainfo: Mapping[str, Any]) -> Config:
    """A copy of `cfg` whose model and data sets have the classes of a data set's metainfo."""
    cfg = copy.deepcopy(cfg)
    labels = {key: list(metainfo[key]) for key in _LABEL_KEYS if key in metainfo}
    for dataset in filter(is_ours, datasets_in(cfg)):
        dataset["metainfo"] = {**(dataset.get("metainfo") or {}), **labels}
    for dataset in filter(is_ours, datasets_in(cfg, *LOADERS[1:])):
        if "boxes_per_class" in metainfo:  # by which the metric knows the rare classes
            dataset["metainfo"]["training_boxes"] = list(metainfo["boxes_per_class"])
    for _, part in walk(cfg.model):
        if "num_classes" in part:
            part["num_classes"] = len(labels["classes"])
        if isinstance(part.get("classes"), list | tuple):
            part["classes"] = labels["classes"]
        if part.get("type") == "mmhand.CoarseFineCdnQueryGenerator":
            part["num_coarse"] = sum(name in REGIONS for name in labels["classes"])
    for _, part in walk([cfg.model, *datasets_in(cfg)]):
        settings = metainfo.get(_FOUND_SETTINGS, {}).items()
        part.update({key: value for key, value in settings if part.get(key) == "auto"})
    for head, key in _HEAD_NAMES.items():
        if cfg.model.get(head):
            cfg.model[head] = {**cfg.model[head], "names": labels[key]} if labels.get(key) else None
    return cfg
