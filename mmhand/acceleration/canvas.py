"""Runs a neck, and a ResNet or Swin before it, on a larger canvas, with the results of the images' own size.

Training draws a new size at nearly every step, and cuDNN plans each convolution anew for each.
A few canvas sizes are planned, and recorded as CUDA graphs, once.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.models.backbones import ResNet, SwinTransformer
from mmdet.models.necks import ChannelMapper
from torch import Tensor, nn

from mmhand.acceleration.transfers import upload

_STEP_PX = 128


def _masks_itself(layer: nn.Module) -> bool:
    """Such a layer takes its map's shape, and then which of the cells are inside the images."""
    return getattr(layer, "takes_canvas_mask", False)


def suits_canvas(backbone: Any, neck: Any) -> bool:
    """Whether the neck can run on a canvas: its strides must divide every canvas size."""
    if type(backbone) not in (ResNet, SwinTransformer) or type(neck) is not ChannelMapper:
        return False
    return _STEP_PX % (_strides(backbone)[-1] * 2 ** len(neck.extra_convs or ())) == 0


def backbone_suits_canvas(backbone: Any) -> bool:
    """Whether the size reaches nothing in it but what `zeros_past_edges` deals with."""
    recomputing = (layer for layer in backbone.modules() if getattr(layer, "with_cp", False))
    if not all(getattr(layer, "recomputes_in_graphs", False) for layer in recomputing):
        return False
    if type(backbone) is SwinTransformer:
        is_fused = all(map(_masks_itself, backbone.stages))
        return is_fused and not backbone.use_abs_pos_embed
    return not any(m.training for m in backbone.modules() if isinstance(m, nn.BatchNorm2d))


def _strides(backbone: Any) -> list[int]:
    if type(backbone) is ResNet:
        steps = [4 * backbone.strides[0], *backbone.strides[1:]]
    else:
        merges = [stage.downsample.sampler for stage in backbone.stages[:-1]]
        steps = [layer.stride[0] for layer in (backbone.patch_embed.projection, *merges)]
    return [math.prod(steps[: stage + 1]) for stage in sorted(backbone.out_indices)]


def canvas_size(images: Tensor) -> list[int]:
    return [side + -side % _STEP_PX for side in images.shape[2:]]


def on_canvas(maps: Sequence[Tensor], images: Tensor, backbone: Any = None) -> list[Tensor]:
    """The images' height and width, then `maps` with zeros below and to the right.

    `maps` is the images alone, or the features that `backbone` gave.
    """
    height, width = canvas_size(images)
    padded = [
        nn.functional.pad(x, (0, width // s - x.shape[3], 0, height // s - x.shape[2]))
        for x, s in zip(maps, _strides(backbone) if backbone else [1])
    ]
    return [upload(images.shape[2:], images.device), *padded]


def cropped(levels: Sequence[Tensor], images: Tensor) -> list[Tensor]:
    """Feature maps of the canvas, cut to the size that `images` would give."""
    height, width = images.shape[2:]
    strides = [canvas_size(images)[0] // level.shape[2] for level in levels]
    return [x[:, :, : -(-height // s), : -(-width // s)] for x, s in zip(levels, strides)]


@contextmanager
def zeros_past_edges(parts: Sequence[Any], canvas: Sequence[int], size: Tensor) -> Iterator[None]:
    """Within this, layers that look past a cell see zeros beyond `size`, as at a real border."""

    @functools.cache
    def inside(rows: int) -> Tensor:
        stride = canvas[0] // rows
        y, x = (torch.arange(0, side, stride, device=size.device) for side in canvas)
        return (y[:, None] < size[0]) & (x < size[1])

    def blinded(layer: nn.Module, maps: Tensor, *shape: tuple[int, int]) -> Any:
        if _masks_itself(layer):
            return type(layer).forward(layer, maps, shape[0], inside(shape[0][0]))
        mask = inside(maps.shape[2])
        if not isinstance(layer, nn.GroupNorm):
            # Max pooling follows a ReLU, so zeros never win.
            return type(layer).forward(layer, maps * mask)
        exact = maps.to(torch.promote_types(maps.dtype, torch.float32))
        groups = exact.unflatten(1, (layer.num_groups, -1))
        count = mask.sum() * groups.shape[2]
        centred = (groups - (groups * mask).sum((2, 3, 4), keepdim=True) / count) * mask
        variance = centred.square().sum((2, 3, 4), keepdim=True) / count
        weight, bias = (p.view(*groups.shape[1:3], 1, 1) for p in (layer.weight, layer.bias))
        return torch.addcmul(bias, centred, weight * (variance + layer.eps).rsqrt()).flatten(1, 2)

    layers: list[Any] = [
        layer
        for part in parts
        for layer in part.modules()
        if isinstance(layer, nn.GroupNorm)
        or _masks_itself(layer)
        or getattr(layer, "padding", 0) not in (0, (0, 0))
    ]
    for layer in layers:
        layer.forward = functools.partial(blinded, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
