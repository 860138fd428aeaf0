"""Stacks a batch's tracks, and in training varies them."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmhand.motion.hand_tracks import AWAY, IN_VIEW, JOINTS, PLACE
from mmhand.registry import MODELS


def along_time(tracks: Tensor) -> Tensor:
    """(batch, frames, 2, channels) to (batch, 2, channels, frames)."""
    return tracks.permute(0, 2, 3, 1).contiguous()


def _rotations(count: int, degrees: float, device: torch.device) -> Tensor:
    angles = torch.deg2rad((torch.rand(count, 1, 3, device=device) * 2 - 1) * degrees)
    return torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3, device=device)[None], angles))


@MODELS.register_module()
class TrackPreprocessor(BaseDataPreprocessor):
    """Each sample becomes another person's, filmed from elsewhere. A mirror would reverse turns.

    Args:
        degrees: the most that the camera turns about each axis.
        hand_degrees: the most that the hand turns besides, which leaves its path as it is.
        scale: the spread of the log of the movement's reach, and twice that of the hand's size.
        shape: the spread, in palms, of a fixed offset to each joint.
        shift: the spread, in palms, of the place in the picture.
        borrowed_posture: the most that a hand's mean posture moves to another sample's, as a share.
    """

    def __init__(
        self,
        *,
        degrees: float = 40.0,
        hand_degrees: float = 20.0,
        scale: float = 0.3,
        shape: float = 0.09,
        shift: float = 2.5,
        borrowed_posture: float = 0.0,
    ) -> None:
        super().__init__()
        self.degrees, self.scale, self.shape, self.shift = degrees, scale, shape, shift
        self.hand_degrees, self.borrowed_posture = hand_degrees, borrowed_posture

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Whole recordings pass as they are: the model takes them to the device piece by piece."""
        if not isinstance(data["inputs"][0], Tensor):
            return data
        tracks = along_time(torch.stack(data["inputs"]).to(self.device))
        if training:
            with torch.autocast(tracks.device.type, enabled=False):
                self._vary(tracks)
        return {**data, "inputs": tracks}

    def _vary(self, tracks: Tensor) -> None:
        count, frames, device = len(tracks), tracks.shape[-1], tracks.device

        def noise(*sides: int) -> Tensor:
            return torch.randn(count, *sides, device=device)

        def stretch(spread: float) -> Tensor:
            return ((noise(1, 3) + noise(1, 1)) * spread).exp()

        joints = tracks[:, :, JOINTS]
        if self.borrowed_posture:
            posture, shown = joints.mean(3, keepdim=True), tracks[:, :, IN_VIEW, None].amax(3, True)
            shares = torch.rand(count, 1, 1, 1, device=device) * shown.roll(1, 0)
            joints = joints + (posture.roll(1, 0) - posture) * shares * self.borrowed_posture
        camera = _rotations(count, self.degrees, device)
        hand = camera @ _rotations(count, self.hand_degrees, device) * stretch(self.scale / 2)
        joints = torch.einsum("bed,bhjdt->bhjet", hand, joints.reshape(count, 2, 21, 3, frames))
        tracks[:, :, JOINTS] = (joints + noise(2, 21, 3, 1) * self.shape).flatten(2, 3)
        reach = (camera * stretch(self.scale))[:, None]
        tracks[:, :, PLACE] = reach @ tracks[:, :, PLACE] + noise(1, 3, 1) * self.shift
        tracks[:, :, AWAY] = (
            reach[..., :2, :2] @ tracks[:, :, AWAY] + noise(2, 2, 1) * self.shift / 4
        )
