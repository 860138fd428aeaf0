"""What a detector needs to run as CUDA graphs: parts that are known, and few shapes."""

from collections.abc import Sequence

from mmcv.cnn import ConvModule, Linear
from mmcv.cnn.bricks.drop import Dropout, DropPath
from mmcv.cnn.bricks.transformer import FFN
from mmdet.models import losses
from mmdet.models.backbones import resnet, swin
from mmdet.models.layers import (
    MLP,
    AdaptivePadding,
    CdnQueryGenerator,
    DeformableDetrTransformerDecoderLayer,
    DeformableDetrTransformerEncoderLayer,
    PatchEmbed,
    PatchMerging,
    ResLayer,
)
from mmdet.models.necks import ChannelMapper
from mmengine.model import ModuleList, Sequential
from torch import Tensor, nn

from mmhand.detection import attention
from mmhand.detection.decoder import DinoDecoder, MultiDimQueryDecoder
from mmhand.detection.encoder import DeformableEncoder
from mmhand.detection.swin import FusedSwinStage, FusedWindowAttention
from mmhand.detection.tokens import TokenPositions
from mmhand.engine.convolutions import FoldedBatchNorm2d, FoldingConv2d

# Exact types: a user's subclass runs eagerly.
KNOWN_PARTS = frozenset(
    {
        *(nn.Sequential, nn.ModuleList, Sequential, ModuleList, nn.Identity, nn.ReLU, nn.GELU),
        *(nn.Linear, Linear, nn.modules.linear.NonDynamicallyQuantizableLinear, nn.Embedding),
        *(nn.LayerNorm, nn.GroupNorm, nn.Dropout, Dropout, DropPath, FFN, MLP),
        *(nn.Conv2d, nn.MaxPool2d, FoldingConv2d, FoldedBatchNorm2d, ConvModule, ChannelMapper),
        *(resnet.ResNet, ResLayer, resnet.BasicBlock, resnet.Bottleneck),
        *(swin.SwinTransformer, FusedSwinStage, swin.SwinBlock, swin.WindowMSA),
        *(PatchEmbed, PatchMerging, AdaptivePadding, nn.Unfold, nn.Softmax, FusedWindowAttention),
        *(TokenPositions, DeformableEncoder, DinoDecoder, MultiDimQueryDecoder),
        *(DeformableDetrTransformerEncoderLayer, DeformableDetrTransformerDecoderLayer),
        *(attention.FusedDeformableAttention, attention.FusedSelfAttention, nn.MultiheadAttention),
        *(losses.FocalLoss, losses.QualityFocalLoss, losses.L1Loss, losses.GIoULoss),
    }
)


def token_filler(tokens: int) -> int:
    """How many more tokens make one of eight lengths in each doubling."""
    return -tokens % 2 ** max(tokens.bit_length() - 4, 0)


def with_query_filler(
    denoising: Sequence[Tensor], generator: CdnQueryGenerator
) -> tuple[list[Tensor], int]:
    """The queries, anchors and mask at one length, and how many that no other sees went in front."""
    most, real = 2 * getattr(generator, "num_dn_queries", 1), denoising[0].shape[1]
    filler = -real % most if real else most
    padded = [nn.functional.pad(each, (0, 0, filler, 0)) for each in denoising]
    return [*padded[:2], nn.functional.pad(padded[2], (filler, 0), value=True)], filler
