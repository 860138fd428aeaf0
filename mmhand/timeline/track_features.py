"""From tracks to the network's input. Frames come last, so that every operation runs along time."""

import itertools

import torch
from torch import Tensor, nn

from mmhand.motion.hand_tracks import AWAY, IN_VIEW, JOINTS, NEARNESS, PLACE, PRIORS
from mmhand.motion.skeleton import BONES, FINGERTIPS

_PAIRS = [*itertools.combinations(FINGERTIPS, 2), *((0, tip) for tip in FINGERTIPS)]
_PAIRS += [(tip - 3, tip) for tip in FINGERTIPS]
_MOVING = (0, 2, 5, 17, *FINGERTIPS)


def _differences(pairs: list[tuple[int, int]]) -> Tensor:
    """(pairs, 21): as a product, this is far quicker than indexing."""
    first, second = torch.tensor(pairs).T
    return torch.eye(21)[second] - torch.eye(21)[first]


def _change(values: Tensor) -> Tensor:
    """Central differences along the last axis."""
    padded = torch.cat([values[..., :1], values, values[..., -1:]], -1)
    return (padded[..., 2:] - padded[..., :-2]) / 2


def _squashed(values: Tensor) -> Tensor:
    """Keeps slow movement distinct, and a glitch small."""
    return values * (values.abs() + 0.25).rsqrt()


def _length(vectors: Tensor) -> Tensor:
    """(batch, n, dims, frames) to (batch, n, frames)."""
    # Not by adding the least value: ONNX's optimiser takes so small a one for zero.
    return (vectors * vectors).sum(2).clamp(min=1e-8).sqrt()


def _cross(first: Tensor, second: Tensor) -> Tensor:
    (a, b, c), (x, y, z) = first.unbind(-2), second.unbind(-2)
    return torch.stack([b * z - c * y, c * x - a * z, a * y - b * x], -2)


class TrackFeatures(nn.Module):
    """One hand's path (`PATH` channels), its shape and movement, and its side and the other hand
    (`CONTEXT` channels).
    """

    PATH, CONTEXT = 6, 9
    pairs: Tensor
    bones: Tensor
    moving: Tensor

    def __init__(self, priors: bool) -> None:
        super().__init__()
        self.priors = priors
        self.register_buffer("pairs", _differences(_PAIRS), persistent=False)
        self.register_buffer("bones", _differences(list(BONES)), persistent=False)
        self.register_buffer("moving", torch.eye(21)[list(_MOVING)], persistent=False)
        self.posture = slice(
            self.PATH, self.PATH + 3 * len(_MOVING) + 3 * 20 + len(_PAIRS) + 15 + 3
        )
        steps = slice(self.posture.stop + 3, self.posture.stop + 3 + 3 * len(_MOVING))
        # The speed of the hand, that of its joints about it, and that of its fingers' opening.
        self.movements = (
            slice(self.PATH - 1, self.PATH),
            steps,
            slice(steps.stop, steps.stop + len(_PAIRS)),
        )
        blank = torch.zeros(1, IN_VIEW + 1, 2)
        self.channels = self(blank, blank, torch.zeros(1)).shape[1]

    def forward(self, own: Tensor, other: Tensor, is_left: Tensor) -> Tensor:
        """(streams, channels, frames) twice and (streams,) to (streams, features, frames)."""
        frames = own.shape[-1]

        def combined(weights: Tensor) -> Tensor:
            return (weights @ own[:, JOINTS].reshape(-1, 21, 3 * frames)).unflatten(2, (3, frames))

        gaps, bones, moving = (
            _length(combined(self.pairs)),
            combined(self.bones),
            combined(self.moving),
        )
        bones = bones / _length(bones)[:, :, None]
        fingers = bones.unflatten(1, (5, 4))
        bends = (fingers[:, :, 1:] * fingers[:, :, :-1]).sum(3).flatten(1, 2)
        normal = _cross(bones[:, 4], bones[:, 16]) * (1 - 2 * is_left)[:, None, None]
        steps, travel = _change(moving), _change(own[:, PLACE])
        changes = [
            steps.flatten(1, 2),
            _change(gaps),
            _change(travel),
            _change(own[:, NEARNESS]),
        ]
        if self.priors:
            changes += [_change(own[:, PRIORS]), _cross(moving, steps).mean(1)]
        parts = [
            own[:, AWAY] / 2,
            _squashed(travel * 8),
            _squashed(_length(travel[:, None, :2]) * 8),
        ]
        parts += [moving.flatten(1, 2), bones.flatten(1, 2), gaps, bends, normal]
        parts += [own[:, PLACE][:, :2] / 4, own[:, NEARNESS]]
        parts += [_squashed(torch.cat(changes, 1) * 8), torch.ones_like(own[:, :1])]

        seen, beside = own[:, IN_VIEW, None], other[:, IN_VIEW, None]
        offset = (other[:, PLACE][:, :2] - own[:, PLACE][:, :2]) * seen
        tips = other[:, JOINTS].reshape(-1, 21, 3, frames)[:, 4::4]
        context = [
            _squashed(offset),
            _squashed(_change(other[:, PLACE][:, :2]) * 8),
            _squashed(_length(_change(other[:, None, PLACE])) * 8),
            _length(tips).mean(1, keepdim=True),
            _squashed(_change(other[:, PRIORS][:, :1]) * 8) * self.priors,
            torch.ones_like(beside),
        ]
        side = is_left[:, None, None].expand_as(seen)
        return torch.cat([torch.cat(parts, 1) * seen, torch.cat(context, 1) * beside, side], 1)
