"""A stack of dilated convolutions along time."""

from collections.abc import Sequence

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmhand.motion.hand_tracks import CHANNELS
from mmhand.registry import MODELS
from mmhand.timeline.track_features import TrackFeatures


class _Block(nn.Module):
    """In two dimensions, one of them flat, since only those have channels-last kernels."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, (1, 3), 1, (0, dilation), (1, dilation), bias=False)
        self.norm, self.dropout = nn.BatchNorm2d(width), nn.Dropout2d(dropout)
        nn.init.constant_(self.norm.weight, 0.5)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.norm(self.conv(self.dropout(hidden))).relu_()


@MODELS.register_module()
class TrackNetwork(BaseModule):
    """Gives each frame of one hand an embedding, from that hand's track and the other's.

    Args:
        dilations: one for each block. A frame sees their sum of frames to either side.
        priors: whether the rotation and direction priors are among the inputs.
        path_gain: how much more the few inputs on the hand's path weigh at first than the many on
            its shape, by which a network would otherwise tell its few training people apart.
        appearance_dims: the image features that follow each track's own channels.
    """

    def __init__(
        self,
        *,
        width: int = 96,
        dilations: Sequence[int] = (1, 2, 4, 8, 16, 1, 2, 4),
        dropout: float = 0.15,
        input_dropout: float = 0.1,
        priors: bool = True,
        path_gain: float = 3.0,
        appearance_dims: int = 0,
    ) -> None:
        super().__init__()
        self.width, self.reach, self.appearance_dims = width, sum(dilations) + 2, appearance_dims
        self.features = TrackFeatures(priors)
        own = self.features.channels - TrackFeatures.CONTEXT
        # With this much added to the variance, a channel that never moved in training stays small.
        self.standardise = nn.BatchNorm1d(
            self.features.channels, eps=0.01, momentum=0.02, affine=False
        )
        self.path_gain = path_gain
        self.dropout = nn.Dropout1d(input_dropout)
        self.stem = nn.Conv2d(self.features.channels, width, 1, bias=False)
        # So a second hand changes nothing for a model that never saw one.
        nn.init.zeros_(self.stem.weight[:, own:])
        if appearance_dims:
            self.appearance = nn.Sequential(
                nn.BatchNorm2d(appearance_dims, eps=0.01, affine=False),
                nn.Dropout2d(0.3),
                nn.Conv2d(appearance_dims, width, 1, bias=False),
            )
        blocks = (_Block(width, dilation, dropout) for dilation in dilations)
        self.blocks = nn.Sequential(
            nn.BatchNorm2d(width), nn.ReLU(), *blocks, nn.BatchNorm2d(width)
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, own: Tensor, other: Tensor, is_left: Tensor) -> Tensor:
        """(streams, channels, frames) twice and (streams,) to (streams, frames, width)."""

        def flat(values: Tensor) -> Tensor:
            return values[:, :, None].contiguous(memory_format=torch.channels_last)

        with torch.autocast(own.device.type, enabled=False):  # differences need every digit
            features = self.standardise(self.features(own, other, is_left))
            path, rest = features[:, : TrackFeatures.PATH], features[:, TrackFeatures.PATH :]
            features = torch.cat([path * self.path_gain, self.dropout(rest)], 1)
        hidden = self.stem(flat(features))
        if self.appearance_dims:
            hidden = hidden + self.appearance(flat(own[:, CHANNELS:]))
        return self.blocks(hidden)[:, :, 0].transpose(1, 2)
