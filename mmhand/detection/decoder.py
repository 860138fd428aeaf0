"""DINO's decoder, and MG-HAD's multi-dimensional action queries (its Section 4.2)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.layers import DinoTransformerDecoder, inverse_sigmoid
from torch import Tensor, nn

from mmhand.detection.attention import FusedDeformableAttention, FusedSelfAttention
from mmhand.detection.tokens import sine_encoding
from mmhand.engine.precision import as_autocast_would
from mmhand.registry import MODELS


@MODELS.register_module()
class DinoDecoder(DinoTransformerDecoder):
    """DINO's decoder on fused attention, at any width.

    Tensors of queries are (batch, D + N, ...): D denoising queries, then N matching ones.
    A subclass may run several sets of matching queries over the same N anchors.
    """

    num_sets = 1

    def __init__(self, *, num_queries: int, **stock_options: Any) -> None:
        self.num_queries = num_queries
        super().__init__(**stock_options)

    def _init_layers(self) -> None:
        super()._init_layers()
        for layer in self.layers:
            layer.self_attn = FusedSelfAttention(**layer.self_attn_cfg)
            layer.cross_attn = FusedDeformableAttention(**layer.cross_attn_cfg)

    def reorganise(self, query: Tensor) -> Tensor:
        """(batch, D + N, dim) to (batch, D + sets * N, dim)."""
        return query

    def integrate(self, query: Tensor) -> Tensor:
        """(batch, D + sets * N, dim) to (batch, D + N, dim)."""
        return query

    def _for_each_set(self, per_anchor: Tensor) -> Tensor:
        matching = per_anchor[:, -self.num_queries :]
        return torch.cat([per_anchor, *[matching] * (self.num_sets - 1)], 1)

    def forward(
        self,
        query: Tensor,
        value: Tensor,
        self_attn_mask: Tensor | None,
        reference_points: Tensor,
        valid_ratios: Tensor,
        reg_branches: nn.ModuleList,
        **attention_inputs: Any,
    ) -> tuple[Tensor, Tensor]:
        """Each layer's states (layers, batch, D + N, dim) and boxes (layers + 1, batch, D + N, 4)."""
        may_look = None
        if self_attn_mask is not None:
            may_look = self._for_each_set(~self_attn_mask[: -self.num_queries])
        query, value = self.reorganise(query), as_autocast_would(value)
        valid = valid_ratios.repeat(1, 1, 2)[:, None]
        states, boxes = [], [reference_points]
        for layer, regress in zip(self.layers, reg_branches):
            anchors = boxes[-1].detach()
            per_level = anchors[:, :, None] * valid
            centre, sides = (per_level[:, :, 0] * math.tau).chunk(2, -1)
            angles = torch.cat([centre.flip(-1), sides], -1)  # DINO's order: y, x, w, h
            encoding = sine_encoding(angles, self.embed_dims // 2, temperature=10000)
            query = layer(
                query,
                query_pos=self._for_each_set(self.ref_point_head(encoding)),
                value=value,
                self_attn_mask=may_look,
                reference_points=self._for_each_set(per_level),
                **attention_inputs,
            )
            integrated = self.integrate(query)
            states.append(self.norm(integrated))
            boxes.append((regress(integrated) + inverse_sigmoid(anchors, eps=1e-3)).sigmoid())
        return torch.stack(states), torch.stack(boxes)


@MODELS.register_module()
class MultiDimQueryDecoder(DinoDecoder):
    """Runs a subject, an action and an object set of queries over shared anchors.

    Args:
        dimension_weights: the paper's w_s, w_a and w_o.
    """

    def __init__(
        self, *, dimension_weights: Sequence[float] = (0.2, 0.6, 0.2), **options: Any
    ) -> None:
        super().__init__(**options)
        self.dimension_weights = tuple(dimension_weights)
        self.num_sets = len(self.dimension_weights)
        # Apart, so that DINO's Xavier rule starts each at the scale of the content queries.
        self.dimension_tables: Any = nn.ModuleList(
            nn.Embedding(self.num_queries, self.embed_dims) for _ in self.dimension_weights
        )

    def reorganise(self, query: Tensor) -> Tensor:
        """Content Query Reorganization, Eq. 1."""
        denoising, content = query[:, : -self.num_queries], query[:, -self.num_queries :]
        weighted = zip(self.dimension_weights, self.dimension_tables)
        return torch.cat([denoising, *(content + w * table.weight for w, table in weighted)], 1)

    def integrate(self, query: Tensor) -> Tensor:
        """Split & Integration, Eq. 2, as a mean: a sum would triple COCO weights' box steps."""
        first = query.shape[1] - self.num_sets * self.num_queries
        sets = query[:, first:].unflatten(1, (self.num_sets, self.num_queries))
        return torch.cat([query[:, :first], sets.mean(1)], 1)
