"""Puts the model and the test pipeline that a checkpoint describes in a config's place."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine import Config

from mmhand.engine.checkpoints import describe_model, innermost_dataset
from mmhand.recipes.pipelines import adapt_pipelines, use_our_image_loader
from mmhand.recipes.pretrained import skip_initial_weights
from mmhand.recipes.walking import walk

Description = dict[str, Any]

# These shape training alone.
_FOR_TRAINING = ("train_cfg", "frozen_stages", "norm_eval", "requires_grad", "text_encoder")


def runnable(description: Description) -> Description:
    """A copy that starts from no other weights than the checkpoint's."""
    description = copy.deepcopy(description)
    skip_initial_weights(description["model"])
    use_our_image_loader(description["pipeline"])
    for _, part in walk(description["model"]):
        if "init_cfg" in part:  # for training alone, with types of its own
            part["init_cfg"] = None
    return description


def with_description(cfg: Config, description: Description) -> Config:
    cfg, description = copy.deepcopy(cfg), runnable(description)
    cfg.model = description["model"]
    innermost_dataset(cfg.test_dataloader.dataset)["pipeline"] = description["pipeline"]
    if (hook := cfg.get("default_hooks", {}).get("precision")) and "precision" in description:
        hook["precision"] = description["precision"]
    adapt_pipelines(cfg)
    return cfg


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The ``--cfg-options`` that change what a checkpoint describes, and the others."""

    def is_described(key: str) -> bool:
        parts = key.split(".")
        in_pipeline = parts[0] == "test_dataloader" and "pipeline" in parts
        return in_pipeline or parts[0] == "model" or parts[:2] == ["default_hooks", "precision"]

    described = {key: value for key, value in options.items() if is_described(key)}
    return described, {key: value for key, value in options.items() if key not in described}


def _differences(first: Any, second: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    both_are = lambda kind: isinstance(first, kind) and isinstance(second, kind)  # noqa: E731
    if both_are(dict) and first.get("type") == second.get("type"):
        for key in {**first, **second}.keys() - {"_scope_", *_FOR_TRAINING}:
            values = first.get(key), second.get(key)
            yield from _differences(*values, f"{place}.{key}")
    elif both_are(list | tuple) and len(first) == len(second) and any(walk(first)):
        for index, values in enumerate(zip(first, second)):
            yield from _differences(*values, f"{place}.{index}")
    elif _comparable(first) != _comparable(second):
        yield place, first, second


def _comparable(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _brief(value: Any) -> str:
    """A part by its type alone."""
    if isinstance(value, dict) and "type" in value:
        return str(value["type"])
    if isinstance(value, list | tuple) and any(walk(value)):
        return f"[{', '.join(map(_brief, value))}]"
    return str(value)[:80]


def differences(used: Description | Config, other: Description | Config) -> list[str]:
    """A line for each setting of the model or the test pipeline in which the two differ."""
    first, second = (
        runnable(describe_model(e) if isinstance(e, Config) else e) for e in (used, other)
    )
    keys = [key for key in ("model", "pipeline", "precision") if key in first and key in second]
    found = (each for key in keys for each in _differences(first[key], second[key], key))
    return sorted(f"{place} is {_brief(own)}, not {_brief(others)}" for place, own, others in found)
