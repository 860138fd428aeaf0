"""Where each of the encoder's tokens lies in its image.

DINO works this out in loops over the levels. Here the sizes are a tensor and all tokens are placed
at once, so one CUDA graph serves any image whose tokens fit.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.models.layers import SinePositionalEncoding
from torch import Tensor, nn

from mmhand.acceleration.transfers import upload


def as_tokens(levels: Sequence[Tensor], filler: int = 0) -> Tensor:
    """(batch, tokens + filler, channels)."""
    flat = [level.flatten(2).transpose(1, 2) for level in levels]
    return torch.cat([*flat, flat[0].new_zeros(len(flat[0]), filler, flat[0].shape[2])], 1)


def as_tensor(sides: Sequence[int]) -> Tensor:
    """Unlike ``torch.tensor``, this leaves a traced size open."""
    return torch.stack([torch.scalar_tensor(side, dtype=torch.long) for side in sides])


def level_sizes(levels: Sequence[Tensor], samples: Any) -> Tensor:
    """(1 + batch, levels, 2): each map's height and width, then those that each image covers."""
    padded = samples[0].batch_input_shape

    def covered(image: int, whole: int, cells: int) -> int:
        if image == whole:
            return cells
        # By DINO's own resizing, whose rounding decides the last cell.
        mask = (torch.arange(whole) < image).float()[None, None]
        return int(nn.functional.interpolate(mask, cells).sum())

    maps = [[int(side) for side in level.shape[2:]] for level in levels]
    images = [[[*map(covered, s.img_shape, padded, size)] for size in maps] for s in samples]
    return upload([maps, *images], levels[0].device)


def sine_encoding(angles: Tensor, features: int, temperature: float) -> Tensor:
    """(..., n) radians to (..., n * features): sines and cosines in turn, at falling rates."""
    index = torch.arange(features, dtype=angles.dtype, device=angles.device)
    is_cosine = index % 2
    rates = temperature ** ((is_cosine - index) / features)
    return torch.addcmul(is_cosine * (math.pi / 2), angles[..., None], rates).sin().flatten(-2)


class TokenGrid(NamedTuple):
    """Tokens after the last level's are filler, which lies outside every image."""

    shapes: Tensor  # (levels, 2) height, width
    starts: Tensor  # (levels,) the first token of each
    valid_ratios: Tensor  # (batch, levels, 2) the share of the width and height that is image
    level: Tensor  # (tokens,)
    cell: Tensor  # (tokens, 2) column, row
    extent: Tensor  # (batch, tokens, 2) the image's columns and rows on that token's level
    is_filler: Tensor  # (tokens,)

    @classmethod
    def of(cls, sizes: Tensor, tokens: int, dtype: torch.dtype) -> "TokenGrid":
        """`sizes` comes from `level_sizes`."""
        shapes, covered = sizes[0], sizes[1:].flip(-1).to(dtype)
        areas = shapes[:, 0] * shapes[:, 1]
        starts = areas.cumsum(0) - areas
        index = torch.arange(tokens, device=sizes.device)
        level = (index[:, None] >= starts[1:]).sum(1)
        place, width = index - starts[level], shapes[level, 1]
        cell = torch.stack([place % width, place // width], 1).to(dtype)
        ratios = covered / shapes.flip(-1)
        return cls(shapes, starts, ratios, level, cell, covered[:, level], index >= areas.sum())

    @property
    def padding(self) -> Tensor:
        """(batch, tokens), True outside the image."""
        return (self.cell >= self.extent).any(-1)

    @property
    def centres(self) -> Tensor:
        """(batch, tokens, 2): x and y, from 0 to 1 across the image."""
        return (self.cell + 0.5) / self.extent

    def proposals(self) -> tuple[Tensor, Tensor]:
        """Each token's first guess at a box, (batch, tokens, 4), and whether DINO would use it."""
        centres = self.centres
        sides = 0.05 * 2 ** self.level[:, None].to(centres.dtype)
        boxes = torch.cat([centres, sides.expand_as(centres)], -1)
        return boxes, ((boxes > 0.01) & (boxes < 0.99)).all(-1, keepdim=True)


class TokenPositions(SinePositionalEncoding):
    def forward(self, grid: TokenGrid) -> Tensor:
        """(batch, tokens, 2 * num_feats): the stock encoding, wherever there is image."""
        counted = (grid.cell + 1).expand_as(grid.extent)
        if self.normalize:
            counted = (counted + self.offset) / (grid.extent + self.eps) * self.scale
        return sine_encoding(counted.flip(-1), self.num_feats, self.temperature)
