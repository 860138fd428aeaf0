"""Hooks that make a run repeatable, and stop it when it has gone wrong."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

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

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if torch.as_tensor(outputs["loss"]).isfinite():
            return
        samples = data_batch.get("data_samples", ()) if isinstance(data_batch, dict) else ()
        names = [str(s.get("img_path") or s.get("clip_name") or "unnamed") for s in samples]
        raise InputError(
            f"the loss is {float(outputs['loss'])} at step {runner.iter + 1} (epoch "
            f"{runner.epoch + 1}), on {', '.join(names)}. The last checkpoint is intact. Look at "
            "those samples, or lower the learning rate, and go on with --resume."
        )
