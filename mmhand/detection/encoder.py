"""DINO's encoder on the fused operator."""

import functools
from typing import Any

from mmdet.models.layers import DeformableDetrTransformerEncoder
from torch import Tensor, nn

from mmhand.acceleration.graphs import recomputed
from mmhand.detection.attention import FusedDeformableAttention
from mmhand.detection.tokens import TokenGrid
from mmhand.registry import MODELS


@MODELS.register_module()
class DeformableEncoder(DeformableDetrTransformerEncoder):
    """Takes the stock arguments.

    Args:
        recompute: keep only each layer's input, and run the layer again for its gradients.
    """

    def __init__(self, *, recompute: bool = False, **stock_options: Any) -> None:
        super().__init__(**stock_options)
        self.recompute = recompute
        if recompute and any(isinstance(m, nn.Dropout) and m.p for m in self.modules()):
            raise ValueError("the encoder cannot have both `recompute` and dropout")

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
            run = functools.partial(layer, reference_points=points, **inputs)
            query = recomputed(run, query) if self.recompute and query.requires_grad else run(query)
        return query
