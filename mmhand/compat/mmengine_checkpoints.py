"""Loads MMEngine's checkpoints on any torch, and never runs code from one."""

import functools
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import IO, Any
from urllib.parse import urlparse

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from mmhand.files import atomic_path

_STATISTICS = ("min", "max", "mean", "current")


def _statistics_method(owner: Any, name: str) -> Any:
    """Stands in for ``getattr``, through which a pickled HistoryBuffer names its methods."""
    if owner is not HistoryBuffer or name not in _STATISTICS:
        raise pickle.UnpicklingError(f"the checkpoint asks for the attribute {name!r}")
    return getattr(HistoryBuffer, name)


def _plain_data_globals() -> dict[str, Any]:
    """What an MMEngine checkpoint holds besides tensors, by the name that pickle gives it."""
    allowed: dict[str, Any] = {
        "builtins.getattr": _statistics_method,
        "mmengine.logging.history_buffer.HistoryBuffer": HistoryBuffer,
        "numpy.ndarray": np.ndarray,
        "numpy.dtype": np.dtype,
    }
    for core in ("numpy.core", "numpy._core"):  # published checkpoints use NumPy 1's name
        allowed[f"{core}.multiarray._reconstruct"] = np.empty(0).__reduce__()[0]
        allowed[f"{core}.multiarray.scalar"] = np.float64(0).__reduce__()[0]
    for code in "?bBhHiIlLqQefdU":
        kind = type(np.dtype(code))
        allowed[f"{kind.__module__}.{kind.__name__}"] = kind
    return allowed


class _RestrictedUnpickler(pickle.Unpickler):
    """For torch before 2.6, whose ``weights_only`` cannot be told about more types."""

    _FROM_TORCH = frozenset(
        {
            "_codecs.encode",
            "builtins.set",
            "collections.Counter",
            "collections.OrderedDict",
            "torch.Size",
            "torch._utils._rebuild_parameter",
            "torch._utils._rebuild_tensor_v2",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = "builtins" if module == "__builtin__" else module
        full_name = f"{module}.{name}"
        if full_name in self._FROM_TORCH:
            return super().find_class(module, name)
        allowed = _plain_data_globals()
        if full_name not in allowed:
            raise pickle.UnpicklingError(f"the checkpoint asks for {full_name}")
        return allowed[full_name]


def _restricted_load(file: IO[bytes], **options: Any) -> Any:
    return _RestrictedUnpickler(file, **options).load()


def safe_load(path: str | os.PathLike[str], map_location: Any = "cpu") -> Any:
    """``torch.load`` for tensors, numbers and text alone."""
    if str(path).endswith(".safetensors"):
        from safetensors.torch import load_file

        return load_file(path)
    if torch.__version__ >= "2.6":
        allowed = [(value, name) for name, value in _plain_data_globals().items()]
        with torch.serialization.safe_globals(allowed):  # type: ignore[arg-type]
            return torch.load(path, map_location, weights_only=True)
    restricted = SimpleNamespace(
        __name__="restricted_pickle", Unpickler=_RestrictedUnpickler, load=_restricted_load
    )
    return torch.load(path, map_location, pickle_module=restricted, weights_only=False)


def cached_download_path(url: str, model_dir: str | None = None) -> Path:
    """Where torch's hub keeps the file at `url`."""
    folder = Path(model_dir) if model_dir else Path(torch.hub.get_dir(), "checkpoints")
    return folder / Path(urlparse(url).path).name


def _load_url(
    url: str, model_dir: str | None = None, map_location: Any = None, progress: bool = True
) -> Any:
    """As torch's ``load_state_dict_from_url``, which unpickles anything."""
    path = cached_download_path(url, model_dir)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), progress=progress)
    return safe_load(path, map_location)


def load_from_local(filename: str, map_location: Any) -> Any:
    """MMEngine logs the end of this name as the backend's."""
    return safe_load(os.path.expanduser(filename), map_location)


def _saving_atomically(stock_save: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(stock_save)
    def save_checkpoint(checkpoint: Any, filename: str, *args: Any, **backend: Any) -> None:
        if "://" in str(filename) or any(args) or any(backend.values()):
            return stock_save(checkpoint, filename, *args, **backend)
        with atomic_path(filename) as partial:
            stock_save(checkpoint, str(partial))
            with partial.open("rb+") as file:
                os.fsync(file.fileno())

    return save_checkpoint


def load_without_running_code(module: ModuleType) -> str:
    module.CheckpointLoader.register_scheme("", load_from_local, force=True)
    vars(module).update(load_from_local=load_from_local, load_url=_load_url)
    vars(module)["save_checkpoint"] = _saving_atomically(module.save_checkpoint)
    return "loads checkpoints as plain data, and saves them whole or not at all"


def resume_without_running_config(module: ModuleType) -> str:
    stock = module.Runner.load_checkpoint

    @functools.wraps(stock)
    def load_checkpoint(*args: Any, **kwargs: Any) -> Any:
        checkpoint = stock(*args, **kwargs)
        # `resume` would execute this text, only to read the GPU count of an mmcv 1 run.
        checkpoint.get("meta", {}).pop("config", None)
        return checkpoint

    module.Runner.load_checkpoint = load_checkpoint
    # Where the runner was imported before the repairs, it holds the stock function.
    vars(module)["save_checkpoint"] = sys.modules["mmengine.runner.checkpoint"].save_checkpoint
    return "never executes a checkpoint's config"
