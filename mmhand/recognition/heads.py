"""The two branches that label each frame: objects (Eq. 2) and hand type (Eq. 1).

Each gives logits for its loss, and turns them into a feature for the action transformer.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmhand.errors import InputError
from mmhand.registry import MODELS

CLIP_VIT_B32 = "hf-hub:timm/vit_base_patch32_clip_224.openai"


@MODELS.register_module()
class ObjectHead(BaseModule):
    """Which objects and tools are in use; any number can be at once."""

    def __init__(self, *, names: Sequence[str], in_channels: int, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.classify = nn.Linear(in_channels, len(names))
        self.project = nn.Linear(len(names), in_channels)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(..., in_channels) to logits (..., objects) and a feature (..., in_channels)."""
        logits = self.classify(tokens).float()
        return logits, self.project(logits.sigmoid())

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Both are (frames, objects); a target is 0, 1, or -1 where it is not known."""
        known = targets >= 0
        each = F.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
        return self.loss_weight * (each * known).sum() / known.sum().clamp(min=1)


@MODELS.register_module()
class HandTypeHead(BaseModule):
    """The predicted type selects an embedding of its name, in training and testing alike.

    Args:
        text_encoder: the open_clip model whose frozen embeddings are computed at the first
            training step and then kept in the checkpoint. With None they are learned.
    """

    def __init__(
        self,
        *,
        names: Sequence[str],
        in_channels: int,
        text_encoder: str | None = CLIP_VIT_B32,
        text_dims: int = 512,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.names, self.text_encoder, self.loss_weight = list(names), text_encoder, loss_weight
        self.classify = nn.Linear(in_channels, len(names))
        self.project = nn.Linear(text_dims, in_channels)
        if text_encoder is None:
            self.embeddings = nn.Parameter(torch.randn(len(names), text_dims) / 2)
        else:
            self.register_buffer("embeddings", torch.zeros(len(names), text_dims))
        self._has_embeddings = text_encoder is None

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(..., in_channels) to logits (..., types) and a feature (..., in_channels)."""
        if self.training and not self._has_embeddings:
            if not self.embeddings.any():
                self.embeddings.copy_(embed_names(self.names, str(self.text_encoder)))
            self._has_embeddings = True
        logits = self.classify(tokens).float()
        return logits, self.project(F.embedding(logits.argmax(-1), self.embeddings))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """`logits` is (frames, types) and `targets` (frames,), -1 where it is not known."""
        total = F.cross_entropy(logits, targets, ignore_index=-1, reduction="sum")
        return self.loss_weight * total / (targets >= 0).sum().clamp(min=1)


@torch.no_grad()
def embed_names(names: Sequence[str], text_encoder: str) -> Tensor:
    """(len(names), dims) CLIP text embeddings, in fp32 on the CPU."""
    import open_clip

    # Building CLIP draws random numbers, which must not shift the run's.
    with torch.random.fork_rng(devices=[]), torch.autocast("cpu", enabled=False):
        try:
            model = open_clip.create_model(text_encoder, require_pretrained=True).eval()
            tokens = open_clip.get_tokenizer(text_encoder)(list(names))
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"cannot get the text encoder {text_encoder} ({str(error).splitlines()[0][:200]}). "
                "Copy that model to a folder and give --cfg-options "
                "model.hand_type_head.text_encoder=local-dir:FOLDER. "
                "--no-pretrained learns the embeddings instead."
            ) from None
        return model.encode_text(tokens)
