"""Runs a ResNet and its neck on a larger canvas, with the results of the images' own size.

Training draws a new size at nearly every step, and cuDNN plans each convolution anew for each.
A few canvas sizes are planned, and recorded as CUDA graphs, once.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.models.backbones import ResNet
from mmdet.models.necks import ChannelMapper
from torch import Tensor, nn

from mmhand.engine.transfers import upload

_STEP_PX = 128


def suits_canvas(backbone: Any, neck: Any) -> bool:
    """Whether the size reaches nothing but what `blind_outside` deals with."""
    if type(backbone) is not ResNet or type(neck) is not ChannelMapper:
        return False
    stride = (
        4 * math.prod(backbone.strides[: backbone.num_stages]) * 2 ** len(neck.extra_convs or ())
    )
    counts_batches = any(m.training for m in backbone.modules() if isinstance(m, nn.BatchNorm2d))
    return _STEP_PX % stride == 0 and not (backbone.with_cp or counts_batches)


def on_canvas(images: Tensor) -> list[Tensor]:
    """The images with zeros below and to the right, and their own height and width."""
    height, width = images.shape[2:]
    canvas = nn.functional.pad(images, (0, -width % _STEP_PX, 0, -height % _STEP_PX))
    return [canvas, upload((height, width), images.device)]


def cropped(levels: Sequence[Tensor], images: Tensor) -> list[Tensor]:
    """Feature maps of the canvas, cut to the size that `images` would give."""
    height, width = images.shape[2:]
    strides = [(height + -height % _STEP_PX) // level.shape[2] for level in levels]
    return [x[:, :, : -(-height // s), : -(-width // s)] for x, s in zip(levels, strides)]


@contextmanager
def blind_outside(parts: Sequence[Any], canvas: Tensor, size: Tensor) -> Iterator[None]:
    """Within this, layers that look past a cell see zeros beyond `size`, as at a real border."""

    @functools.cache
    def inside(rows: int) -> Tensor:
        stride = canvas.shape[2] // rows
        y, x = (torch.arange(0, side, stride, device=size.device) for side in canvas.shape[2:])
        return (y[:, None] < size[0]) & (x < size[1])

    def blinded(layer: nn.Module, maps: Tensor) -> Tensor:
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
        if isinstance(layer, nn.GroupNorm) or getattr(layer, "padding", 0) not in (0, (0, 0))
    ]
    for layer in layers:
        layer.forward = functools.partial(blinded, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
