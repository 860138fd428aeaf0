"""Plain functions over a config, applied before the runner is built."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS, DefaultScope

import mmhand
from mmhand.engine.logging import quiet_problems
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.labels.triplets import REGIONS
from mmhand.recipes.stock import use_our_data_parts
from mmhand.recipes.walking import walk

CONFIG_DIR = Path(mmhand.__file__).parent / ".mim" / "configs"
LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")

# The optional heads of a recogniser, and the names in a data set's metainfo that each needs.
_HEAD_NAMES = {"object_head": "objects", "hand_type_head": "hand_types"}
_LABEL_KEYS = ("classes", "opposites", *_HEAD_NAMES.values())


def load_config(name: PathLike) -> Config:
    """A config file, or one of ours by its name: ``mghad_tiny`` or ``configs/mghad/mghad_tiny.py``."""
    path = Path(name)
    if not path.is_file():
        ours = {
            file.stem: file
            for file in CONFIG_DIR.glob("*/*.py")
            if file.with_name("metafile.yml").exists()
        }
        if path.stem not in ours or path.parts[:-2] not in ((), ("configs",)):
            raise InputError(f"{name}: no such config. Ours are {', '.join(sorted(ours))}.")
        path = ours[path.stem]
    return Config.fromfile(path)


def datasets_in(cfg: Config, *loaders: str) -> Iterator[dict[str, Any]]:
    """The configs of the real data sets, inside any wrappers."""
    for loader in loaders or LOADERS:
        for name, node in walk((cfg.get(loader) or {}).get("dataset"), "dataset"):
            is_dataset = name.endswith("dataset") or name.split(".")[-2] == "datasets"
            if is_dataset and not {"dataset", "datasets"} & node.keys():
                yield node


def is_ours(dataset: Mapping[str, Any]) -> bool:
    return str(dataset.get("type")).startswith("mmhand.")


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
    return cfg


def with_data(cfg: Config, data: PathLike | None = None) -> Config:
    """A copy of `cfg` that reads the prepared folder `data`, with the classes found there.

    Without `data`, the folder is the config's own. A stock config gets our data set and metric.
    """
    cfg = with_data_root(cfg, data)
    found: dict[str, list[Any]] = {}
    for dataset in filter(is_ours, datasets_in(cfg, "train_dataloader")):
        with DefaultScope.overwrite_default_scope(cfg.get("default_scope")), quiet_problems():
            metainfo = DATASETS.build({**dataset, "pipeline": []}).metainfo
        for key in set(_LABEL_KEYS) & metainfo.keys():
            known = found.setdefault(key, [])
            known += [name for name in metainfo[key] if name not in known]
    return with_classes(cfg, found) if found else cfg


def with_classes(cfg: Config, metainfo: Mapping[str, Any]) -> Config:
    """A copy of `cfg` whose model and data sets have the classes of a data set's metainfo."""
    cfg = copy.deepcopy(cfg)
    labels = {key: list(metainfo[key]) for key in _LABEL_KEYS if key in metainfo}
    for dataset in filter(is_ours, datasets_in(cfg)):
        dataset["metainfo"] = {**(dataset.get("metainfo") or {}), **labels}
    for _, part in walk(cfg.model):
        if "num_classes" in part:
            part["num_classes"] = len(labels["classes"])
        if isinstance(part.get("classes"), list | tuple):
            part["classes"] = labels["classes"]
        if part.get("type") == "mmhand.CoarseFineCdnQueryGenerator":
            part["num_coarse"] = sum(name in REGIONS for name in labels["classes"])
    for head, key in _HEAD_NAMES.items():
        if cfg.model.get(head):
            cfg.model[head] = {**cfg.model[head], "names": labels[key]} if labels.get(key) else None
    return cfg
