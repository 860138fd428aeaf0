"""What both models share: one network that reads each hand in turn."""

from typing import Any

import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from mmhand.motion.hand_tracks import IN_VIEW
from mmhand.registry import MODELS


class TwoHandModel(BaseModel):
    """Its inputs are tracks, (batch, 2 hands, channels, frames).

    Attributes:
        frames_shown: (2,) how often training had each hand in view.
    """

    takes = "tracks"
    frames_shown: Tensor

    def __init__(self, backbone: dict[str, Any], data_preprocessor: dict[str, Any] | None) -> None:
        preprocessor = data_preprocessor or {"type": "mmhand.TrackPreprocessor"}
        super().__init__(MODELS.build(preprocessor))
        self.backbone: Any = MODELS.build(backbone)
        self.register_buffer("frames_shown", torch.ones(2))
        self.skips_absent_hands = True  # an exported graph cannot

    def shown(self, tracks: Tensor) -> Tensor:
        """(batch, 2, frames): 1 where the network has anything to go on, as it always has in a picture."""
        in_view = (tracks[:, :, IN_VIEW] > 0.5).float()
        return torch.ones_like(in_view) if self.backbone.appearance_dims else in_view

    def each_hand(self, tracks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The backbone's arguments, with a stream for each hand of each sample."""
        is_left = tracks.new_tensor([1.0, 0.0]).repeat(tracks.shape[0])
        return tracks.flatten(0, 1), tracks.flip(1).flatten(0, 1), is_left

    def embed(self, tracks: Tensor) -> Tensor:
        """(batch, 2, frames, width) float32. A hand that is absent throughout may get zeros."""
        own, other, is_left = self.each_hand(tracks)
        if not self.skips_absent_hands:
            return self.backbone(own, other, is_left).float().unflatten(0, (-1, 2))
        shown = self.shown(tracks)
        if self.training:
            self.frames_shown += shown.sum((0, 2))
        kept = shown.flatten(0, 1).any(1)
        kept[-2:] |= kept.sum() < 1
        found = self.backbone(own[kept], other[kept], is_left[kept]).float()
        return (
            found.new_zeros(len(own), *found.shape[1:])
            .index_put((kept,), found)
            .unflatten(0, (-1, 2))
        )

    def weights(self, tracks: Tensor) -> Tensor:
        """(batch, 2, frames): each hand's part in an answer for both.

        A hand that training hardly saw counts only while the other is out of view.
        """
        weights = self.shown(tracks) * (self.frames_shown / self.frames_shown.sum() + 1e-3)[:, None]
        return weights / weights.sum(1, keepdim=True).clamp(min=1e-9)

    def forward(self, inputs: Any, data_samples: Any = None, mode: str = "tensor") -> Any:
        if mode == "tensor":
            return self.logits(inputs)
        return {"loss": self.loss, "predict": self.predict}[mode](inputs, data_samples)


def linear(head: nn.Module, embeddings: Tensor) -> Tensor:
    """In fp32: it is small, and bf16 would round the scores that users see."""
    with torch.autocast(embeddings.device.type, enabled=False):
        return head(embeddings)
