"""The CPU kernels of deformable attention. Shapes are those of `deformable_attention`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

# Every licence but "no NaN": a NaN position must reach the loss, not an address.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_QUERIES_PER_TASK = 256


@numba.njit(fastmath=_FAST_MATH)
def _neighbours(position: float, size: int) -> Any:
    """The two pixels either side of a position along one axis: indices, shares, and 1 if there.

    A pixel off the map has share 0 and its nearest neighbour's index, so that the inner loops
    need no branch.
    """
    one, zero = np.float32(1), np.float32(0)
    pixel = position * np.float32(size) - np.float32(0.5)
    low = np.floor(pixel)
    near = (low >= -one) & (low < np.float32(size))
    index = np.int64(low if near else zero)
    has_low = one if near & (index >= 0) else zero
    has_high = one if near & (index < size - 1) else zero
    fraction = pixel - low
    low_share, high_share = (one - fraction) * has_low, fraction * has_high
    return max(index, 0), min(index + 1, size - 1), low_share, high_share, has_low, has_high


def _stack_array(typing_context: Any, like: Any, length: Any) -> Any:
    """A pointer to `length` values of `like`'s type.

    LLVM knows that they overlap no array, and so keeps them in vector registers.
    """
    if not isinstance(length, numba.types.IntegerLiteral):
        return None

    def allocate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(like.dtype), length.literal_value)

    return numba.types.CPointer(like.dtype)(like, length), allocate


def _add_to_row(
    typing_context: Any, rows: Any, row: Any, scale: Any, vector: Any, length: Any
) -> Any:
    """``rows[row] += scale * vector`` as one vector operation, which LLVM does not find by itself."""
    if not isinstance(length, numba.types.IntegerLiteral):
        return None

    def add(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, index, factor, source, _ = arguments
        lanes = ir.VectorType(context.get_data_type(rows.dtype), length.literal_value)
        first = builder.mul(index, index.type(lanes.count))
        start = builder.gep(context.make_array(rows)(context, builder, array).data, [first])
        target, source = (builder.bitcast(each, lanes.as_pointer()) for each in (start, source))
        one = builder.insert_element(lanes(None), factor, ir.IntType(32)(0))
        factors = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes.count)(None))
        scaled = builder.fmul(factors, builder.load(source, align=4), flags=["contract"])
        total = builder.fadd(builder.load(target, align=4), scaled, flags=["contract"])
        builder.store(total, target, align=4)

    return numba.types.void(rows, numba.types.uint64, rows.dtype, vector, length), add


_on_the_stack: Any = intrinsic(_stack_array)
_add_scaled: Any = intrinsic(_add_to_row)


@numba.njit
def _tokens(start: int, width: int, x0: int, x1: int, y0: int, y1: int) -> Any:
    """Unsigned, which spares Numba's test for negative indices."""
    upper, lower = start + y0 * width, start + y1 * width
    return (
        np.uint64(upper + x0),
        np.uint64(upper + x1),
        np.uint64(lower + x0),
        np.uint64(lower + x1),
    )


@functools.cache
def _kernels(dim: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Compile for one head size: as a constant it turns each inner loop into a few vectors."""
    jit = numba.njit(parallel=True, fastmath=_FAST_MATH, cache=True, error_model="numpy")

    def gather(
        value: Any, shapes: Any, starts: Any, locations: Any, weights: Any, out: Any
    ) -> None:
        batch, queries, heads, levels, points = weights.shape
        blocks = math.ceil(queries / _QUERIES_PER_TASK)
        for task in numba.prange(batch * heads * blocks):
            b, h = task // blocks // heads, task // blocks % heads
            first = task % blocks * _QUERIES_PER_TASK
            maps = value[b, h]
            total = _on_the_stack(value, dim)
            for q in range(first, min(first + _QUERIES_PER_TASK, queries)):
                for d in range(dim):
                    total[d] = 0
                for level in range(levels):
                    height, width, start = shapes[level, 0], shapes[level, 1], starts[level]
                    for p in range(points):
                        x, y = locations[b, q, h, level, p, 0], locations[b, q, h, level, p, 1]
                        x0, x1, wx0, wx1, _, _ = _neighbours(x, width)
                        y0, y1, wy0, wy1, _, _ = _neighbours(y, height)
                        i0, i1, i2, i3 = _tokens(start, width, x0, x1, y0, y1)
                        upper = weights[b, q, h, level, p] * wy0
                        lower = weights[b, q, h, level, p] * wy1
                        w0, w1, w2, w3 = upper * wx0, upper * wx1, lower * wx0, lower * wx1
                        for d in range(dim):
                            total[d] += (
                                w0 * maps[i0, d]
                                + w1 * maps[i1, d]
                                + w2 * maps[i2, d]
                                + w3 * maps[i3, d]
                            )
                for d in range(dim):
                    out[b, q, h, d] = total[d]

    def scatter(
        value: Any,
        shapes: Any,
        starts: Any,
        locations: Any,
        weights: Any,
        grad: Any,
        grad_value: Any,
        grad_locations: Any,
        grad_weights: Any,
    ) -> None:
        batch, queries, heads, levels, points = weights.shape
        # One thread owns each head's gradient: no atomics, and the same sum on every run.
        for task in numba.prange(batch * heads):
            b, h = task // heads, task % heads
            maps, grad_maps = value[b, h], grad_value[b, h]
            g = _on_the_stack(value, dim)
            for q in range(queries):
                for d in range(dim):
                    g[d] = grad[b, q, h, d]
                for level in range(levels):
                    height, width, start = shapes[level, 0], shapes[level, 1], starts[level]
                    for p in range(points):
                        x, y = locations[b, q, h, level, p, 0], locations[b, q, h, level, p, 1]
                        x0, x1, wx0, wx1, has_x0, has_x1 = _neighbours(x, width)
                        y0, y1, wy0, wy1, has_y0, has_y1 = _neighbours(y, height)
                        i0, i1, i2, i3 = _tokens(start, width, x0, x1, y0, y1)
                        weight = weights[b, q, h, level, p]
                        v0 = v1 = v2 = v3 = np.float32(0)
                        for d in range(dim):
                            v0 += g[d] * maps[i0, d]
                            v1 += g[d] * maps[i1, d]
                            v2 += g[d] * maps[i2, d]
                            v3 += g[d] * maps[i3, d]
                        for token, share in (
                            (i0, wy0 * wx0),
                            (i1, wy0 * wx1),
                            (i2, wy1 * wx0),
                            (i3, wy1 * wx1),
                        ):
                            _add_scaled(grad_maps, token, weight * share, g, dim)
                        upper, lower = wx0 * v0 + wx1 * v1, wx0 * v2 + wx1 * v3
                        left, right = wy0 * v0 + wy1 * v2, wy0 * v1 + wy1 * v3
                        grad_weights[b, q, h, level, p] = wy0 * upper + wy1 * lower
                        along_x = (has_x1 * right - has_x0 * left) * np.float32(width)
                        along_y = (has_y1 * lower - has_y0 * upper) * np.float32(height)
                        grad_locations[b, q, h, level, p, 0] = weight * along_x
                        grad_locations[b, q, h, level, p, 1] = weight * along_y

    return jit(gather), jit(scatter)


def _launch(kernel: Callable[..., None], *tensors: Tensor) -> None:
    # Numba and torch share one OpenMP pool, and Numba resizes it.
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    kernel(*(tensor.cpu().numpy() for tensor in tensors))
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def _by_head(value: Tensor, shapes: Tensor, starts: Tensor, dtype: torch.dtype) -> Tensor:
    """(batch, heads, tokens, dim): one head's maps then stay in the cache while it works."""
    if shapes.min() < 1 or starts.min() < 0 or (starts + shapes.prod(1)).max() > value.shape[1]:
        raise ValueError(f"maps of shapes {shapes.tolist()} do not fit {value.shape[1]} tokens")
    return (
        value.transpose(1, 2).to("cpu", dtype, memory_format=torch.contiguous_format).contiguous()
    )


def forward(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    maps = _by_head(value, shapes, starts, weights.dtype)
    out = maps.new_empty(*weights.shape[:3], value.shape[3])
    _launch(_kernels(value.shape[3])[0], maps, shapes, starts, locations, weights, out)
    return out


def backward(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    maps = _by_head(value, shapes, starts, weights.dtype)
    grad = grad.to(maps.dtype).view(*weights.shape[:3], value.shape[3])
    grads = torch.zeros_like(maps), maps.new_empty(locations.shape), maps.new_empty(weights.shape)
    _launch(_kernels(value.shape[3])[1], maps, shapes, starts, locations, weights, grad, *grads)
    return grads[0].transpose(1, 2).contiguous(), grads[1], grads[2]
