"""Faster convolutions with the same weights, names and results."""

from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import Conv2d
from torch import Tensor, nn


class FoldingConv2d(nn.Conv2d):
    """Applies the next BatchNorm to its weights, which are smaller than its output."""

    following: tuple[nn.BatchNorm2d]  # in a tuple, or it would become a second child

    def forward(self, input: Tensor) -> Tensor:
        (norm,) = self.following
        if norm.training or norm.running_var is None or norm.running_mean is None:
            return super().forward(input)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = self.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
        return F.conv2d(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)


class FoldedBatchNorm2d(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.training or self.running_var is None else input


def fold_batch_norms(resnet: nn.Module) -> None:
    """Spare a ResNet one pass over each activation, wherever BatchNorm's statistics are frozen.

    Only for a network in which ``bnN`` always follows ``convN``, as in both hosts' ResNets.
    """
    pairs = [(f"conv{n}", f"bn{n}") for n in (1, 2, 3)] + [("conv", "bn"), ("0", "1")]
    for parent in resnet.modules():
        for first, second in pairs:
            conv: Any = getattr(parent, first, None)
            norm = getattr(parent, second, None)
            if type(conv) not in (nn.Conv2d, Conv2d) or type(norm) is not nn.BatchNorm2d:
                continue
            if conv.bias is None and conv.padding_mode == "zeros" and norm.affine:
                vars(conv)["following"] = (norm,)
                conv.__class__, norm.__class__ = FoldingConv2d, FoldedBatchNorm2d


def use_channels_last(network: nn.Module) -> None:
    """The layout that fast kernels want; otherwise each call converts the weights."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.kernel_size != (1, 1):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
