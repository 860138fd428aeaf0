"""Mixed precision on any device, for training and testing alike."""

from typing import Any, Literal

import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import Tensor, nn

from mmhand.errors import InputError
from mmhand.registry import HOOKS

Precision = Literal["auto", "bf16", "fp32"]

_CAN_ASK_AUTOCAST = torch.__version__ >= "2.4"
CPU_HAS_AMX: bool = getattr(torch.cpu, "_is_amx_tile_supported", bool)()


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bf16 runs in hardware. Emulated, it is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    has_avx512_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return device.type == "cpu" and (has_avx512_bf16 or CPU_HAS_AMX)


def precision_of(cfg: Any) -> Precision:
    """What a config asks for. Without our hook it is fp32: a stock model may round its boxes."""
    hook = (cfg.get("default_hooks") or {}).get("precision")
    return hook.get("precision", "auto") if hook else "fp32"


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    if precision not in ("auto", "bf16", "fp32"):
        raise InputError(f"precision is 'auto', 'bf16' or 'fp32', not {precision!r}")
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device))


def as_autocast_would(tensor: Tensor) -> Tensor:
    """For a tensor that many layers read, each of which would make and keep its own rounded copy."""
    if not (_CAN_ASK_AUTOCAST and torch.is_autocast_enabled(tensor.device.type)):
        return tensor
    return tensor.to(torch.get_autocast_dtype(tensor.device.type))


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


class _Autocast:
    """Module hooks that hold autocast open for the length of a forward pass."""

    def __init__(self, device_type: str) -> None:
        self._device_type = device_type

    def enter(self, *unused: Any) -> None:
        self._context = torch.autocast(self._device_type, torch.bfloat16)
        self._context.__enter__()

    def leave(self, *unused: Any) -> None:
        self._context.__exit__(None, None, None)


def run_in_bf16(model: nn.Module) -> None:
    autocast = _Autocast(next(model.parameters()).device.type)
    model.register_forward_pre_hook(autocast.enter)
    model.register_forward_hook(autocast.leave, always_call=True)


@HOOKS.register_module()
class PrecisionHook(Hook):
    """Runs the model in bf16, on the CPU too, where MMEngine's AmpOptimWrapper refuses.

    bf16 has fp32's range, so the loss needs no scaling and the stock optimiser wrapper serves.

    Args:
        precision: "auto" is bf16 where the device has it in hardware, and otherwise fp32.
    """

    def __init__(self, precision: Precision = "auto") -> None:
        self.precision = precision
        self._applied = False

    def before_run(self, runner: Runner) -> None:
        model = bare_model(runner)
        bf16 = uses_bf16(self.precision, next(model.parameters()).device)
        if bf16 and not self._applied:
            run_in_bf16(model)
        self._applied = True
        runner.logger.info(f"Precision: {'bf16' if bf16 else 'fp32'}")
