"""Training on the stock runner, with the checks that it leaves out."""

import logging
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mmhand.apis.runners import build_runner, work_folder
from mmhand.engine import FiniteLossHook, SafeCheckpointHook
from mmhand.engine.checkpoints import (
    another_run,
    check_weights,
    checkpoint_folder,
    read_checkpoint,
    saved_checkpoints,
)
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.outputs import Outputs
from mmhand.recipes.data import holds_nothing_out, with_classes_of, with_data, with_data_root
from mmhand.recipes.flags import skip_validation
from mmhand.recipes.pipelines import adapt_to_images
from mmhand.recipes.pretrained import fetch_initial_weights
from mmhand.recipes.run_identity import data_files, run_digest
from mmhand.recipes.running import start_from, work_dir_of
from mmhand.recipes.walking import LOADERS

_log = logging.getLogger(__name__)
# SciPy's words for a NaN among the costs of mmdet's matcher.
_MATCHER_FAILURES = ("matrix contains invalid numeric entries", "cost matrix is infeasible")


def run_checkpoints(cfg: Config) -> list[Path]:
    """Those in the place where this config saves, oldest first."""
    hook = (cfg.get("default_hooks") or {}).get("checkpoint") or {}
    folder = checkpoint_folder(work_dir_of(cfg), hook.get("out_dir"))
    return saved_checkpoints(folder, hook.get("filename_tmpl"))


def _delete_run(saved: list[Path], outputs: Outputs | None) -> None:
    if outputs and saved:
        with Outputs(saved[0].parent, overwrite=True, wait=False) as folder:
            folder.check(*saved)
            folder.remove(*saved, *folder.root.glob("best_*"))


def _resuming(cfg: Config, path: Path, checkpoint: dict[str, Any], saved: list[Path]) -> Config:
    """The classes come from the checkpoint, and every weight must too."""
    if "optimizer" not in checkpoint:
        whole = f"Resume from {saved[-1]}, or start" if saved and path != saved[-1] else "Start"
        raise InputError(
            f"{path}: holds no optimiser state, so the learning rate would start again. {whole} a "
            f"new run from its weights, with --cfg-options load_from={path} and another --work-dir."
        )
    if saved and not saved[-1].parent.samefile(path.parent):
        raise another_run(saved[-1])
    cfg = with_classes_of(cfg, checkpoint, path)
    start_from(cfg, path, resume=True)
    return cfg


def _run(runner: Runner, digest: str) -> None:
    for hook in runner.hooks:
        if isinstance(hook, SafeCheckpointHook):
            hook.run_digest = digest
    try:
        runner.train()
    except ValueError as error:
        hooks = [hook for hook in runner.hooks if isinstance(hook, FiniteLossHook)]
        if str(error) not in _MATCHER_FAILURES or not hooks:
            raise
        raise hooks[0].failure(runner, "the model's output is nan") from None


def train(
    cfg: Config,
    *,
    data: PathLike | None = None,
    resume: PathLike | bool = False,
    overwrite: bool = False,
) -> Runner:
    """Train on the prepared folder `data`, or on the config's own.

    A run with the same settings and data in the work folder goes on where it stopped.

    Args:
        resume: a checkpoint to go on from, or True for the work folder's last, whatever its
            settings were.
        overwrite: delete the work folder's run first.
    """
    if cfg.get("resume") and not resume:
        resume = cfg.get("load_from") or True
    if resume and overwrite:
        raise InputError("--resume goes on with a run, and --overwrite deletes it; give one")
    cfg = with_data_root(cfg, data)
    if holds_nothing_out(cfg):
        _log.warning("the data holds nothing out, so training goes without validation")
        skip_validation(cfg)
    named = None if isinstance(resume, bool) else Path(resume)
    files = data_files(cfg, LOADERS[:1])
    digest = run_digest(cfg, LOADERS[:1], files)
    adapt_to_images(cfg, files)
    with work_folder(cfg, [named, cfg.get("load_from"), *files], overwrite) as outputs:
        saved = run_checkpoints(cfg)
        if start := named or (saved[-1] if saved and not overwrite else None):
            checkpoint = read_checkpoint(start)
            if not resume and (checkpoint["meta"].get("mmhand") or {}).get("run") != digest:
                raise another_run(start)
            runner = build_runner(_resuming(cfg, start, checkpoint, saved), outputs, "train")
            check_weights(bare_model(runner), checkpoint["state_dict"], start)
            del checkpoint  # the runner reads it again, and it may be gigabytes
            if not resume:
                _log.warning("%s: is this same run's, so training goes on from it", start)
        else:
            cfg = with_data(cfg)
            cfg.resume = False
            fetch_initial_weights(cfg)
            _delete_run(saved, outputs)
            runner = build_runner(cfg, outputs, "train")
        _run(runner, digest)
    return runner
