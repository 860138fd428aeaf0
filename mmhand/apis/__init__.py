"""What the commands do, as functions. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.apis.recognition_inferencer import RecognitionInferencer
    from mmhand.apis.testing import test
    from mmhand.apis.training import train
    from mmhand.recipes.config_files import load_config
    from mmhand.recipes.data import with_classes, with_data

_MODULES = {
    "DetectionInferencer": "apis.detection_inferencer",
    "RecognitionInferencer": "apis.recognition_inferencer",
    "load_config": "recipes.config_files",
    "test": "apis.testing",
    "train": "apis.training",
    "with_classes": "recipes.data",
    "with_data": "recipes.data",
}
__all__ = [
    "DetectionInferencer",
    "RecognitionInferencer",
    "load_config",
    "test",
    "train",
    "with_classes",
    "with_data",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"mmhand.{_MODULES[name]}"), name)
