"""The Bidirectional Motion Prior's embedding and gates (the paper's Eq. 15 and 16, Appendix C)."""

import itertools
import math
from collections.abc import Sequence

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmhand.registry import MODELS

PRIORS = ("rotation", "direction")


@MODELS.register_module()
class BMPNeck(BaseModule):
    """Embeds each motion buffer with one shared MLP, and gates it by what the clip looks like.

    Args:
        context_dims: the width of the feature that drives the gates.
        priors: which of "rotation" and "direction" to use.
        layer_dims: the MLP's widths, from the buffers' length to the embedding's.
    """

    def __init__(
        self,
        *,
        context_dims: int,
        priors: Sequence[str] = PRIORS,
        layer_dims: Sequence[int] = (512, 256, 128, 128),
    ) -> None:
        super().__init__()
        if not priors or not set(priors) <= set(PRIORS):
            raise ValueError(f"priors is one or both of {PRIORS}, not {priors!r}")
        self.priors = tuple(priors)
        self.out_dims = len(priors) * layer_dims[-1]
        layers = [(nn.Linear(a, b), nn.LeakyReLU()) for a, b in itertools.pairwise(layer_dims)]
        self.mlp = nn.Sequential(*list(itertools.chain(*layers))[:-1])
        self.gates = nn.ModuleList(nn.Linear(context_dims, layer_dims[-1]) for _ in priors)

    def embed(self, buffers: Tensor) -> Tensor:
        """(clips, 2, length) radians to (clips, priors, dims)."""
        chosen = torch.stack([buffers[:, PRIORS.index(prior)] for prior in self.priors], 1)
        # Linear for a small turn and logarithmic for many, which would swamp the MLP.
        return self.mlp(torch.asinh(chosen / (math.pi / 2)))

    def gate(self, context: Tensor) -> Tensor:
        """(clips, context_dims) to (clips, priors, dims), from 0 to 1."""
        return torch.stack([gate(context) for gate in self.gates], 1).sigmoid()

    def forward(self, context: Tensor, buffers: Tensor) -> Tensor:
        """The paper's z: (clips, out_dims)."""
        return (self.gate(context) * self.embed(buffers)).flatten(1)
