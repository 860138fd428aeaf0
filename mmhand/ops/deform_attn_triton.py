"""The CUDA kernel of deformable attention. Shapes are those of `deformable_attention`."""

# Triton reads a kernel's annotations as its own types, so pointers carry none.
# ruff: noqa: ANN001, ANN201
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

_ELEMENTS_PER_BLOCK = 1024


@triton.jit
def deform_attn_kernel(
    value_ptr,
    shapes_ptr,
    starts_ptr,
    locations_ptr,
    weights_ptr,
    out_ptr,  # the output going forward; its gradient going backward
    grad_value_ptr,
    grad_locations_ptr,
    grad_weights_ptr,
    tokens,
    queries,
    HEADS: tl.constexpr,
    DIM: tl.constexpr,
    LEVELS: tl.constexpr,
    POINTS: tl.constexpr,
    BLOCK_Q: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BACKWARD: tl.constexpr,
):
    """One program serves a block of queries of one head, in either direction."""
    batch = (tl.program_id(1) // HEADS).to(tl.int64)
    head = tl.program_id(1) % HEADS
    query = tl.program_id(0) * BLOCK_Q + tl.arange(0, BLOCK_Q)
    channel = tl.arange(0, BLOCK_D)
    is_query = query < queries
    is_element = is_query[:, None] & (channel < DIM)[None, :]
    row = (batch * queries + query) * HEADS + head
    out_at = out_ptr + row[:, None] * DIM + channel[None, :]
    exact = weights_ptr.dtype.element_ty

    total = tl.zeros((BLOCK_Q, BLOCK_D), exact)
    if BACKWARD:
        grad = tl.load(out_at, is_element, 0.0).to(exact)

    for level in range(LEVELS):
        height = tl.load(shapes_ptr + 2 * level).to(tl.int32)
        width = tl.load(shapes_ptr + 2 * level + 1).to(tl.int32)
        start = tl.load(starts_ptr + level).to(tl.int32)
        for point in range(POINTS):
            sample = (row * LEVELS + level) * POINTS + point
            weight = tl.load(weights_ptr + sample, is_query, 0.0)
            x = tl.load(locations_ptr + 2 * sample, is_query, 0.0) * width - 0.5
            y = tl.load(locations_ptr + 2 * sample + 1, is_query, 0.0) * height - 0.5
            left, top = tl.floor(x), tl.floor(y)
            grad_weight = tl.zeros((BLOCK_Q,), exact)
            grad_x = tl.zeros((BLOCK_Q,), exact)
            grad_y = tl.zeros((BLOCK_Q,), exact)
            for corner in tl.static_range(4):
                column, line = left + corner % 2, top + corner // 2
                sign_x, sign_y = 2 * (corner % 2) - 1, 2 * (corner // 2) - 1
                share_x, share_y = 1 + sign_x * (x - column), 1 + sign_y * (y - line)
                token = start + line.to(tl.int32) * width + column.to(tl.int32)
                on_map = (column >= 0) & (column < width) & (line >= 0) & (line < height)
                mask = is_element & (on_map & (token < tokens))[:, None]
                at = ((batch * tokens + token) * HEADS + head)[:, None] * DIM + channel[None, :]
                pixel = tl.load(value_ptr + at, mask, 0.0).to(exact)
                share = (weight * share_x * share_y)[:, None]
                if BACKWARD:
                    tl.atomic_add(grad_value_ptr + at, share * grad, mask, sem="relaxed")
                    agreement = tl.sum(pixel * grad, 1)
                    grad_weight += share_x * share_y * agreement
                    grad_x += sign_x * share_y * agreement
                    grad_y += sign_y * share_x * agreement
                else:
                    total += share * pixel
            if BACKWARD:
                tl.store(grad_weights_ptr + sample, grad_weight, is_query)
                tl.store(grad_locations_ptr + 2 * sample, weight * width * grad_x, is_query)
                tl.store(grad_locations_ptr + 2 * sample + 1, weight * height * grad_y, is_query)

    if not BACKWARD:
        tl.store(out_at, total.to(out_ptr.dtype.element_ty), is_element)


def block_sizes(dim: int) -> dict[str, int]:
    block_d = triton.next_power_of_2(dim)
    return {"BLOCK_Q": min(64, max(1, _ELEMENTS_PER_BLOCK // block_d)), "BLOCK_D": block_d}


def _launch(inputs: tuple[Tensor, ...], out: Tensor, grads: tuple[Tensor, ...] | None) -> None:
    value, weights = inputs[0], inputs[-1]
    batch, queries, heads, levels, points = weights.shape
    if not weights.numel():
        return
    blocks = block_sizes(value.shape[3])
    grid = (triton.cdiv(queries, blocks["BLOCK_Q"]), batch * heads)
    with torch.cuda.device_of(value):
        deform_attn_kernel[grid](
            *inputs,
            out,
            *(grads or (weights,) * 3),  # unused going forward
            value.shape[1],
            queries,
            HEADS=heads,
            DIM=value.shape[3],
            LEVELS=levels,
            POINTS=points,
            BACKWARD=grads is not None,
            **blocks,
        )


def forward(*inputs: Tensor) -> Tensor:
    value, weights = inputs[0], inputs[-1]
    out = value.new_empty(*weights.shape[:3], value.shape[3])
    _launch(inputs, out, None)
    return out


def backward(*inputs_and_grad: Tensor) -> tuple[Tensor, ...]:
    value, _, _, locations, weights, grad = inputs_and_grad
    # Many points add to each pixel, which half precision would round away.
    grad_value = torch.zeros_like(value, dtype=weights.dtype)
    grads = grad_value, torch.empty_like(locations), torch.empty_like(weights)
    _launch(inputs_and_grad[:5], grad, grads)
    return grads
