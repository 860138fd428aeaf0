"""The import hook that makes the repairs.

This module runs at the start of every Python process, so it imports nothing that the
interpreter has not loaded already. ``MMHAND_NO_REPAIRS=1`` turns the repairs off.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Module name -> "file:function" in this package. The function takes the module, and returns
# what it did, or None where the fault is absent.
SUPPLIED = {
    "mmaction.models.localizers.drn": "mmaction_faults:supply_drn",
    "mmaction.models.localizers.drn.drn": "mmaction_faults:supply_drn",
}
PATCHED = {
    "mmengine.utils.package_utils": "mmengine_configs:find_packages_with_importlib",
    "mmengine.utils.dl_utils.misc": "python_changes:restore_find_loader",
    "mmengine.config.config": "mmengine_configs:allow_mmhand_bases",
    "mmengine.runner.checkpoint": "mmengine_checkpoints:load_plain_data_too",
    "mmcv.utils.ext_loader": "mmcv_ops:supply_extension",
    "mmaction.utils.dependency": "mmaction_faults:skip_multimodal_models",
    "mmaction.utils.misc": "mmaction_faults:restore_numpy_names",
    "mmaction.datasets.transforms.pose_transforms": "mmaction_faults:restore_numpy_names",
    "mmaction.datasets.transforms.processing": "mmaction_faults:allow_negative_hue_shifts",
    "mmaction.evaluation.functional.accuracy": "mmaction_faults:restore_numpy_names",
}

# Module name -> what was done to it in this process.
repairs_in_force: dict[str, str] = {}


def _repair(module: "ModuleType", entry: str) -> None:
    from importlib import import_module

    file, function = entry.split(":")
    outcome = getattr(import_module(f"{__package__}.{file}"), function)(module)
    if outcome:
        repairs_in_force[module.__name__] = outcome


class _RepairingLoader:
    """Runs the real loader, if the module has one, and then the repair."""

    def __init__(self, loader: object, entry: str) -> None:
        self._loader = loader
        self._entry = entry

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        if self._loader is not None:
            self._loader.exec_module(module)  # type: ignore[attr-defined]
        _repair(module, self._entry)


class _RepairFinder:
    mmhand_repairs = repairs_in_force  # by which another copy of this module knows it

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in PATCHED and name not in SUPPLIED:
            return None
        from importlib.machinery import ModuleSpec, PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None and name in SUPPLIED:
            loader = _RepairingLoader(None, SUPPLIED[name])
            return ModuleSpec(name, loader, is_package=True)  # type: ignore[arg-type]
        if spec is not None and name in PATCHED:
            spec.loader = _RepairingLoader(spec.loader, PATCHED[name])  # type: ignore[assignment]
        return spec


def install_repairs() -> None:
    """Put the import hook in place, and repair any module that is loaded already."""
    if os.environ.get("MMHAND_NO_REPAIRS") == "1":
        return
    earlier = [finder for finder in sys.meta_path if hasattr(finder, "mmhand_repairs")]
    # The mmhand that a program imports takes over from the installed one, which may be another.
    for finder in earlier:
        repairs_in_force.update(finder.mmhand_repairs)  # type: ignore[attr-defined]
        sys.meta_path.remove(finder)
    sys.meta_path.insert(0, _RepairFinder())
    for name in [name for name in PATCHED if name in sys.modules and not earlier]:
        _repair(sys.modules[name], PATCHED[name])
