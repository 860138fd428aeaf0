"""Stands where the image backbone would, for a recogniser that sees poses alone."""

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmhand.registry import MODELS

# For each hand: 21 joints, the wrist's place in the picture, its step, and whether it was seen.
JOINT_FEATURES = 2 * (21 * 3 + 2 + 2 + 1)


@MODELS.register_module()
class JointEncoder(BaseModule):
    """(frames, JOINT_FEATURES) from ``LoadJoints`` to (frames, out_channels)."""

    takes = "joints"

    def __init__(self, *, out_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(JOINT_FEATURES, out_channels),
            nn.GELU(),
            nn.Linear(out_channels, out_channels),
            nn.LayerNorm(out_channels),
        )

    def forward(self, joints: Tensor) -> Tensor:
        return self.layers(joints)
