"""What a bug report needs to say about the installation."""

import platform
from importlib import import_module, metadata

import torch

from mmhand import __version__
from mmhand.compat.import_hook import repairs_in_force
from mmhand.engine.precision import has_fast_bf16
from mmhand.ops.deform_attn import kernel_name

_PACKAGES = (
    "torch torchvision numpy mmengine mmcv mmcv-lite mmdet mmaction2 numba triton av ai-edge-litert"
)


def describe_environment() -> list[str]:
    lines = [
        f"mmhand {__version__}",
        f"Python {platform.python_version()} on {platform.platform()}",
    ]
    installed = {
        str(each.metadata["Name"]).lower().replace("_", "-"): each.version
        for each in metadata.distributions()
    }
    lines += [f"{name} {installed.get(name, 'is not installed')}" for name in _PACKAGES.split()]
    # A repair is made when its module is imported.
    for module in ("mmhand.detection", "mmhand.recognition", "mmaction.datasets"):
        try:
            import_module(module)
        except (ImportError, AssertionError) as error:
            lines.append(f"{module} does not import: {error}")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    name = (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else f"CPU, {torch.get_num_threads()} threads"
    )
    lines += [
        f"\nDevice: {name}",
        f"Precision: {'bf16' if has_fast_bf16(device) else 'fp32'}",
        f"Deformable attention kernel: {kernel_name(device.type)}",
        "\nRepairs in force:" + " none" * (not repairs_in_force),
    ]
    return lines + [f"  {module}: {repair}" for module, repair in sorted(repairs_in_force.items())]
