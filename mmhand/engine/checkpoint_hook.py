"""Saves checkpoints that describe themselves, and never loses the last whole one."""

import functools
import os
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from mmhand.engine.checkpoints import another_run, describe_model, saved_checkpoints
from mmhand.engine.precision import bare_model
from mmhand.engine.resuming import skip_trained_batches
from mmhand.errors import InputError
from mmhand.outputs import Outputs, Owner
from mmhand.registry import HOOKS

LAST_CHECKPOINT = "last_checkpoint"


class _LateRemoval(LocalBackend):
    """The stock hook removes an old checkpoint before it saves the new one. This takes note."""

    def __init__(self) -> None:
        self.expired: list[Path] = []

    def remove(self, filepath: str | Path) -> None:
        self.expired.append(Path(filepath))


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """Takes CheckpointHook's arguments. On a local disk it writes through `Outputs`.

    Attributes:
        run_digest: kept in each checkpoint, so that the same command can go on from it.
    """

    run_digest: str | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # `resume` would execute this text, only to read the GPU count of an mmcv 1 run.
        checkpoint.get("meta", {}).pop("config", None)

    def before_train(self, runner: Runner) -> None:
        if kept := runner.message_hub.runtime_info.get("keep_ckpt_ids"):
            del kept[: -max(self.max_keep_ckpts, 1)]  # the stock method would delete their files
        super().before_train(runner)
        if runner.iter:
            skip_trained_batches(runner.train_loop)
        elif saved := saved_checkpoints(Path(self.out_dir), self.filename_tmpl):
            raise another_run(saved[-1])

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["mmhand"] = {**describe_model(runner.cfg), "run": self.run_digest}

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, Any]) -> None:
        if not isinstance(self.file_backend, LocalBackend):
            return super()._save_best_checkpoint(runner, metrics)
        backend, stock_save = _LateRemoval(), runner.save_checkpoint
        with (
            patch.object(self, "file_backend", backend),
            patch.object(runner, "save_checkpoint", functools.partial(_save, runner, stock_save)),
        ):
            super()._save_best_checkpoint(runner, metrics)
        self._remove([path for path in backend.expired if not _is_best(path, runner)])

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        if not isinstance(self.file_backend, LocalBackend):
            return super()._save_checkpoint_with_step(runner, step, meta)
        expired = []
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            if len(self.keep_ckpt_ids) == self.max_keep_ckpts:
                expired = [Path(self.out_dir, self.filename_tmpl.format(self.keep_ckpt_ids[0]))]
            self.keep_ckpt_ids.append(step)
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))

        name = self.filename_tmpl.format(step)
        self.last_ckpt = self.file_backend.join_path(self.out_dir, name)
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        _save(
            runner,
            functools.partial(type(runner).save_checkpoint, runner),
            self.out_dir,
            name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta=meta,
            by_epoch=self.by_epoch,
            backend_args=self.backend_args,
            **self.args,
        )
        if is_main_process():
            with Outputs(runner.work_dir) as outputs:
                pointer = outputs.root / LAST_CHECKPOINT
                if outputs.owner(pointer) is not Owner.USER:
                    with outputs.file(pointer, edited_too=True) as partial:
                        partial.write_text(self.last_ckpt, encoding="utf-8")
        self._remove([path for path in expired if path.name != name])

    def _remove(self, paths: list[Path]) -> None:
        """After a resume from elsewhere, the log of what was saved names another run's files."""
        if paths and is_main_process():
            with Outputs(self.out_dir) as outputs:
                outputs.remove(*(path for path in paths if path.parent == outputs.root))


def _is_best(path: Path, runner: Runner) -> bool:
    noted = runner.message_hub.runtime_info.items()
    return any(key.startswith("best_ckpt") and Path(value) == path for key, value in noted)


def _save(runner: Runner, stock_save: Any, out_dir: str, filename: str, **options: Any) -> None:
    """``Runner.save_checkpoint``, whole or not at all."""
    for name, weight in bare_model(runner).named_parameters():
        if not weight.isfinite().all():
            raise InputError(
                f"{name} is not finite at step {runner.iter}, so it was not saved. "
                "The last checkpoint is intact."
            )
    if not is_main_process():
        return stock_save(out_dir, filename, **options)  # it writes nothing there
    path = Path(out_dir, filename)
    try:
        with Outputs(out_dir) as outputs, outputs.file(path) as partial:
            stock_save(str(partial.parent), partial.name, **options)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"{path}: cannot be saved: {error.strerror}. The last checkpoint is intact, and "
            "the same command goes on from it."
        ) from None
