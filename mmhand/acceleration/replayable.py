"""Decides whether a part of a model can be a CUDA graph, whose replay runs none of its code."""

import functools
import types
from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mmhand.acceleration.notices import say_off

_SETTINGS = frozenset((bool, int, float, str, tuple))
_PATCHES = frozenset((types.FunctionType, types.MethodType, functools.partial))
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class Replayable(NamedTuple):
    """All that a graph of it would freeze."""

    owner: nn.Module
    parameters: list[Tensor]
    addresses: list[int]  # of its parameters and buffers
    settings: Hashable  # such as dropout rates, loss weights and training or not


def can_replay(tensor: Tensor) -> bool:
    """Whether graphs can serve here. Off the default stream, calls could race for their buffers."""
    if not tensor.is_cuda:
        return False
    if torch.__version__ < "2.11":  # the oldest on which they were tested
        say_off("Every CUDA graph", "torch is older than 2.11")
        return False
    is_plain_call = (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and not torch.is_anomaly_enabled()
        and tensor.device.index == torch.cuda.current_device()
        and torch.cuda.current_stream() == torch.cuda.default_stream()
    )
    if not is_plain_call:
        say_off("A CUDA graph", "the call is traced, debugged, or on another stream or device")
    return is_plain_call


def _eager(owner: nn.Module, reason: str) -> Replayable | None:
    say_off(f"A CUDA graph of {type(owner).__name__}", reason)
    return None


def find_replayable(
    owner: nn.Module, parts: Iterable[Any], known: Collection[type], helpers: Iterable[Any] = ()
) -> Replayable | None:
    """`owner`'s own methods with its `parts`; None if any is not `known`, or is hooked or patched.

    `helpers` are other objects whose settings count.
    """
    modules = [part for part in parts if part is not None]
    for module in modules:  # grows as it goes, which is several times faster than `modules()`
        if any(map(vars(module).get, _HOOKS)):
            return _eager(owner, f"a {type(module).__name__} in it has a hook")
        modules += [child for child in module._modules.values() if child is not None]
    modules.append(owner)
    values = [value for each in (*modules, *helpers) for value in vars(each).values()]
    if unknown := set(map(type, modules)) - set(known):
        return _eager(owner, f"{min(kind.__name__ for kind in unknown)} is not a known layer")
    if not _PATCHES.isdisjoint(map(type, values)):
        return _eager(owner, "a method in it has been patched")
    parameters = {id(p): p for m in modules for p in m._parameters.values() if p is not None}
    buffers = [buffer for m in modules for buffer in m._buffers.values() if buffer is not None]
    addresses = [tensor.data_ptr() for tensor in (*parameters.values(), *buffers)]
    settings = tuple([value for value in values if type(value) in _SETTINGS])
    return Replayable(owner, list(parameters.values()), addresses, settings)
