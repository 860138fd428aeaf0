"""Gives OpenMMLab's modules what later Pythons removed. The standard library is left as it is."""

import pkgutil
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace


def _find_loader(name: str) -> object:
    spec = find_spec(name)
    return spec and spec.loader


def restore_find_loader(module: ModuleType) -> str | None:
    if hasattr(pkgutil, "find_loader"):
        return None
    vars(module)["pkgutil"] = SimpleNamespace(**vars(pkgutil), find_loader=_find_loader)
    return "has the pkgutil.find_loader that Python 3.14 removed"
