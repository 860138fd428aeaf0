"""Finds the parts of a config."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmengine import Config

from mmhand.errors import InputError

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def walk(node: Any, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Every dict in a config, with its key as ``--cfg-options`` spells it."""
    if isinstance(node, dict):
        yield name, node
    if isinstance(node, dict | list | tuple):
        for key, child in list(node.items() if isinstance(node, dict) else enumerate(node)):
            yield from walk(child, f"{name}.{key}")


def datasets_in(cfg: Config, *loaders: str) -> Iterator[dict[str, Any]]:
    """The configs of the real data sets, inside any wrappers."""
    for loader in loaders or LOADERS:
        for name, node in walk((cfg.get(loader) or {}).get("dataset"), "dataset"):
            is_dataset = name.endswith("dataset") or name.split(".")[-2] == "datasets"
            if is_dataset and not {"dataset", "datasets"} & node.keys():
                yield node


def is_ours(dataset: Mapping[str, Any]) -> bool:
    return str(dataset.get("type")).startswith("mmhand.")


def merge_options(cfg: Config, options: Mapping[str, Any]) -> None:
    """In place: settings as ``--cfg-options`` gives them."""
    for key, value in options.items():
        try:
            cfg.merge_from_dict({key: value})
        except (KeyError, TypeError, AssertionError) as error:
            raise InputError(f"cannot set {key}: {error}") from None
