"""What both inferencers share: mmdet's argument names, and the shape of their result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mmengine import Config

from mmhand import apis
from mmhand.apis.descriptions import SCOPES
from mmhand.apis.loading import LoadedModel, load_model
from mmhand.engine.precision import Precision
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.outputs import Outputs

Item = TypeVar("Item")


class Inferencer:
    """Loads a checkpoint, which describes its own model.

    Args:
        model: a config, whose model and test pipeline then take the place of the checkpoint's.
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
            weights = load_model(
                weights, *filter(None, [model]), device=device, precision=precision
            )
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
    precision: Precision,
) -> tuple[Any, Any]:
    """The detector and the recogniser among `checkpoints`; None for a kind that is not there."""
    given, models = list(map(apis.load_config, configs)), dict[str, LoadedModel]()
    for path in checkpoints:
        loaded = load_model(path, *given, device=device, precision=precision)
        if models.setdefault(loaded.scope, loaded) is not loaded:
            raise InputError(
                f"{path}: is a second {SCOPES[loaded.scope]}; give one of each at most"
            )
    for cfg in given:
        if cfg.get("default_scope") not in models:
            raise InputError(f"{cfg.filename}: is the config of none of the checkpoints")
    return (
        apis.DetectionInferencer(weights=models["mmdet"]) if "mmdet" in models else None,
        apis.RecognitionInferencer(weights=models["mmaction"]) if "mmaction" in models else None,
    )
