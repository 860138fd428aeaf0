"""Optimiser set-up that a fused step can use."""

from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from torch import nn

from mmhand.acceleration.transfers import DelayedResult
from mmhand.registry import OPTIM_WRAPPER_CONSTRUCTORS


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """Takes the stock `paramwise_cfg`, but gives parameters with equal settings one group.

    The stock constructor makes a group for each parameter, and so a kernel launch for each.
    Adam and AdamW become fused, unless the config says otherwise. On a GPU, ``grad_norm`` is logged
    one step late, so that the next step is queued while this one still runs.
    """

    def __call__(self, model: nn.Module) -> OptimWrapper:
        device = next(model.parameters()).device.type
        can_fuse = device in ("cpu", "cuda") and torch.__version__ >= "2.4"
        if self.optimizer_cfg["type"] in ("Adam", "AdamW") and can_fuse:
            self.optimizer_cfg.setdefault("fused", not self.optimizer_cfg.get("foreach"))
        wrapper = super().__call__(model)
        if device == "cuda" and hasattr(wrapper, "clip_func"):
            wrapper.clip_func = DelayedResult(wrapper.clip_func)
        return wrapper

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **options: Any
    ) -> None:
        super().add_params(params, module, prefix, **options)
        if prefix:  # the stock method calls itself for each child
            return
        merged: dict[str, dict[str, Any]] = {}
        for group in params:
            settings = {key: value for key, value in group.items() if key != "params"}
            into = merged.setdefault(repr(sorted(settings.items())), {**settings, "params": []})
            into["params"] += group["params"]
        params[:] = merged.values()
