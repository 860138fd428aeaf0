"""Faster convolutions with the same weights, names and results."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmcv.cnn import Conv2d
from torch import Tensor, nn

from mmhand.acceleration.notices import say_off


class _Pair(NamedTuple):
    """Where a convolution and its BatchNorm sit. Tools such as ``fuse_conv_bn`` swap them there."""

    parent: nn.Module
    conv_name: str
    norm_name: str

    def norm_to_fold(self, asking: nn.Module) -> Any:
        """The BatchNorm, if both are still in place and its statistics are frozen; else None."""
        layers: Any = self.parent._modules
        conv, norm = layers.get(self.conv_name), layers.get(self.norm_name)
        in_place = type(conv) is FoldingConv2d and type(norm) is FoldedBatchNorm2d
        if not (in_place and (asking is conv or asking is norm) and conv.bias is None):
            reason = "a convolution or its BatchNorm has been replaced"
        elif norm.training or norm.running_var is None:
            reason = "BatchNorm is learning its statistics"
        elif conv._forward_hooks or norm._forward_pre_hooks or norm._forward_hooks:
            reason = "a hook looks at what lies between the two"
        else:
            return norm
        say_off("Folding BatchNorm", reason)
        return None


class FoldingConv2d(nn.Conv2d):
    """Applies the next BatchNorm to its weights, which are smaller than its output."""

    pair: _Pair

    def forward(self, input: Tensor) -> Tensor:
        if (norm := self.pair.norm_to_fold(self)) is None:
            return super().forward(input)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = self.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale
        return F.conv2d(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)


class FoldedBatchNorm2d(nn.BatchNorm2d):
    pair: _Pair

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.pair.norm_to_fold(self) is None else input


def fold_batch_norms(resnet: nn.Module) -> None:
    """Spare a ResNet one pass over each activation, wherever BatchNorm's statistics are frozen.

    Only for a network in which ``bnN`` always follows ``convN``, as in both hosts' ResNets.
    """
    pairs = [(f"conv{n}", f"bn{n}") for n in (1, 2, 3)] + [("conv", "bn"), ("0", "1")]
    for parent in resnet.modules():
        for first, second in pairs:
            conv: Any = getattr(parent, first, None)
            norm: Any = getattr(parent, second, None)
            if type(conv) not in (nn.Conv2d, Conv2d) or type(norm) is not nn.BatchNorm2d:
                continue
            if conv.bias is None and conv.padding_mode == "zeros" and norm.affine:
                vars(conv)["pair"] = vars(norm)["pair"] = _Pair(parent, first, second)
                conv.__class__, norm.__class__ = FoldingConv2d, FoldedBatchNorm2d


def use_channels_last(network: nn.Module) -> None:
    """The layout that fast kernels want; otherwise each call converts the weights."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.kernel_size != (1, 1):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
