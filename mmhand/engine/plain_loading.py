"""The loader of mmhand's own commands, which never runs code from a checkpoint, on any torch."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any
from unittest.mock import patch
from urllib.parse import urlparse

import torch
from mmengine.runner import checkpoint as stock

from mmhand.compat.mmengine_checkpoints import allowing, plain_data_globals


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
        allowed = plain_data_globals()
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
        with allowing(plain_data_globals()):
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


@contextmanager
def plain_checkpoints_only() -> Iterator[None]:
    """Within this, MMEngine loads files and downloads with `safe_load`."""
    with (
        patch.dict(stock.CheckpointLoader._schemes, {"": load_from_local}),
        patch.multiple(stock, load_from_local=load_from_local, load_url=_load_url),
    ):
        yield
