"""Training and testing on the stock runner, with the checks that it leaves out."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.dist import is_main_process
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from mmhand.engine.checkpoints import (
    check_weights,
    read_checkpoint,
    refuse_to_overwrite,
    saved_checkpoints,
)
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.labels.triplets import RARE_BOXES, parse_triplet
from mmhand.recipes.data import datasets_in, is_ours, with_classes, with_data, with_data_root
from mmhand.recipes.pretrained import fetch_initial_weights, skip_initial_weights
from mmhand.recipes.walking import walk
from mmhand.reports.evaluation import detection_section, recognition_section
from mmhand.reports.page import REPORT_FILE, Section, write_page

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


def _run_on_cpu(cfg: Config) -> None:
    """MMEngine's mixed precision and its distributed set-up both take a GPU for granted."""
    if cfg.get("train_dataloader"):
        cfg.train_dataloader.pop("pin_memory", None)  # torch would warn
    if (cfg.get("optim_wrapper") or {}).get("type") == "AmpOptimWrapper":
        for_amp = ("type", "loss_scale", "dtype")
        cfg.optim_wrapper = {k: v for k, v in cfg.optim_wrapper.items() if k not in for_amp}
    if cfg.get("launcher") == "pytorch":
        if not torch.distributed.is_initialized():
            torch.distributed.init_process_group("gloo")
        unused = cfg.get("find_unused_parameters", False)
        wrapper = {"device_ids": None, "broadcast_buffers": False, "find_unused_parameters": unused}
        cfg.model_wrapper_cfg = {**wrapper, **(cfg.get("model_wrapper_cfg") or {})}


def _build_runner(cfg: Config) -> Runner:
    cfg.work_dir = str(work_dir_of(cfg))
    hooks = cfg.setdefault("default_hooks", {})
    if (hooks.get("checkpoint") or {}).get("type") == "CheckpointHook":
        hooks["checkpoint"]["type"] = "mmhand.SafeCheckpointHook"
    hooks.setdefault("epoch_seed", {"type": "mmhand.EpochSeedHook"})
    hooks.setdefault("finite_loss", {"type": "mmhand.FiniteLossHook"})
    for name in [name for name, hook in hooks.items() if hook is None]:
        if name not in _MMENGINE_HOOKS:
            del hooks[name]
    if not torch.cuda.is_available():
        _run_on_cpu(cfg)
    return RUNNERS.build(cfg) if "runner_type" in cfg else Runner.from_cfg(cfg)


def _runner_from_checkpoint(cfg: Config, path: PathLike) -> tuple[Runner, dict[str, Any]]:
    """The classes come from the checkpoint, and every weight must too. Also gives its metainfo."""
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
    return runner, metainfo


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
        cfg = with_data_root(cfg, data)
        cfg.resume = True
        runner, _ = _runner_from_checkpoint(cfg, resume)
    runner.train()
    return runner


def _long_tail_scores(per_class: Sequence[Any], trained: Mapping[str, int]) -> dict[str, float]:
    """The mAP of the triplets that had few training boxes, and of those that had none."""
    scores = {}
    for group, boxes in (("rare", range(1, RARE_BOXES)), ("unseen", range(1))):
        members = [
            precision
            for name, _, precision, _ in per_class
            if parse_triplet(name) and trained.get(name, 0) in boxes
        ]
        if members and trained:
            scores[f"fha/{group}_mAP"] = statistics.fmean(members)
    return scores


def evaluate(
    cfg: Config, checkpoint: PathLike, data: PathLike | None
) -> tuple[dict[str, Any], list[Section]]:
    """`test`, returning the report's sections in place of writing the page."""
    cfg = with_data_root(cfg, data)
    cfg.resume = False
    for _, metric in walk(cfg.test_evaluator):
        if str(metric.get("type")).startswith("mmhand."):
            metric.setdefault("out_dir", str(work_dir_of(cfg)))
    runner, trained_on = _runner_from_checkpoint(cfg, checkpoint)
    metrics = {key: v.tolist() if hasattr(v, "tolist") else v for key, v in runner.test().items()}
    sections = []
    if is_main_process():
        counts = dict(zip(trained_on.get("classes", ()), trained_on.get("boxes_per_class", ())))
        for details in (getattr(metric, "details", {}) for metric in runner.test_evaluator.metrics):
            if "per_class" in details:
                metrics.update(_long_tail_scores(details["per_class"], counts))
                sections.append(detection_section(metrics, details, counts))
            elif "clips" in details:
                sections.append(recognition_section(metrics, details))
        write_json(work_dir_of(cfg) / "metrics.json", metrics, indent=2)
    return metrics, sections


def test(cfg: Config, checkpoint: PathLike, *, data: PathLike | None = None) -> dict[str, Any]:
    """Score a checkpoint. Writes ``metrics.json``, and for our metrics tables and a report."""
    metrics, sections = evaluate(cfg, checkpoint, data)
    if sections:
        write_page(work_dir_of(cfg) / REPORT_FILE, f"Test of {Path(checkpoint).name}", sections)
    return metrics
