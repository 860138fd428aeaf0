"""Makes ``_base_ = 'mmdet::...'`` and ``_base_ = 'mmhand::...'`` work."""

import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any


def package2module(package: str) -> str:
    top_level = metadata.distribution(package).read_text("top_level.txt")
    if not top_level:
        raise ValueError(f"can not infer the module name of {package}")
    return top_level.split()[0]


def get_installed_path(package: str) -> str:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        spec = find_spec(package2module(package))
    if spec is None or spec.origin is None:
        raise metadata.PackageNotFoundError(package)
    return str(Path(spec.origin).parent)


def is_installed(package: str) -> bool:
    try:
        get_installed_path(package)
    except metadata.PackageNotFoundError:
        return False
    except ValueError:  # installed, but with no list of its modules
        pass
    return True


def find_packages_with_importlib(module: ModuleType) -> str | None:
    if find_spec("pkg_resources") is not None:
        return None
    holders = [module, sys.modules.get("mmengine.utils"), sys.modules.get("mmengine.config.config")]
    for holder in holders:
        for function in (is_installed, get_installed_path, package2module):
            if hasattr(holder, function.__name__):
                setattr(holder, function.__name__, function)
    return "finds packages without pkg_resources"


def allow_mmhand_bases(module: ModuleType) -> str:
    sys.modules["mmengine.config.utils"].MODULE2PACKAGE.setdefault("mmhand", "mmhand")
    stock = module.Config._dict_to_config_dict

    def with_host_scope(cfg: Any, scope: str | None = None, has_scope: bool = True) -> Any:
        # Bare names in our configs belong to the host, which the config itself names.
        return stock(cfg, cfg.get("default_scope") if scope == "mmhand" else scope, has_scope)

    module.Config._dict_to_config_dict = staticmethod(with_host_scope)
    return "configs can inherit from mmhand::"
