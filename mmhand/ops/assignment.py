"""Hungarian matching of every image and layer, on the device that holds the costs."""

import itertools

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmhand.ops.deform_attn import kernel_name

# A row of costs must fit in one block's registers.
_MAX_QUERIES = 4096


def stays_on_device(device: torch.device, most_boxes: int, queries: int) -> bool:
    """Whether `assign` needs no trip to the host, when an image has up to `most_boxes`."""
    return kernel_name(device.type) == "triton" and most_boxes <= queries <= _MAX_QUERIES


def assign(costs: Tensor, bounds: Tensor, on_device: bool) -> Tensor:
    """(layers, boxes): each box's query in the cheapest matching, or -1 if none is left for it.

    Args:
        costs: (boxes, layers, queries).
        bounds: (images + 1,). Image i has the boxes from ``bounds[i]`` up to ``bounds[i + 1]``.
        on_device: from `stays_on_device`.
    """
    # A NaN here is in the loss too, where the training loop reports it with its samples.
    costs = costs.nan_to_num(0.0, 0.0, 0.0)
    if on_device:
        from mmhand.ops import assignment_triton

        return assignment_triton.assign(costs.contiguous(), bounds)
    table = costs.cpu().numpy()
    chosen = torch.full(table.shape[1::-1], -1)
    for first, stop in itertools.pairwise(bounds.tolist()):
        for layer, own in enumerate(chosen.numpy()):
            boxes, queries = linear_sum_assignment(table[first:stop, layer])
            own[first + boxes] = queries
    return chosen.to(costs.device)
