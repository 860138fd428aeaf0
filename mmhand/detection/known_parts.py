"""The parts of a detector that do the same work each time, and so may run as CUDA graphs."""

from mmcv.cnn import ConvModule, Linear
from mmcv.cnn.bricks.drop import Dropout, DropPath
from mmcv.cnn.bricks.transformer import FFN
from mmdet.models import losses
from mmdet.models.backbones import resnet, swin
from mmdet.models.layers import (
    MLP,
    AdaptivePadding,
    DeformableDetrTransformerDecoderLayer,
    DeformableDetrTransformerEncoderLayer,
    PatchEmbed,
    PatchMerging,
    ResLayer,
)
from mmdet.models.necks import ChannelMapper
from mmengine.model import ModuleList, Sequential
from torch import nn

from mmhand.acceleration.convolutions import FoldedBatchNorm2d, FoldingConv2d
from mmhand.detection import attention
from mmhand.detection.decoder import DinoDecoder, MultiDimQueryDecoder
from mmhand.detection.encoder import DeformableEncoder
from mmhand.detection.swin import FusedSwinBlock, FusedSwinStage, FusedWindowAttention
from mmhand.detection.tokens import TokenPositions

# Exact types: a user's subclass runs eagerly.
KNOWN_PARTS = frozenset(
    {
        *(nn.Sequential, nn.ModuleList, Sequential, ModuleList, nn.Identity, nn.ReLU, nn.GELU),
        *(nn.Linear, Linear, nn.modules.linear.NonDynamicallyQuantizableLinear, nn.Embedding),
        *(nn.LayerNorm, nn.GroupNorm, nn.Dropout, Dropout, DropPath, FFN, MLP),
        *(nn.Conv2d, nn.MaxPool2d, FoldingConv2d, FoldedBatchNorm2d, ConvModule, ChannelMapper),
        *(resnet.ResNet, ResLayer, resnet.BasicBlock, resnet.Bottleneck),
        *(swin.SwinTransformer, FusedSwinStage, FusedSwinBlock, swin.WindowMSA),
        *(PatchEmbed, PatchMerging, AdaptivePadding, nn.Unfold, nn.Softmax, FusedWindowAttention),
        *(TokenPositions, DeformableEncoder, DinoDecoder, MultiDimQueryDecoder),
        *(DeformableDetrTransformerEncoderLayer, DeformableDetrTransformerDecoderLayer),
        *(attention.FusedDeformableAttention, attention.FusedSelfAttention, nn.MultiheadAttention),
        *(losses.FocalLoss, losses.QualityFocalLoss, losses.L1Loss, losses.GIoULoss),
    }
)
