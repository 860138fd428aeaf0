"""DINO's encoder on the fused operator."""

from typing import Any

from mmdet.models.layers import DeformableDetrTransformerEncoder
from torch import Tensor

from mmhand.detection.attention import FusedDeformableAttention
from mmhand.detection.tokens import TokenGrid
from mmhand.registry import MODELS


@MODELS.register_module()
class DeformableEncoder(DeformableDetrTransformerEncoder):
    def _init_layers(self) -> None:
        super()._init_layers()
        for layer in self.layers:
            layer.self_attn = FusedDeformableAttention(**layer.self_attn_cfg)

    def forward(self, query: Tensor, *, grid: TokenGrid, **inputs: Any) -> Tensor:
        own_points = self.get_encoder_reference_points
        if own_points is DeformableDetrTransformerEncoder.get_encoder_reference_points:
            points = grid.centres[:, :, None] * grid.valid_ratios[:, None]
        else:
            points = own_points(grid.shapes, grid.valid_ratios, query.device)
        for layer in self.layers:
            query = layer(query=query, reference_points=points, **inputs)
        return query
