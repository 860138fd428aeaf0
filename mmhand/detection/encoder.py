"""DINO's encoder on the fused operator."""

from mmdet.models.layers import DeformableDetrTransformerEncoder

from mmhand.detection.attention import FusedDeformableAttention
from mmhand.registry import MODELS


@MODELS.register_module()
class DeformableEncoder(DeformableDetrTransformerEncoder):
    def _init_layers(self) -> None:
        super()._init_layers()
        for layer in self.layers:
            layer.self_attn = FusedDeformableAttention(**layer.self_attn_cfg)
