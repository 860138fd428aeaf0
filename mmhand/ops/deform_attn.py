"""Multi-scale deformable attention as the torch operator ``mmhand::deform_attn``."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_INPUTS = "Tensor value, Tensor shapes, Tensor starts, Tensor locations, Tensor weights"
_library = torch.library.Library("mmhand", "DEF")
_library.define(f"deform_attn({_INPUTS}) -> Tensor")
_library.define(f"deform_attn_backward({_INPUTS}, Tensor grad) -> (Tensor, Tensor, Tensor)")


def deformable_attention(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    """Weighted sums of bilinear samples from several feature maps; zero outside each map.

    Args:
        value: (batch, tokens, heads, head_dim), the maps flattened and joined; any float type.
        shapes: (levels, 2), the height and width of each map.
        starts: (levels,), the first token of each map.
        locations: (batch, queries, heads, levels, points, 2), x and y from 0 to 1 across a map.
        weights: (batch, queries, heads, levels, points).

    Returns:
        (batch, queries, heads * head_dim) in the type of `value`. Positions and sums are fp32
        (fp64 for fp64 values): one step of bf16 would be about 5 px.
    """
    batch, _, heads, _ = value.shape
    expected = (batch, weights.shape[1], heads, len(shapes), weights.shape[-1])
    if weights.shape != expected or locations.shape != (*expected, 2):
        raise ValueError(
            f"weights {tuple(weights.shape)} and locations {tuple(locations.shape)} do not fit "
            f"value {tuple(value.shape)} with {len(shapes)} levels"
        )
    return torch.ops.mmhand.deform_attn(value, shapes, starts, locations, weights)


def deformable_attention_backward(*inputs_and_grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients of value, locations and weights, given the five inputs and the output's."""
    return torch.ops.mmhand.deform_attn_backward(*inputs_and_grad)


def kernel_name(device_type: str) -> str:
    """Which kernel serves a device. Without Triton, as on Windows, CUDA borrows the CPU's."""
    return "triton" if device_type == "cuda" and find_spec("triton") else "numba"


def _run(direction: str, value: Tensor, *others: Tensor) -> Any:
    kernels = import_module(f"mmhand.ops.deform_attn_{kernel_name(value.device.type)}")
    exact = torch.promote_types(value.dtype, torch.float32)
    shapes, starts, locations, weights, *grad = others
    inputs = value, shapes.long(), starts.long(), locations.to(exact), weights.to(exact), *grad
    return getattr(kernels, direction)(*(tensor.detach().contiguous() for tensor in inputs))


def _forward(value: Tensor, *others: Tensor) -> Tensor:
    return _run("forward", value, *others).to(value).flatten(2)


def _backward(*inputs: Tensor) -> tuple[Tensor, ...]:
    value, _, _, locations, weights, _ = inputs
    grads = _run("backward", *inputs)
    return tuple(grad.to(like) for grad, like in zip(grads, (value, locations, weights)))


def _forward_shape(value: Tensor, *others: Tensor) -> Tensor:
    return value.new_empty(*others[-1].shape[:2], value.shape[2] * value.shape[3])


def _backward_shapes(*inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(inputs[index].new_empty(inputs[index].shape) for index in (0, 3, 4))


class _Differentiable(torch.autograd.Function):
    """``torch.library.custom_op`` would replace this, but needs torch 2.4."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        with torch._C._AutoDispatchBelowAutograd():
            return torch.ops.mmhand.deform_attn(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        value, locations, weights = deformable_attention_backward(*ctx.saved_tensors, grad)
        return value, None, None, locations, weights


_library.impl("deform_attn", _forward, "CompositeExplicitAutograd")
_library.impl("deform_attn", _forward_shape, "Meta")
_library.impl("deform_attn", _Differentiable.apply, "Autograd")
_library.impl("deform_attn_backward", _backward, "CompositeExplicitAutograd")
_library.impl("deform_attn_backward", _backward_shapes, "Meta")
