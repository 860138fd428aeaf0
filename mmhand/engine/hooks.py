"""Hooks that make a run repeatable, and stop it when it has gone wrong."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmhand.acceleration.memory import keep_freed_memory
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.registry import FUNCTIONS, HOOKS


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Seeds each epoch from the run's seed, so that a resumed run repeats an unbroken one."""

    def before_train_epoch(self, runner: Runner) -> None:
        entropy = np.random.SeedSequence([runner.seed, runner.epoch, runner.rank])
        seed = int(entropy.generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)


@FUNCTIONS.register_module()
def keep_torch_seed(worker_id: int) -> None:
    """A `worker_init_fn` that leaves torch's own seeding of workers, which is new each epoch.

    MMEngine's gives a restarted worker the same seed, and so the same augmentations, every time.
    """


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at a loss that is not finite, before any checkpoint can take it in."""

    priority = "HIGH"
    _batch: Any = None

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._batch = data_batch

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not torch.as_tensor(outputs["loss"]).isfinite():
            raise self.failure(runner, f"the loss is {float(outputs['loss'])}")

    def failure(self, runner: Runner, cause: str) -> InputError:
        samples = self._batch.get("data_samples", ()) if isinstance(self._batch, dict) else ()
        names = [str(s.get("img_path") or s.get("clip_name") or "unnamed") for s in samples]
        return InputError(
            f"{cause} at step {runner.iter + 1} (epoch {runner.epoch + 1}), on {', '.join(names)}. "
            "The last checkpoint is intact. Look at those samples, or lower the learning rate, "
            "and go on with --resume."
        )


@HOOKS.register_module()
class CpuMemoryHook(Hook):
    """Speeds up a model on the CPU. The process then keeps its peak memory until it ends."""

    def before_run(self, runner: Runner) -> None:
        if next(bare_model(runner).parameters()).device.type == "cpu":
            keep_freed_memory()
