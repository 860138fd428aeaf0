"""Weights to start from: where they come from, and doing without them."""

from collections.abc import Iterator
from typing import Any

from mmengine import Config
from mmengine.runner import CheckpointLoader

from mmhand.engine.plain_loading import cached_download_path
from mmhand.engine.weight_sources import published_url
from mmhand.errors import InputError
from mmhand.recipes.walking import datasets_in, walk


def _sources(model: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The option, the dict and the key of each checkpoint that the model's parts start from."""
    for name, part in walk(model, "model"):
        key = "checkpoint" if part.get("type") == "Pretrained" else "pretrained"
        if isinstance(part.get(key), str):
            yield f"{name}.{key}", part, key


def skip_initial_weights(model: dict[str, Any]) -> None:
    """For a model whose weights will all come from a checkpoint."""
    for _, part in walk(model):
        if isinstance(part.get("pretrained"), str):
            part["pretrained"] = None
            if part.get("pretrained2d"):
                part["pretrained2d"] = False  # Video Swin would inflate weights that are not there
        if part.get("pretrained") is True:  # timm's way
            part["pretrained"] = False
        if str(part.get("type")).startswith(("timm.", "torchvision.")):
            part.update(dict.fromkeys(part.keys() & {"checkpoint_path", "weights"}))
        if any(inner.get("type") == "Pretrained" for _, inner in walk(part.get("init_cfg"))):
            part["init_cfg"] = None


def train_from_scratch(cfg: Config) -> None:
    """Download nothing. Layers that were frozen because they were pretrained now learn."""
    cfg.load_from = None
    skip_initial_weights(cfg.model)
    unfrozen = {"frozen_stages": -1, "norm_eval": False, "text_encoder": None}
    for _, part in walk(cfg.model):
        part.update({key: value for key, value in unfrozen.items() if key in part})
        if "requires_grad" in part:
            part["requires_grad"] = True
    for _, step in walk(list(datasets_in(cfg))):
        if step.get("type") == "mmhand.LoadAppearance":
            step["pretrained"] = False
    rates = ((cfg.get("optim_wrapper") or {}).get("paramwise_cfg") or {}).get("custom_keys", {})
    rates.get("backbone", {}).pop("lr_mult", None)


def fetch_initial_weights(cfg: Config) -> None:
    """Fetch them before anything is built, so that a failure is quick and says what to do."""
    if "::" in (cfg.get("load_from") or ""):
        skip_initial_weights(cfg.model)  # the whole model's would replace them
    sources = [(option, part[key]) for option, part, key in _sources(cfg.model)]
    for option, source in [*sources, ("load_from", cfg.get("load_from"))]:
        if not source:
            continue
        source = published_url(source)
        try:
            CheckpointLoader.load_checkpoint(source, "cpu")
        except Exception as error:  # each scheme's client has errors of its own
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            place = f"save it as {cached_download_path(source)}, or " * source.startswith("http")
            raise InputError(
                f"cannot get the weights {source} ({cause}). Fetch the file on another machine "
                f"and {place}name it with --cfg-options {option}=FILE. "
                "--no-pretrained trains without it."
            ) from None
