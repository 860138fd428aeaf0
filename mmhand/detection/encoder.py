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
        points = grid.centres[:, :, None] * grid.valid_ratios[:, None]
        levels = {"spatial_shapes": grid.shapes, "level_start_index": grid.starts}
        for layer in self.layers:
            query = layer(query=query, reference_points=points, **levels, **inputs)
        return query
