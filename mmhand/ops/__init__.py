"""Fused operators."""

from mmhand.ops.deform_attn import deformable_attention

__all__ = ["deformable_attention"]
