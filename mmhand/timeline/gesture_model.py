"""The timeline's network, pooled over a trimmed clip."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmhand.motion.hand_tracks import AWAY, PLACE
from mmhand.registry import MODELS
from mmhand.timeline.two_hands import TwoHandModel, linear


def _about_its_middle(tracks: Tensor) -> Tensor:
    """A gesture is the same wherever it is made, and nearly so however large."""
    path = tracks[:, :, PLACE] - tracks[:, :, PLACE].mean(3, keepdim=True)
    path = path / (path.square().sum(2, keepdim=True).mean(3, keepdim=True) + 0.1) ** 0.35
    return torch.cat(
        [tracks[:, :, : PLACE.start], path, 2 * path[:, :, :2], tracks[:, :, AWAY.stop :]], 2
    )


@MODELS.register_module()
class GestureModel(TwoHandModel):
    """Classifies a clip from the mean embedding of each of its `phases`, and the greatest of all."""

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        num_classes: int,
        phases: int = 4,
        dropout: float = 0.2,
        label_smoothing: float = 0.1,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(backbone, data_preprocessor)
        self.phases, self.label_smoothing = phases, label_smoothing
        width = (phases + 1) * self.backbone.width
        self.cls_head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, num_classes))

    def logits(self, tracks: Tensor) -> Tensor:
        """(batch, classes)."""
        frames = (self.embed(_about_its_middle(tracks)) * self.weights(tracks)[..., None]).sum(1)
        means = [phase.mean(1) for phase in frames.tensor_split(self.phases, 1)]
        return linear(self.cls_head, torch.cat([*means, frames.max(1).values], 1))

    def loss(self, tracks: Tensor, data_samples: list[Any]) -> dict[str, Tensor]:
        labels = torch.cat([sample.gt_label for sample in data_samples]).to(tracks.device)
        return {
            "loss_cls": F.cross_entropy(
                self.logits(tracks), labels, label_smoothing=self.label_smoothing
            )
        }

    def predict(self, tracks: Tensor, data_samples: list[Any]) -> list[Any]:
        for sample, scores in zip(data_samples, self.logits(tracks).softmax(1)):
            sample.pred_score, sample.pred_label = scores, scores.argmax(0, keepdim=True)
        return data_samples
