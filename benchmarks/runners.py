"""Steps of the stock runner, with a config's own hooks in force."""

import itertools
import os
from collections.abc import Callable
from typing import Any

from benchmarks.case import Setting


def build_runner(cfg: Any, setting: Setting) -> Any:
    """Random weights: a step's time does not depend on them, and nothing is downloaded."""
    if setting.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from mmengine.runner import Runner

    from mmhand.recipes.pretrained import skip_initial_weights

    skip_initial_weights(cfg.model)
    cfg.update(work_dir=str(setting.folder / "run"), log_level="ERROR", load_from=None)
    cfg.randomness = {"seed": 0}
    runner = Runner.from_cfg(cfg)
    runner.model.init_weights()
    runner.call_hook("before_run")
    return runner


def training_step(runner: Any) -> Callable[[], None]:
    """From files on disk to updated weights and logged losses."""
    optimiser = runner.build_optim_wrapper(runner.optim_wrapper)
    batches = itertools.chain.from_iterable(itertools.repeat(runner.train_dataloader))
    runner.model.train()

    def step() -> None:
        for value in runner.model.train_step(next(batches), optimiser).values():
            value.item()

    return step
