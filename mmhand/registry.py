"""Children of MMEngine's root registries, so that ``type='mmhand.X'`` works under any scope."""

from importlib import import_module
from typing import Any

from mmengine import registry as roots
from mmengine.registry import DefaultScope, Registry

_WINGS = ["mmhand.detection", "mmhand.recognition", "mmhand.timeline"]


class _LazyRegistry(Registry):
    """Imports locations only until the name turns up: a detector never loads mmaction2."""

    def import_from_location(self) -> None:
        """Left to `get`, which knows the name that is wanted."""

    def get(self, key: str) -> Any:
        scope, name = self.split_scope_key(key)
        if scope in (None, self.scope):
            default = DefaultScope.get_current_instance()
            recognition_first = default is not None and default.scope_name == "mmaction"
            for location in self._locations[:: -1 if recognition_first else 1]:
                if name in self.module_dict:
                    break
                import_module(location)
        return super().get(key)


def _child(parent: Registry, locations: list[str]) -> Registry:
    return _LazyRegistry(parent.name, parent=parent, scope="mmhand", locations=locations)


MODELS = _child(roots.MODELS, _WINGS)
DATASETS = _child(roots.DATASETS, _WINGS)
DATA_SAMPLERS = _child(roots.DATA_SAMPLERS, ["mmhand.detection"])
TRANSFORMS = _child(roots.TRANSFORMS, _WINGS)
METRICS = _child(roots.METRICS, _WINGS)
HOOKS = _child(roots.HOOKS, ["mmhand.engine"])
FUNCTIONS = _child(roots.FUNCTIONS, ["mmhand.engine"])
OPTIM_WRAPPER_CONSTRUCTORS = _child(roots.OPTIM_WRAPPER_CONSTRUCTORS, ["mmhand.engine"])
