"""Finds, reads and checks checkpoints."""

import pickle
import re
from pathlib import Path
from typing import Any

from mmengine import Config
from torch import nn

from mmhand.engine.plain_loading import safe_load
from mmhand.engine.precision import precision_of
from mmhand.errors import InputError
from mmhand.files import PathLike

FORMAT_VERSION = 1


def saved_checkpoints(folder: Path, template: str | None = None) -> list[Path]:
    """A run's checkpoints, oldest first: those named by a hook's `template`, or as by default."""
    patterns = [r"(?:epoch|iter)_([0-9]+)\.pth"]
    if template:
        patterns.insert(0, r" *([0-9]+)".join(map(re.escape, re.split(r"\{.*?\}", template))))
    steps = {}
    for path in folder.iterdir() if folder.is_dir() else ():
        if match := next(filter(None, (re.fullmatch(each, path.name) for each in patterns)), None):
            steps[path] = int(match[1]) if match.groups() else 0
    return sorted(steps, key=steps.__getitem__)


def checkpoint_folder(work_dir: Path, out_dir: PathLike | None) -> Path:
    """Where MMEngine's hook saves."""
    is_own = out_dir is None or Path(out_dir) == work_dir
    return work_dir if is_own else Path(out_dir or "", work_dir.name)


def another_run(saved: Path) -> InputError:
    return InputError(
        f"{saved.parent}: holds another run's {saved.name}. Go on from it with --resume, "
        "or start afresh in another --work-dir."
    )


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    """Always with ``state_dict`` and ``meta``, also for a file of bare weights."""
    try:
        content = safe_load(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read as a checkpoint: {error.strerror}") from None
    except pickle.UnpicklingError:
        raise InputError(
            f"{path}: is not a checkpoint, or holds more than tensors and plain data. "
            "Loading that could run code, so it is refused."
        ) from None
    except (RuntimeError, EOFError, KeyError, IndexError):
        raise InputError(f"{path}: is damaged, or is not a checkpoint") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: is not a checkpoint")
    return {"meta": {}, **(content if "state_dict" in content else {"state_dict": content})}


def _is_an_alias(key: str, saved: dict[str, Any], expected: dict[str, Any]) -> bool:
    """In training, DDQ hangs a part of its head on its decoder too."""
    twins = (name for name in expected if name.partition(".")[2] == key.partition(".")[2])
    return any(name in saved and saved[name].equal(saved[key]) for name in twins)


def check_weights(model: nn.Module, weights: dict[str, Any], path: PathLike) -> None:
    """The stock loader only prints a mismatch, and then scores a random head."""
    expected = {k: v for k, v in model.state_dict().items() if "num_batches_tracked" not in k}
    saved = {key.removeprefix("module."): value for key, value in weights.items()}
    faults = [f"{key} is missing" for key in expected if key not in saved]
    faults += [
        f"{key} is {tuple(saved[key].shape)}, not {tuple(value.shape)}"
        for key, value in expected.items()
        if key in saved and saved[key].shape != value.shape
    ]
    # A part that the config leaves out would change the result as much.
    extra = saved.keys() - model.state_dict().keys()
    faults += [f"{key} has no place" for key in extra if not _is_an_alias(key, saved, expected)]
    if faults:
        more = f", and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise InputError(f"{path}: does not fit the config's model: {'; '.join(faults[:3])}{more}")


def innermost_dataset(dataset: dict[str, Any]) -> dict[str, Any]:
    """The config of the first real data set inside any wrappers."""
    inner = dataset.get("dataset") or (dataset.get("datasets") or [None])[0]
    return innermost_dataset(inner) if isinstance(inner, dict) else dataset


def describe_model(cfg: Config) -> dict[str, Any]:
    """What it takes to run the model on new input, as plain data."""
    loader = cfg.get("test_dataloader") or cfg.get("val_dataloader") or {"dataset": {}}
    description = {
        "format_version": FORMAT_VERSION,
        "scope": cfg.get("default_scope"),
        "model": cfg.get("model"),
        "pipeline": innermost_dataset(loader["dataset"]).get("pipeline"),
        "precision": precision_of(cfg),
    }
    return _plain(description)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    # A config in Python's own syntax holds classes, which the registries know by name.
    is_plain = value is None or type(value) in (bool, int, float, str)
    return value if is_plain else getattr(value, "__name__", repr(value))
