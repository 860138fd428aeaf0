"""Saves checkpoints that describe themselves, and never loses the last whole one."""

from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from mmhand.engine.checkpoints import describe_model, refuse_to_overwrite
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.files import write_text
from mmhand.registry import HOOKS


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """Takes CheckpointHook's arguments. The stock hook deletes an old file before it saves."""

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        if runner.iter == 0:
            refuse_to_overwrite(Path(self.out_dir))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["mmhand"] = describe_model(runner.cfg)

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        for name, weight in bare_model(runner).named_parameters():
            if not weight.isfinite().all():
                raise InputError(
                    f"{name} is not finite at step {runner.iter}, so it was not saved. "
                    "The last checkpoint is intact."
                )
        expired = None
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            if len(self.keep_ckpt_ids) == self.max_keep_ckpts:
                expired = Path(self.out_dir, self.filename_tmpl.format(self.keep_ckpt_ids[0]))
            self.keep_ckpt_ids.append(step)
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))

        name = self.filename_tmpl.format(step)
        self.last_ckpt = self.file_backend.join_path(self.out_dir, name)
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        try:
            runner.save_checkpoint(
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
                write_text(Path(runner.work_dir, "last_checkpoint"), self.last_ckpt)
        except OSError as error:
            raise InputError(
                f"{self.last_ckpt}: cannot be saved: {error.strerror}. The last checkpoint is "
                "intact; go on from it with --resume."
            ) from None
        if expired and is_main_process():
            expired.unlink(missing_ok=True)
