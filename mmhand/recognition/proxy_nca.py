"""The Proxy-NCA loss (the Ego-Bi paper's Eq. 17)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmhand.registry import MODELS


@MODELS.register_module()
class ProxyNCALoss(nn.Module):
    """Pulls each embedding to its class's learned proxy and away from all others.

    The true class is left out of the denominator, so on raw vectors the loss would have no
    lower bound. Embeddings and proxies are therefore L2-normalised.
    """

    def __init__(self, *, num_classes: int, embed_dims: int, loss_weight: float = 0.3) -> None:
        super().__init__()
        if num_classes < 2:
            raise ValueError(f"Proxy-NCA needs at least two classes, not {num_classes}")
        self.loss_weight = loss_weight
        self.proxies = nn.Parameter(torch.randn(num_classes, embed_dims) / embed_dims**0.5)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """`embeddings` is (N, embed_dims) and `labels` (N,)."""
        unit = F.normalize(embeddings.to(self.proxies.dtype))
        squared_distance = (unit[:, None] - F.normalize(self.proxies)).square().sum(-1)
        to_own = squared_distance.gather(1, labels[:, None])[:, 0]
        to_others = (-squared_distance).scatter(1, labels[:, None], -torch.inf).logsumexp(1)
        return self.loss_weight * (to_own + to_others).mean()
