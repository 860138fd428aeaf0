"""What both inferencers share: mmdet's argument names, and the shape of their result."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mmengine import Config

from mmhand.apis.loading import SCOPES, LoadedModel, load_model
from mmhand.engine.precision import Precision
from mmhand.errors import InputError
from mmhand.files import PathLike

Item = TypeVar("Item")


class Inferencer:
    """Loads a checkpoint, which describes its own model.

    Args:
        model: a config, needed only for a checkpoint that mmhand did not write.
        weights: the checkpoint. It may also be given as the only argument.
        device: by default CUDA if there is one.
    """

    scope: str

    def __init__(
        self,
        model: Config | PathLike | None = None,
        weights: PathLike | LoadedModel | None = None,
        device: str | None = None,
        *,
        show_progress: bool = True,
        precision: Precision = "auto",
    ) -> None:
        if weights is None:
            if model is None or isinstance(model, Config) or Path(model).suffix == ".py":
                raise InputError("give the checkpoint as `weights`")
            weights = load_model(model, device=device, precision=precision)
        elif not isinstance(weights, LoadedModel):
            weights = load_model(weights, model, device=device, precision=precision)
        if weights.scope != self.scope:
            raise InputError(
                f"{weights.path}: is a {SCOPES[weights.scope]}, not a {SCOPES[self.scope]}"
            )
        self.loaded, self.model, self.classes = weights, weights.model, weights.classes
        self.show_progress = show_progress

    def _tracked(self, items: Sequence[Item]) -> Iterable[Item]:
        from rich.progress import track

        return track(items, "Inference", disable=not self.show_progress or len(items) < 2)


def unique_stems(inputs: Sequence[Any], folder: Path, suffix: str) -> Iterator[Path]:
    """A file in `folder` for each input, numbered where the name is taken, now or from before."""
    for index, item in enumerate(inputs):
        stem = Path(item).stem if isinstance(item, str | Path) else f"{index:08d}"
        path, number = folder / f"{stem}{suffix}", 1
        while path.exists():
            number += 1
            path = folder / f"{stem}_{number}{suffix}"
        yield path
