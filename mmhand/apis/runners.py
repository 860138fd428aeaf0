"""Builds MMEngine's runner in a work folder that is ours for the length of the run."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmengine.visualization import Visualizer

from mmhand.engine.plain_loading import plain_checkpoints_only
from mmhand.files import PathLike
from mmhand.outputs import Outputs
from mmhand.recipes.running import for_the_runner, without_output_paths, work_dir_of

_RANK_VARIABLES = {"pytorch": "RANK", "slurm": "SLURM_PROCID", "mpi": "OMPI_COMM_WORLD_RANK"}


@contextmanager
def work_folder(
    cfg: Config, inputs: Iterable[PathLike | None] = (), overwrite: bool = False
) -> Iterator[Outputs | None]:
    """Yield the work folder to the first rank, which alone writes, and None to the others."""
    is_first = os.environ.get(_RANK_VARIABLES.get(cfg.get("launcher"), ""), "0") == "0"
    outputs = Outputs(
        work_dir_of(cfg), inputs=[cfg.filename, *inputs], overwrite=overwrite, wait=False
    )
    with plain_checkpoints_only(), outputs if is_first else nullcontext() as held:
        yield held


def build_runner(cfg: Config, outputs: Outputs | None, command: str) -> Runner:
    """The stock runner. Its copies of the config hold no output path, and replace no one's file."""
    cfg = for_the_runner(cfg)
    on_cpu_ranks = cfg.get("launcher") == "pytorch" and not torch.cuda.is_available()
    if on_cpu_ranks and not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")  # MMEngine's set-up takes a GPU for granted
    saved, stock_add_config = without_output_paths(cfg), Visualizer.add_config

    def add_config(visualizer: Visualizer, config: Config, **options: Any) -> None:
        stock_add_config(visualizer, saved, **options)

    with patch.object(Runner, "dump_config"), patch.object(Visualizer, "add_config", add_config):
        runner = RUNNERS.build(cfg) if "runner_type" in cfg else Runner.from_cfg(cfg)
    if outputs:
        path = outputs.root / (Path(cfg.filename).name if cfg.filename else "config.py")
        # The log's folder has a copy, so this one gives way, as a test's does to a training's.
        if outputs.may_write(path) and (command == "train" or outputs.note(path) != "train"):
            with outputs.file(path, note=command) as partial:
                saved.dump(str(partial))
    return runner
