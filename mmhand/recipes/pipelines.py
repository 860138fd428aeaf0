"""Makes stock pipelines right for hands. Applying any of these twice changes nothing more."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config

from mmhand.media.images import is_deep_image
from mmhand.recipes.walking import LOADERS, datasets_in, is_ours, walk

_OPEN, _DECODE = "mmhand.OpenClip", "mmhand.DecodeClip"
_OUR_CLIP_STEPS = {
    **dict.fromkeys(("DecordInit", "PyAVInit", "OpenCVInit"), _OPEN),
    **dict.fromkeys(("DecordDecode", "PyAVDecode", "OpenCVDecode", "RawFrameDecode"), _DECODE),
}


def _adapt_image_steps(node: Any) -> None:
    """In place. mmdet's flip keeps the labels, and so teaches a left hand as a right one."""
    for _, step in walk(node):
        kind = str(step.get("type")).removeprefix("mmdet.")
        if kind in ("MixUp", "CachedMixUp"):
            step["flip_ratio"] = 0.0  # it flips the second image by itself
        elif kind == "RandomFlip":
            chance = step.get("prob") or 0.0
            step.clear()
            step.update(
                type="mmhand.LabelAwareFlip",
                prob=chance if isinstance(chance, int | float) else sum(chance),
            )


def use_our_image_loader(node: Any) -> None:
    """In place. It also takes arrays and 16-bit files, but mmdet's inferencer does not know it."""
    for _, step in walk(node):
        if step.get("type") in ("LoadImageFromFile", "mmdet.LoadImageFromFile"):
            step["type"] = "mmhand.LoadImage"


def adapt_to_images(cfg: Config, files: Iterable[Path]) -> None:
    """In place: our loader, if any of the data's `files` is an image that mmcv would darken."""
    if any(map(is_deep_image, files)):
        use_our_image_loader([cfg.get(key) for key in (*LOADERS, "custom_hooks")])


def _with_keys(step: Mapping[str, Any], name: str, default: Sequence[str], *more: str) -> Any:
    return tuple(dict.fromkeys((*step.get(name, default), *more)))


def _clip_pipeline(steps: Sequence[Any], motion_priors: Mapping[str, Any] | None) -> list[Any]:
    """It reads a clip of a file, with no flip: a mirror reverses turns.

    `motion_priors`, the arguments of ``mmhand.MotionPriors``, adds that step before packing.
    """
    adapted: list[Any] = []
    for step in copy.deepcopy(list(steps)):
        kind = step.get("type") if isinstance(step, dict) else None
        if kind == "RawFrameDecode":
            adapted.insert(0, {"type": _OPEN})
        if kind in _OUR_CLIP_STEPS:
            step = {"type": _OUR_CLIP_STEPS[kind]}
        elif kind == "TenCrop":  # half of its ten are mirrored
            step["type"] = "CenterCrop"
        elif kind == "PackActionInputs" and "clip" not in step.get("meta_keys", ()):
            step["meta_keys"] = _with_keys(step, "meta_keys", ["img_shape"], "clip", "clip_name")
            step["algorithm_keys"] = _with_keys(step, "algorithm_keys", [], "motion_buffers")
            if motion_priors is not None:
                adapted.append({"type": "mmhand.MotionPriors", **motion_priors})
        if kind != "Flip":
            adapted.append(step)
    return adapted


def adapted_pipeline(
    steps: Sequence[Any], scope: str, model: Mapping[str, Any], priors: Any = None
) -> list[Any]:
    """A copy of one pipeline for our data, with the priors that a ``BMPHead`` in `model` needs."""
    if scope == "mmdet":
        steps = copy.deepcopy(list(steps))
        _adapt_image_steps(steps)
        return steps
    has_priors = any("Prior" in str(step.get("type")) for _, step in walk(list(steps)))
    if (model.get("cls_head") or {}).get("type") == "mmhand.BMPHead" and not has_priors:
        priors = priors or {}
    return _clip_pipeline(steps, priors)


def adapt_pipelines(cfg: Config) -> None:
    """In place, for each data set of ours, so that the config which is logged is what runs."""
    if not (ours := list(filter(is_ours, datasets_in(cfg)))):
        return
    if cfg.get("default_scope") == "mmdet":
        # Wrappers and hooks have pipelines too.
        _adapt_image_steps([cfg.get(key) for key in (*LOADERS, "custom_hooks")])
        return
    for dataset in ours:
        priors = dataset.pop("motion_priors", None)  # in a config that version 0.1.0 saved
        dataset["pipeline"] = adapted_pipeline(
            dataset.get("pipeline", ()), "mmaction", cfg.model, priors
        )
