"""The flags of `train` and `test`, as plain functions over a config."""

import copy

import torch
from mmengine import Config

from mmhand.engine.precision import has_fast_bf16
from mmhand.errors import InputError
from mmhand.recipes.walking import walk


def with_amp(cfg: Config) -> Config:
    """A copy in mixed precision: bf16 where the device has it, and on older GPUs scaled fp16."""
    cfg = copy.deepcopy(cfg)
    hooks = cfg.setdefault("default_hooks", {})
    stock_model = "precision" not in hooks
    # A stock model's operators may have no bf16, so on a GPU it gets what its own tools give.
    if torch.cuda.is_available() and (stock_model or not has_fast_bf16(torch.device("cuda"))):
        cfg.merge_from_dict({"optim_wrapper.type": "AmpOptimWrapper", "test_cfg.fp16": True})
    elif not stock_model:
        hooks["precision"]["precision"] = "auto"
    return cfg


def with_plain_path(cfg: Config) -> Config:
    """A copy in eager fp32 with the stock backbone, loss and optimiser step, for debugging."""
    cfg = copy.deepcopy(cfg)
    if precision := cfg.get("default_hooks", {}).get("precision"):
        precision["precision"] = "fp32"
    for _, part in walk(cfg.model):
        if part.get("type") in ("mmhand.MGHADHead", "mmhand.RegionHead"):
            part["batched_loss"] = False
        if part.get("type") in ("mmhand.MGHAD", "mmhand.RegionDetector"):
            part.update(fast_backbone=False, cuda_graphs=False)
        if part.get("type") == "mmhand.HTTRecognizer":
            part["fast_backbone"] = False
    optimizer = (cfg.get("optim_wrapper") or {}).get("optimizer", {})
    if optimizer.get("type") in ("Adam", "AdamW"):
        optimizer["fused"] = False
    return cfg


def with_precision_flags(cfg: Config, *, amp: bool, plain: bool) -> Config:
    return with_amp(cfg) if amp else with_plain_path(cfg) if plain else cfg


def skip_validation(cfg: Config) -> None:
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None


def scale_learning_rate(cfg: Config) -> None:
    if "base_batch_size" not in (cfg.get("auto_scale_lr") or {}):
        raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config")
    cfg.auto_scale_lr.enable = True
