"""Walks a config, and makes stock pipelines safe for hands."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

_OUR_CLIP_STEPS = {
    **dict.fromkeys(("DecordInit", "PyAVInit", "OpenCVInit"), "mmhand.OpenClip"),
    **dict.fromkeys(("DecordDecode", "PyAVDecode", "OpenCVDecode"), "mmhand.DecodeClip"),
}


def walk(node: Any, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Every dict in a config, with its key as ``--cfg-options`` spells it."""
    if isinstance(node, dict):
        yield name, node
    if isinstance(node, dict | list | tuple):
        for key, child in list(node.items() if isinstance(node, dict) else enumerate(node)):
            yield from walk(child, f"{name}.{key}")


def use_label_aware_flips(node: Any) -> None:
    """In place. mmdet's flip keeps the labels, and so teaches a left hand as a right one."""
    for _, step in walk(node):
        if step.get("type") in ("MixUp", "CachedMixUp"):
            step["flip_ratio"] = 0.0  # it flips the second image by itself
        if step.get("type") in ("RandomFlip", "mmdet.RandomFlip"):
            chance = step.get("prob") or 0.0
            step.clear()
            step.update(
                type="mmhand.LabelAwareFlip",
                prob=chance if isinstance(chance, int | float) else sum(chance),
            )


def clip_pipeline(steps: Sequence[Any], motion_priors: dict[str, Any] | None) -> list[Any]:
    """A stock video pipeline that reads a clip of a file, with no flip: a mirror reverses turns.

    `motion_priors`, the arguments of ``mmhand.MotionPriors``, adds that step before packing.
    """
    adapted: list[Any] = []
    for step in copy.deepcopy(list(steps)):
        kind = step.get("type") if isinstance(step, dict) else None
        if kind in _OUR_CLIP_STEPS:
            step = {"type": _OUR_CLIP_STEPS[kind]}
        elif kind == "TenCrop":  # half of its ten are mirrored
            step["type"] = "CenterCrop"
        elif kind == "PackActionInputs":
            step["meta_keys"] = (*step.get("meta_keys", ("img_shape",)), "clip", "clip_name")
            step["algorithm_keys"] = (*step.get("algorithm_keys", ()), "motion_buffers")
            if motion_priors is not None:
                adapted.append({"type": "mmhand.MotionPriors", **motion_priors})
        if kind != "Flip":
            adapted.append(step)
    return adapted
