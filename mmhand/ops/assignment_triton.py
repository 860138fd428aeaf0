"""The CUDA kernel of Hungarian matching. Shapes are those of `assignment.assign`."""

# Triton reads a kernel's annotations as its own types, so pointers carry none.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _at(values, query, place):
    return tl.sum(tl.where(query == place, values, 0), 0)


@triton.jit(do_not_specialize=["boxes", "layers", "queries"])
def assign_kernel(costs_ptr, bounds_ptr, out_ptr, boxes, layers, queries, BLOCK: tl.constexpr):
    """One program matches one image and layer, adding each box by its shortest augmenting path."""
    image, layer = tl.program_id(0), tl.program_id(1)
    query = tl.arange(0, BLOCK)
    is_query = query < queries
    owner = tl.full((BLOCK,), -1, tl.int32)
    price = tl.zeros((BLOCK,), tl.float64)  # the queries' dual variables

    added, stop = tl.load(bounds_ptr + image).to(tl.int32), tl.load(bounds_ptr + image + 1)
    while added < stop:
        distance = tl.full((BLOCK,), float("inf"), tl.float64)
        came_from = tl.full((BLOCK,), -1, tl.int32)
        reached = query < 0
        box, last = added, tl.full((), -1, tl.int32)
        travelled = tl.full((), 0, tl.float64)
        while box >= 0:
            row = tl.load(costs_ptr + (box * layers + layer) * queries + query, is_query, 0.0)
            reduced = row.to(tl.float64) - price
            # A matched box's own query costs it nothing more.
            through = travelled + reduced - _at(reduced, query, last)
            is_open = is_query & ~reached
            nearer = is_open & (through < distance)
            distance = tl.where(nearer, through, distance)
            came_from = tl.where(nearer, last, came_from)
            travelled, last = tl.min(
                tl.where(is_open, distance, float("inf")), 0, return_indices=True
            )
            reached |= query == last
            box = _at(owner, query, last)
        price = tl.where(reached, price + distance - travelled, price)
        while last >= 0:
            before = _at(came_from, query, last)
            heir = tl.where(before < 0, added, _at(owner, query, before))
            owner = tl.where(query == last, heir, owner)
            last = before
        added += 1
    tl.store(out_ptr + layer * boxes + owner, query, owner >= 0)


def assign(costs: Tensor, bounds: Tensor) -> Tensor:
    boxes, layers, queries = costs.shape
    chosen = bounds.new_empty(layers, boxes)
    if boxes:
        with torch.cuda.device_of(costs):
            assign_kernel[len(bounds) - 1, layers](
                costs, bounds, chosen, *costs.shape, BLOCK=triton.next_power_of_2(queries)
            )
    return chosen
