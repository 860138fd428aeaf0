"""What both inferencers share: mmdet's argument names, and the shape of their result."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mmhand import apis
from mmhand.apis.trained import SCOPES, TrainedModel, open_model
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.outputs import Outputs

if TYPE_CHECKING:
    from mmengine import Config

    from mmhand.engine.precision import Precision

Item = TypeVar("Item")


class Inferencer:
    """Loads a checkpoint or an exported ``.onnx`` file, which describes its own model.

    Args:
        model: a config, whose model and test pipeline then take the place of the checkpoint's.
        weights: the checkpoint. It may also be given as the only argument.
        device: by default CUDA if there is one.
    """

    scope: str

    def __init__(
        self,
        model: "Config | PathLike | None" = None,
        weights: PathLike | TrainedModel | None = None,
        device: str | None = None,
        *,
        show_progress: bool = True,
        precision: "Precision" = "auto",
    ) -> None:
        if weights is None:
            if not isinstance(model, str | Path) or Path(model).suffix == ".py":
                raise InputError("give the checkpoint as `weights`")
            model, weights = None, str(model)
        if not isinstance(weights, TrainedModel):
            weights = open_model(weights, model, device, precision)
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


@contextmanager
def saved_in(out_dir: PathLike) -> Iterator[Callable[..., None]]:
    """Yield ``save(names, write, content)``, which takes the next name. It is idle with no folder."""
    if not out_dir:
        yield lambda *unused: None
        return
    with Outputs(out_dir) as outputs:

        def save(names: Iterator[Path], write: Callable[[Path, Any], None], content: Any) -> None:
            with outputs.file(next(names)) as partial:
                write(partial, content)

        yield save


def load_inferencers(
    checkpoints: Sequence[PathLike],
    configs: Sequence[PathLike],
    device: str | None,
    precision: "Precision",
) -> tuple[Any, Any]:
    """The detector and the recogniser among `checkpoints`; None for a kind that is not there."""
    if configs and len(configs) != len(checkpoints):
        raise InputError("give one --config for each --checkpoint, in the same order, or none")
    models = dict[str, TrainedModel]()
    for path, config in itertools.zip_longest(checkpoints, configs):
        loaded = open_model(path, config, device, precision)
        if models.setdefault(loaded.scope, loaded) is not loaded:
            raise InputError(
                f"{path}: is a second {SCOPES[loaded.scope]}; give one of each at most"
            )
    return (
        apis.DetectionInferencer(weights=models["mmdet"]) if "mmdet" in models else None,
        apis.RecognitionInferencer(weights=models["mmaction"]) if "mmaction" in models else None,
    )
