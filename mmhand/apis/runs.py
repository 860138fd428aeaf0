"""Training and testing on the stock runner, with the checks that it leaves out."""

from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mmhand.apis.configs import at_folder, datasets_in, is_ours, with_classes, with_data
from mmhand.engine.checkpoints import (
    check_weights,
    read_checkpoint,
    refuse_to_overwrite,
    saved_checkpoints,
)
from mmhand.engine.precision import bare_model
from mmhand.engine.pretrained import fetch_initial_weights, skip_initial_weights, walk
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json


def work_dir_of(cfg: Config) -> Path:
    return Path(cfg.get("work_dir") or Path("work_dirs", Path(cfg.filename or "run").stem))


def _build_runner(cfg: Config) -> Runner:
    cfg.work_dir = str(work_dir_of(cfg))
    hooks = cfg.setdefault("default_hooks", {})
    if (hooks.get("checkpoint") or {}).get("type") == "CheckpointHook":
        hooks["checkpoint"]["type"] = "mmhand.SafeCheckpointHook"
    hooks.setdefault("finite_loss", {"type": "mmhand.FiniteLossHook"})
    return RUNNERS.build(cfg) if "runner_type" in cfg else Runner.from_cfg(cfg)


def _runner_from_checkpoint(cfg: Config, path: PathLike) -> Runner:
    """The classes come from the checkpoint, and every weight must too."""
    checkpoint = read_checkpoint(path)
    metainfo = checkpoint["meta"].get("dataset_meta") or {}
    if any(map(is_ours, datasets_in(cfg))):
        if not metainfo.get("classes"):
            raise InputError(f"{path}: has no class names, so it cannot be matched with the data")
        cfg = with_classes(cfg, metainfo)
    skip_initial_weights(cfg.model)
    cfg.load_from = str(path)
    runner = _build_runner(cfg)
    check_weights(bare_model(runner), checkpoint["state_dict"], path)
    return runner


def train(cfg: Config, *, data: PathLike | None = None, resume: PathLike | bool = False) -> Runner:
    """Train on the prepared folder `data`, or on the config's own.

    `resume` is a checkpoint, or True for the work folder's last, if it has one.
    """
    work_dir = work_dir_of(cfg)
    if cfg.get("resume") and not resume:
        resume = cfg.get("load_from") or True
    if resume is True:
        resume = next(reversed(saved_checkpoints(work_dir)), False)
    if isinstance(resume, bool):
        refuse_to_overwrite(work_dir)
        cfg = with_data(cfg, data)
        cfg.resume = False
        fetch_initial_weights(cfg)
        runner = _build_runner(cfg)
    else:
        cfg = at_folder(cfg, data)
        cfg.resume = True
        runner = _runner_from_checkpoint(cfg, resume)
    runner.train()
    return runner


def test(cfg: Config, checkpoint: PathLike, *, data: PathLike | None = None) -> dict[str, Any]:
    """Score a checkpoint, and write ``metrics.json`` and our metrics' tables in the work folder."""
    cfg = at_folder(cfg, data)
    cfg.resume = False
    for _, metric in walk(cfg.test_evaluator):
        if str(metric.get("type")).startswith("mmhand."):
            metric.setdefault("out_dir", str(work_dir_of(cfg)))
    metrics = _runner_from_checkpoint(cfg, checkpoint).test()
    if is_main_process():
        plain = {
            key: getattr(value, "tolist", lambda v=value: v)() for key, value in metrics.items()
        }
        write_json(work_dir_of(cfg) / "metrics.json", plain, indent=2)
    return metrics
