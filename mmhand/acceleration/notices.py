"""Says when a fast path has turned itself off."""

import functools
import logging

from mmengine.logging import print_log


@functools.cache
def say_off(fast_path: str, reason: str, level: int = logging.INFO) -> None:
    """One line in the log, however many steps and layers it holds for."""
    print_log(f"{fast_path} is off, since {reason}.", "current", level)
