"""timm's Hiera as a video backbone."""

from typing import Any

from torch import nn

from mmhand.registry import MODELS


@MODELS.register_module(name="Hiera")
def build_hiera(**settings: Any) -> nn.Module:
    """(N, 3, T, H, W) to (N, C). timm's class takes clips, though its factory refuses them."""
    from timm.models.hiera import Hiera

    return Hiera(num_classes=0, **settings)
