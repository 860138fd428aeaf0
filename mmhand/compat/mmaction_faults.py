"""Makes the mmaction2 1.2.0 wheel import and run."""

from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

_REMOVED_FROM_NUMPY = {"Inf": "inf", "trapz": "trapezoid"}


class DRN:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ImportError("The mmaction2 wheel lacks DRN. Install mmaction2 from source to use it.")


def supply_drn(module: ModuleType) -> str:
    vars(module)["DRN"] = DRN
    return "stands in for a module that the wheel lacks"


def skip_multimodal_models(module: ModuleType) -> str | None:
    """They import helpers that have since left ``transformers.modeling_utils``."""
    if not module.WITH_MULTIMODAL:
        return None
    # Read, not imported: importing transformers takes seconds.
    located = metadata.distribution("transformers").locate_file("transformers/modeling_utils.py")
    source = Path(str(located))
    if source.exists() and "apply_chunking_to_forward" in source.read_text(encoding="utf-8"):
        return None
    vars(module)["WITH_MULTIMODAL"] = False
    return "leaves out the multimodal models, which this transformers cannot load"


def restore_numpy_names(module: ModuleType) -> str | None:
    """Give one module its own view of NumPy with the old names; NumPy itself is untouched."""
    numpy = module.np
    missing = {old: new for old, new in _REMOVED_FROM_NUMPY.items() if not hasattr(numpy, old)}
    if not missing:
        return None
    view = ModuleType("numpy")
    vars(view)["__getattr__"] = lambda name: getattr(numpy, missing.get(name) or name)
    vars(module)["np"] = view
    return "has the names that NumPy 2 removed"


def allow_negative_hue_shifts(module: ModuleType) -> str | None:
    """ColorJitter adds a signed number to uint8 hues, which NumPy 2 refuses."""
    cv2, numpy = module.cv2, module.np
    if numpy.__version__.startswith("1."):
        return None

    def shift_hue(image: Any, factor: float) -> Any:
        wheel = ((numpy.arange(256) + int(factor * 255)) % 180).astype("uint8")
        hue, *rest = cv2.split(cv2.cvtColor(image.clip(0, 255).astype("uint8"), cv2.COLOR_RGB2HSV))
        shifted = cv2.merge([cv2.LUT(hue, wheel), *rest])
        return cv2.cvtColor(shifted, cv2.COLOR_HSV2RGB).astype("float32")

    module.ColorJitter.adjust_hue = staticmethod(shift_hue)
    return "lets ColorJitter shift hues both ways"
