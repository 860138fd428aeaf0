"""DINO's encoder on the fused operator."""

from collections.abc import Sequence
from typing import Any

from mmdet.models.layers import DeformableDetrTransformerEncoder
from torch import Tensor

from mmhand.detection.attention import FusedDeformableAttention
from mmhand.registry import MODELS


@MODELS.register_module()
class DeformableEncoder(DeformableDetrTransformerEncoder):
    def _init_layers(self) -> None:
        super()._init_layers()
        for layer in self.layers:
            layer.self_attn = FusedDeformableAttention(**layer.self_attn_cfg)

    def forward(
        self,
        query: Tensor,
        *,
        level_sizes: Sequence[tuple[int, int]],
        valid_ratios: Tensor,
        **inputs: Any,
    ) -> Tensor:
        """`level_sizes` repeats ``spatial_shapes`` as numbers, which the host reads without waiting."""
        points = self.get_encoder_reference_points(level_sizes, valid_ratios, query.device)
        for layer in self.layers:
            query = layer(query=query, reference_points=points, **inputs)
        return query
