"""Copies to and from the device that do not wait for the work already queued there."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def upload(numbers: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    tensor = torch.as_tensor(numbers, dtype=dtype)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class DelayedResult:
    """Calls `function`, and gives the host the GPU tensor that it returned the time before."""

    def __init__(self, function: Callable[..., Tensor | None]) -> None:
        self._function = function
        self._value: Tensor | None = None
        self._arrived = torch.cuda.Event()

    def __call__(self, *args: Any, **options: Any) -> Tensor | None:
        self._arrived.synchronize()
        before, now = self._value, self._function(*args, **options)
        self._value = None if now is None else now.to("cpu", non_blocking=True)
        self._arrived.record()
        return before
