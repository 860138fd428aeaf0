"""Moves uint8 clips to the device, and augments and normalises them there."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmhand.ops.recolour import recolour
from mmhand.registry import MODELS

# RGB to brightness and two axes of colour, in which saturation is a scale and hue a rotation.
_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def colour_matrix(gain: float, saturation: float, hue_turns: float) -> Tensor:
    """(3, 3) that multiplies an RGB column."""
    cos, sin = (saturation * f(2 * math.pi * hue_turns) for f in (math.cos, math.sin))
    change = torch.tensor([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], dtype=torch.float64)
    return gain * (_YIQ.double().inverse() @ change @ _YIQ.double()).float()


@MODELS.register_module()
class ClipDataPreprocessor(BaseDataPreprocessor):
    """Joins the frames of a batch's clips end to end, with no padding.

    In training each clip gets one shift and one colour change. In testing the frames stay
    uint8, a quarter of the size, until the recogniser normalises them a chunk at a time.

    Args:
        max_shift: as a share of the frame's width and height.
        colour_jitter: the most that brightness, contrast and saturation change, as shares, and
            hue, in turns.
    """

    def __init__(
        self,
        *,
        mean: Sequence[float] = (123.675, 116.28, 103.53),
        std: Sequence[float] = (58.395, 57.12, 57.375),
        max_shift: float = 0.1,
        colour_jitter: Sequence[float] = (0.3, 0.3, 0.3, 0.05),
    ) -> None:
        super().__init__()
        self.max_shift, self.colour_jitter = max_shift, tuple(colour_jitter)
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("std", torch.tensor(std), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """``inputs`` go from a list of (frames, height, width, 3) to one such tensor."""
        data = self.cast_data(data)
        clips = data["inputs"]
        if not (training and clips[0].dtype == torch.uint8):
            return {**data, "inputs": clips[0] if len(clips) == 1 else torch.cat(clips)}
        frames = self.mean.new_empty(sum(map(len, clips)), *clips[0].shape[1:])
        with torch.autocast(frames.device.type, enabled=False):
            for clip, out in zip(clips, frames.split([len(clip) for clip in clips])):
                self._augment(clip, out)
        return {**data, "inputs": frames}

    def normalise(self, frames: Tensor) -> Tensor:
        """(..., width, 3) from 0 to 255, to zero mean and unit variance."""
        # Along whole rows: a loop over three channels is too short to vectorise.
        scale, shift = (x.repeat(frames.shape[-2]) for x in (1 / self.std, -self.mean / self.std))
        return torch.addcmul(shift, frames.flatten(-2), scale).view(frames.shape)

    def _augment(self, clip: Tensor, out: Tensor) -> None:
        """What the shift uncovers becomes 0 in `out`, which is the mean colour."""
        limits = torch.tensor([self.max_shift, self.max_shift, *self.colour_jitter])
        down, right, brightness, contrast, saturation, hue = (
            (torch.rand(6) * 2 - 1) * limits
        ).tolist()
        matrix = colour_matrix((1 + brightness) * (1 + contrast), 1 + saturation, hue)
        grey = -contrast * (1 + brightness) * clip[0, ::8, ::8].float().mean()
        columns = matrix.to(out), grey.expand(3), 1 / self.std, -self.mean / self.std
        shift_px = round(down * clip.shape[1]), round(right * clip.shape[2])
        recolour(clip, out, torch.column_stack(columns), shift_px)
