"""What a run shows on the console: a bar, its warnings and its scores. Its log file keeps it all."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmhand.cli.common import printable, progress_bar, warn

# A file or a pipe cannot show a bar move, so it gets a line this often.
_LINE_EVERY_S = 60
_ABOUT_MMENGINE_ITSELF = ('"FileClient" will be deprecated', '"HardDiskBackend" is the alias')
_WEIGHTS_DIFFER = "The model and loaded state dict do not match exactly"


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    """Without the loop's own times, which have no prefix."""
    return [
        printable(f"{name} {value:.3f}")
        for name, value in scores.items()
        if isinstance(value, int | float) and name not in ("time", "data_time")
    ]


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message.startswith(_WEIGHTS_DIFFER):
            # Weights that are left over, such as an ImageNet classifier's, are no news.
            if "missing keys" in message or "size mismatch" in message:
                warn("some layers are not in the weights file, and start afresh; see the log")
        elif not message.startswith(_ABOUT_MMENGINE_ITSELF):
            warn(message)


class _Progress(Hook):
    priority = "LOWEST"

    def __init__(self, bars: ExitStack) -> None:
        self._bars, self._said_at = bars, time.monotonic()
        self._advance: Callable[..., None] = lambda: None

    def before_train(self, runner: Runner) -> None:
        self._advance = self._bars.enter_context(progress_bar("Training", runner.max_iters))
        self._advance(runner.iter)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        loss = runner.message_hub.get_scalar("train/loss").mean(50)
        state = f"Epoch {runner.epoch + 1}, loss {loss:.3f}"
        self._advance(1, state)
        if not sys.stderr.isatty() and time.monotonic() - self._said_at > _LINE_EVERY_S:
            self._said_at = time.monotonic()
            print(f"{state}, step {runner.iter + 1} of {runner.max_iters}", file=sys.stderr)

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        print(f"Epoch {runner.epoch}:", ", ".join(score_lines(metrics or {})), flush=True)

    def before_test(self, runner: Runner) -> None:
        batches = len(runner.test_dataloader)
        self._advance = self._bars.enter_context(progress_bar("Testing", batches))

    def after_test_iter(self, runner: Runner, *unused: Any, **also_unused: Any) -> None:
        self._advance()

    def after_run(self, runner: Runner) -> None:
        self._bars.close()


@contextmanager
def brief_console() -> Iterator[None]:
    """For every runner that is built within it."""
    build_logger, register_hooks = Runner.build_logger, Runner.register_hooks

    def quiet_logger(runner: Runner, *args: Any, **options: Any) -> Any:
        logger = build_logger(runner, *args, **options)
        logger.handlers = [
            _Warnings(max(each.level, logging.WARNING))
            if type(each) is logging.StreamHandler
            else each
            for each in logger.handlers
        ]
        return logger

    def with_progress(runner: Runner, *args: Any, **options: Any) -> None:
        register_hooks(runner, *args, **options)
        if runner.rank == 0:
            runner.register_hook(_Progress(bars))

    with (
        ExitStack() as bars,
        patch.object(Runner, "build_logger", quiet_logger),
        patch.object(Runner, "register_hooks", with_progress),
    ):
        yield
