"""DINO's two kinds of attention on fused kernels, with the stock parameters and names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn.bricks.transformer import MultiheadAttention
from mmcv.ops import MultiScaleDeformableAttention
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch
from torch import Tensor, nn

from mmhand.engine.precision import CPU_HAS_AMX, as_autocast_would
from mmhand.ops import deformable_attention

# Larger blocks leave the cache, and fragment the heap.
_LOGITS_AT_ONCE = 2**23


class FusedDeformableAttention(MultiScaleDeformableAttention):
    """Batch first. Sampling positions stay in fp32 whatever the precision of the values."""

    sample = staticmethod(deformable_attention)

    def forward(
        self,
        query: Tensor,
        *,
        reference_points: Tensor,
        spatial_shapes: Tensor,
        level_start_index: Tensor,
        value: Tensor | None = None,
        query_pos: Tensor | None = None,
        key_padding_mask: Tensor | None = None,
        **unused: Any,
    ) -> Tensor:
        """`reference_points` is (batch, queries, levels, 2 or 4): points, or cx, cy, w, h."""
        value = self.value_proj(query if value is None else value)
        if key_padding_mask is not None:
            value = torch.where(key_padding_mask[..., None], 0.0, value)
        placed = as_autocast_would(query if query_pos is None else query + query_pos)
        samples = (self.num_heads, self.num_levels, self.num_points)
        exact = reference_points.dtype

        logits = self.attention_weights(placed).unflatten(-1, (self.num_heads, -1))
        weights = logits.softmax(-1, dtype=exact).unflatten(-1, samples[1:])

        if reference_points.shape[-1] == 2:
            step = (1 / spatial_shapes.flip(-1).to(exact)).expand_as(reference_points[:1, :1])
        else:
            step = reference_points[..., 2:] * (0.5 / self.num_points)
        # Spelt out over the points, so that the inner loop is longer than one (x, y) pair.
        origin, step = (
            x.repeat(1, 1, 1, self.num_points).flatten(2)[:, :, None]
            for x in (reference_points[..., :2], step)
        )
        offsets = self.sampling_offsets(placed).unflatten(-1, (self.num_heads, -1))
        locations = torch.addcmul(origin, offsets.to(exact), step).unflatten(-1, (*samples[1:], 2))

        value = value.unflatten(-1, (self.num_heads, -1))
        sampled = self.sample(value, spatial_shapes, level_start_index, locations, weights)
        return query + self.dropout(self.output_proj(sampled))


@contextmanager
def plain_sampling(model: nn.Module, maps: Sequence[Sequence[int]]) -> Iterator[None]:
    """ONNX has no deformable attention, but has the `grid_sample` that mmcv builds it from."""

    def sample(value: Tensor, shapes: Tensor, starts: Tensor, *points: Tensor) -> Tensor:
        return multi_scale_deformable_attn_pytorch(value, maps, *points)

    layers: list[Any] = [m for m in model.modules() if isinstance(m, FusedDeformableAttention)]
    for layer in layers:
        layer.sample = sample
    try:
        yield
    finally:
        for layer in layers:
            del layer.sample


def attend(q: Tensor, k: Tensor, v: Tensor, may_look: Tensor | None, dropout: float) -> Tensor:
    """``scaled_dot_product_attention``, or plain products where they take half its time.

    On a CPU without AMX, torch's fused kernel gains next to nothing from bf16.
    """
    if q.is_cuda or q.dtype != torch.bfloat16 or CPU_HAS_AMX:
        return F.scaled_dot_product_attention(q, k, v, may_look, dropout)

    def plainly(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        logits = (q * q.shape[-1] ** -0.5) @ k.mT
        if may_look is not None:
            logits = logits.where(may_look, -torch.inf)
        return F.dropout(logits.softmax(-1), dropout) @ v

    heads = max(_LOGITS_AT_ONCE // (len(q) * q.shape[2] * k.shape[2]), 1)
    return torch.cat([*map(plainly, *(each.split(heads, 1) for each in (q, k, v)))], 1)


class FusedSelfAttention(MultiheadAttention):
    """The decoder's self-attention, batch first, with the denoising queries in front."""

    def forward(
        self, query: Tensor, *, query_pos: Tensor, attn_mask: Tensor | None = None, **unused: Any
    ) -> Tensor:
        """`attn_mask` is (denoising queries, all queries), True where one may look.

        The matching queries see each other and nothing else. Attending apart, they need no
        mask, which allows the fastest kernel, and ground truth has no way to reach them.
        """
        split = 2 * self.embed_dims
        weight, bias = self.attn.in_proj_weight, self.attn.in_proj_bias
        q, k = F.linear(query + query_pos, weight[:split], bias[:split]).chunk(2, -1)
        v = F.linear(query, weight[split:], bias[split:])
        q, k, v = (x.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for x in (q, k, v))

        dropout = self.attn.dropout if self.training else 0.0
        first = 0 if attn_mask is None else len(attn_mask)
        attended = attend(q[:, :, first:], k[:, :, first:], v[:, :, first:], None, dropout)
        if first:
            denoising = attend(q[:, :, :first], k, v, attn_mask, dropout)
            attended = torch.cat([denoising, attended], 2)
        out = self.attn.out_proj(attended.transpose(1, 2).flatten(2))
        return query + self.dropout_layer(self.proj_drop(out))
