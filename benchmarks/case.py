"""What a benchmark is."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Setting(NamedTuple):
    """`side` is "mmhand" or a baseline's name; `folder` holds the inputs that both sides share."""

    side: str
    large: bool
    device: str
    folder: Path


class Work(NamedTuple):
    """`run` is timed `repeats` times after `warm_ups` calls, which are timed apart."""

    run: Callable[[], Any]
    size: str
    repeats: int = 3
    warm_ups: int = 1


class Case(NamedTuple):
    """The fastest of the `baselines`, or on a GPU of the `gpu_baselines`, is the one reported."""

    title: str
    build: Callable[[Setting], Work]
    baselines: tuple[str, ...] = ("stock",)
    gpu_baselines: tuple[str, ...] = ()
    gpu_only: bool = False
