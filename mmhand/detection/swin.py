"""mmdet's Swin on fused attention, with the stock parameters and names."""

import contextlib
import functools
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.backbones.swin import (
    ShiftWindowMSA,
    SwinBlock,
    SwinBlockSequence,
    SwinTransformer,
    WindowMSA,
)
from torch import Tensor, nn

from mmhand.acceleration.graphs import recomputed
from mmhand.engine.precision import as_autocast_would


def _window_layout(
    shape: tuple[int, int], inside: Tensor | None, size: int, shift: int, device: torch.device
) -> tuple[int, Tensor, Tensor | None]:
    """Where padding, rolling and cutting into windows would put things.

    Returns how many windows there are, each token's place in them (tokens,), and what keeps apart
    the tokens that rolling brought together (windows, 1, size², size²).
    """
    down, across = (-(-side // size) for side in shape)
    filled = shape if inside is None else (inside[:, 0].sum(), inside[0].sum())
    # Only the windows that the image reaches are rolled. The rest of a canvas stays where it is.
    spans = [side + -side % size for side in filled]
    y, x = (torch.arange(side, device=device) for side in shape)
    y, x = (torch.where(at < span, (at - shift) % span, at) for at, span in zip((y, x), spans))
    places = (y // size * across * size + y % size)[:, None] * size + x // size * size**2 + x % size
    if not shift:
        return down * across, places.flatten(), None
    y, x = (
        (torch.arange(count * size, device=device) >= span - shift).view(count, size)
        for count, span in zip((down, across), spans)
    )
    wrapped = (2 * y[:, None, :, None] + x[:, None]).view(-1, 1, 1, size**2)
    return down * across, places.flatten(), wrapped != wrapped.transpose(2, 3)


def _without_cudnn(tensor: Tensor) -> contextlib.AbstractContextManager[Any]:
    """cuDNN's attention takes a tenth of a second to plan for each new number of windows."""
    if not tensor.is_cuda or not hasattr(nn, "attention"):  # older torches never choose it
        return contextlib.nullcontext()
    kinds = nn.attention.SDPBackend
    return nn.attention.sdpa_kernel([kinds.EFFICIENT_ATTENTION, kinds.MATH])


class _MapShape(tuple[int, int]):
    """A stage's height and width, which carries its two window layouts from block to block."""

    def __new__(cls, shape: tuple[int, int], inside: Tensor | None) -> "_MapShape":
        return super().__new__(cls, shape)

    def __init__(self, shape: tuple[int, int], inside: Tensor | None) -> None:
        self.inside = inside
        self.layout = functools.cache(functools.partial(_window_layout, shape, inside))


class FusedSwinStage(SwinBlockSequence):
    takes_canvas_mask = True

    def forward(self, x: Tensor, hw_shape: tuple[int, int], inside: Tensor | None = None) -> Any:
        """On a canvas, `inside` (height, width) marks the tokens that belong to the images."""
        return super().forward(x, _MapShape(hw_shape, inside))


class FusedSwinBlock(SwinBlock):
    """On a canvas, `with_cp` recomputes all but the dropped paths, which a graph cannot draw again."""

    @property
    def recomputes_in_graphs(self) -> bool:
        return not any(isinstance(layer, nn.Dropout) and layer.p for layer in self.modules())

    def forward(self, x: Tensor, hw_shape: _MapShape) -> Tensor:
        if not self.with_cp or hw_shape.inside is None:
            return super().forward(x, hw_shape)
        x = x + self.attn.drop(recomputed(lambda x: self.attn.attend(self.norm1(x), hw_shape), x))
        return x + self.ffn.dropout_layer(recomputed(lambda x: self.ffn.layers(self.norm2(x)), x))


class FusedWindowAttention(ShiftWindowMSA):
    def forward(self, query: Tensor, hw_shape: _MapShape) -> Tensor:
        return self.drop(self.attend(query, hw_shape))

    def attend(self, query: Tensor, hw_shape: _MapShape) -> Tensor:
        """`query` is (batch, height * width, dim)."""
        own, (batch, _, dim), area = self.w_msa, query.shape, self.window_size**2
        count, places, apart = hw_shape.layout(self.window_size, self.shift_size, query.device)
        query = as_autocast_would(query)
        if hw_shape.inside is not None:
            query = query * hw_shape.inside.view(-1, 1)
        windows = query.new_zeros(batch, count * area, dim).index_copy_(1, places, query)
        qkv = own.qkv(windows).view(-1, area, 3, own.num_heads, dim // own.num_heads)
        q, k, v = (each.transpose(1, 2) for each in qkv.unbind(2))

        table = own.relative_position_bias_table.T
        bias = table.index_select(1, own.relative_position_index.flatten())
        bias = bias.to(q.dtype).view(1, -1, area, area)
        if apart is not None:
            bias = torch.add(bias, apart, alpha=-100)
            bias = bias.expand(batch, *bias.shape).flatten(0, 1)
        dropout = own.attn_drop.p if self.training else 0.0
        with _without_cudnn(q):
            attended = F.scaled_dot_product_attention(q, k, v, bias, dropout, scale=own.scale)
        attended = attended.transpose(1, 2).reshape(batch, -1, dim).index_select(1, places)
        return own.proj_drop(own.proj(attended))


def fuse_window_attention(swin: SwinTransformer) -> None:
    for stage in swin.stages:
        if type(stage) is SwinBlockSequence:
            for block in stage.blocks:
                if type(block.attn) is ShiftWindowMSA and type(block.attn.w_msa) is WindowMSA:
                    block.attn.__class__ = FusedWindowAttention
                    if type(block) is SwinBlock:
                        block.__class__ = FusedSwinBlock
            stage.__class__ = FusedSwinStage
