"""What the commands do, as functions. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.apis.recognition_inferencer import RecognitionInferencer
    from mmhand.apis.runs import test, train
    from mmhand.recipes.data import load_config, with_classes, with_data

_MODULES = {
    "DetectionInferencer": "detection_inferencer",
    "RecognitionInferencer": "recognition_inferencer",
    "load_config": "configs",
    "test": "runs",
    "train": "runs",
    "with_classes": "configs",
    "with_data": "configs",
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
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
