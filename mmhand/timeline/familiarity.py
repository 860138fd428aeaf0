"""How unlike its training a movement is. A classifier's own score cannot say: it has to choose."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmhand.timeline.track_features import TrackFeatures

# Each of the two distances is 1 at these: a mean square of standard deviations, and one's square.
_POSTURE_LIMIT, _VIGOUR_LIMIT = 1.0, 3.5**2
# Added to the variances, so that what never varied in training does not decide alone.
_POSTURE_SLACK, _VIGOUR_SLACK = 0.05, 0.3**2


class Familiarity(nn.Module):
    """Keeps the moments of the actions that training showed, with all its random changes.

    One distance is of the hand's posture from all actions' (Mahalanobis). The other is of how
    much the hand, its joints and its fingers move, from the same in each class.
    """

    frames: Tensor
    posture_mean: Tensor
    posture_products: Tensor
    vigour_moments: Tensor

    def __init__(self, features: TrackFeatures, num_classes: int, frame_rate: float) -> None:
        super().__init__()
        self._posture, self._movements = features.posture, features.movements
        self._half_s = round(frame_rate / 4)
        dims = features.posture.stop - features.posture.start
        self.register_buffer("frames", torch.zeros(num_classes))
        self.register_buffer("posture_mean", torch.zeros(dims))
        self.register_buffer("posture_products", torch.zeros(dims, dims))
        self.register_buffer("vigour_moments", torch.zeros(num_classes, 2, len(self._movements)))

    def _described(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(streams, features, frames) to two of (streams, frames, dims), over half a second."""
        vigour = torch.stack([features[:, part].abs().mean(1) for part in self._movements], 1)
        posture, vigour = (
            F.avg_pool1d(each, 2 * self._half_s + 1, 1, self._half_s, count_include_pad=False).mT
            for each in (features[:, self._posture], vigour)
        )
        return posture, (vigour + 0.1).log()

    @torch.no_grad()
    def learn(self, features: Tensor, labels: Tensor) -> None:
        """`labels` is (streams, frames). Only those above 0 count."""
        is_action = labels > 0
        posture, vigour = (each[is_action] for each in self._described(features))
        members = F.one_hot(labels[is_action], len(self.frames)).float()
        self.frames += members.sum(0)
        total = self.frames.sum().clamp(min=1)
        self.posture_mean += (posture - self.posture_mean).sum(0) / total
        self.posture_products += (
            posture.T @ posture - len(posture) * self.posture_products
        ) / total
        sums = torch.einsum("nk,nmd->kmd", members, torch.stack([vigour, vigour**2], 1))
        expected = members.sum(0)[:, None, None] * self.vigour_moments
        self.vigour_moments += (sums - expected) / self.frames.clamp(min=1)[:, None, None]

    def inverse_covariance(self) -> Tensor:
        covariance = self.posture_products - torch.outer(self.posture_mean, self.posture_mean)
        slack = covariance.diagonal().mean() * _POSTURE_SLACK + 1e-6
        return torch.linalg.inv(covariance + slack * torch.eye(len(covariance)).to(covariance))

    def forward(self, features: Tensor) -> Tensor:
        """(streams, frames, classes) strangeness. Above 1 is unlike training."""
        (posture, vigour), inverse = self._described(features), self.inverse_covariance()
        offset = posture - self.posture_mean
        of_posture = ((offset @ inverse) * offset).mean(2, keepdim=True) / _POSTURE_LIMIT
        mean, square = self.vigour_moments.unbind(1)
        deviations = (vigour[:, :, None] - mean).square() / (square - mean**2 + _VIGOUR_SLACK)
        return torch.maximum(of_posture, deviations.amax(3) / _VIGOUR_LIMIT) * (self.frames > 0)
