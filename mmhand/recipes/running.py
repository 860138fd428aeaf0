"""What a config needs before the runner takes it, and what the saved one leaves out."""

import copy
from pathlib import Path

import torch
from mmengine import Config

from mmhand.files import PathLike
from mmhand.recipes.pretrained import skip_initial_weights
from mmhand.recipes.walking import walk

# MMEngine lets None turn off these alone.
_MMENGINE_HOOKS = (
    "runtime_info",
    "timer",
    "sampler_seed",
    "logger",
    "param_scheduler",
    "checkpoint",
)


def work_dir_of(cfg: Config) -> Path:
    return Path(cfg.get("work_dir") or Path("work_dirs", Path(cfg.filename or "run").stem))


def start_from(cfg: Config, checkpoint: PathLike, *, resume: bool) -> None:
    """In place: every weight comes from the checkpoint, so nothing is downloaded."""
    skip_initial_weights(cfg.model)
    cfg.load_from, cfg.resume = str(checkpoint), resume


def _run_on_cpu(cfg: Config) -> None:
    """MMEngine's mixed precision and its distributed set-up both take a GPU for granted."""
    if cfg.get("train_dataloader"):
        cfg.train_dataloader.pop("pin_memory", None)  # torch would warn
    if (cfg.get("optim_wrapper") or {}).get("type") == "AmpOptimWrapper":
        for_amp = ("type", "loss_scale", "dtype")
        cfg.optim_wrapper = {k: v for k, v in cfg.optim_wrapper.items() if k not in for_amp}
    if cfg.get("launcher") == "pytorch":
        unused = cfg.get("find_unused_parameters", False)
        wrapper = {"device_ids": None, "broadcast_buffers": False, "find_unused_parameters": unused}
        cfg.model_wrapper_cfg = {**wrapper, **(cfg.get("model_wrapper_cfg") or {})}


def for_the_runner(cfg: Config) -> Config:
    """A copy with its work folder, our safety hooks, and nothing that the device cannot do."""
    cfg = copy.deepcopy(cfg)
    cfg.work_dir = str(work_dir_of(cfg))
    hooks = cfg.setdefault("default_hooks", {})
    checkpoint = hooks.setdefault("checkpoint", {"type": "CheckpointHook", "interval": 1})
    if checkpoint and checkpoint.get("type") == "CheckpointHook":
        hooks["checkpoint"]["type"] = "mmhand.SafeCheckpointHook"
    hooks.setdefault("epoch_seed", {"type": "mmhand.EpochSeedHook"})
    hooks.setdefault("finite_loss", {"type": "mmhand.FiniteLossHook"})
    for name in [name for name, hook in hooks.items() if hook is None]:
        if name not in _MMENGINE_HOOKS:
            del hooks[name]
    if not torch.cuda.is_available():
        _run_on_cpu(cfg)
    return cfg


def without_output_paths(cfg: Config) -> Config:
    """A copy to save: whoever runs it again must not write into this run's folders."""
    cfg = copy.deepcopy(cfg)
    cfg.pop("work_dir", None)
    for _, part in walk(
        [cfg.get(key) for key in ("default_hooks", "val_evaluator", "test_evaluator")]
    ):
        part.pop("out_dir", None)
    return cfg
