"""What a benchmark is."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).parents[2] / "shared" / "data"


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
    real_data: Path | None = None  # without this folder, the case runs only if it is named

    def can_run(self, device: str) -> bool:
        has_data = self.real_data is None or self.real_data.is_dir()
        return has_data and (device == "cuda" or not self.gpu_only)
