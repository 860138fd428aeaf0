"""Lets a current torch load MMEngine's checkpoints, which hold more than tensors."""

import argparse
import functools
import pickle
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer

_STATISTICS = ("min", "max", "mean", "current")


def _statistics_method(owner: Any, name: str) -> Any:
    """Stands in for ``getattr``, through which a pickled HistoryBuffer names its methods."""
    if owner is not HistoryBuffer or name not in _STATISTICS:
        raise pickle.UnpicklingError(f"the checkpoint asks for the attribute {name!r}")
    return getattr(HistoryBuffer, name)


def plain_data_globals() -> dict[str, Any]:
    """What an MMEngine checkpoint holds besides tensors, by the name that pickle gives it."""
    allowed: dict[str, Any] = {
        "builtins.getattr": _statistics_method,
        "mmengine.logging.history_buffer.HistoryBuffer": HistoryBuffer,
        "mmengine.config.config.ConfigDict": ConfigDict,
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


def allowing(by_name: Mapping[str, Any]) -> AbstractContextManager[Any]:
    """Within this, torch 2.6 and later load these too. What the program itself allowed stays."""
    present = torch.serialization.get_safe_globals()
    pairs = [(value, name) for name, value in by_name.items()]
    return torch.serialization.safe_globals([pair for pair in pairs if pair not in present])  # type: ignore[arg-type]


def _widened(stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def load(*args: Any, **options: Any) -> Any:
        try:
            return stock(*args, **options)
        except pickle.UnpicklingError:
            with allowing({**plain_data_globals(), "argparse.Namespace": argparse.Namespace}):
                return stock(*args, **options)

    return load


def load_plain_data_too(module: ModuleType) -> str | None:
    """What loaded before still loads in the same way; only a refusal is tried again."""
    if torch.__version__ < "2.6":
        return None
    vars(module)["load_from_local"] = _widened(module.load_from_local)
    module.CheckpointLoader.register_scheme("", module.load_from_local, force=True)
    return "also loads the plain data that MMEngine's checkpoints hold"
