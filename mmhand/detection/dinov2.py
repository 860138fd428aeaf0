"""DINOv2's vision transformer, whose frozen blocks see each training picture once."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn import functional

from mmhand.detection.feature_store import FeatureStore, autocast_state, tensor_digest
from mmhand.registry import MODELS

_PATCH = 14
_TRAINED_SIDE = 37  # in patches
_HEAD_WIDTH = 64


@MODELS.register_module()
class Dinov2(BaseModule):
    """Has timm's parameter names. Gives one map, with a cell for each 14x14 pixels.

    Args:
        width: 384 for ViT-S, 768 for ViT-B.
        out_indices: the blocks whose outputs are joined. Those after the last are not built.
        frozen_stages: how many blocks do not learn; -1 frees the embeddings too.
        cache_gb: in training, the frozen blocks' outputs are kept on disk up to this size, by the
            content of the picture and of the weights. 0 suits a pipeline that never repeats.
        share_cache: False reads no other run's features, so that this one's time includes them.
    """

    stride = _PATCH

    def __init__(
        self,
        width: int = 384,
        out_indices: Sequence[int] = (5, 7, 9),
        frozen_stages: int = 10,
        cache_gb: float = 8.0,
        share_cache: bool = True,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        from timm.models.vision_transformer import Block  # slow to import

        super().__init__(init_cfg)
        self.out_indices, self.cache_gb = sorted(out_indices), cache_gb
        norm: Any = partial(nn.LayerNorm, eps=1e-6)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, _PATCH, _PATCH)})
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Parameter(torch.randn(1, 1 + _TRAINED_SIDE**2, width) * 0.02)
        self.blocks = nn.ModuleList(
            Block(width, width // _HEAD_WIDTH, qkv_bias=True, init_values=0.1, norm_layer=norm)
            for _ in range(self.out_indices[-1] + 1)
        )
        self.norm = norm(width)
        self.frozen = min(max(frozen_stages, 0), len(self.blocks))
        if frozen_stages >= 0:
            self.requires_grad_(False)
            self.blocks[self.frozen :].requires_grad_(True)
        # What the rest of the model needs of the frozen blocks.
        self._kept = sorted({i for i in (*out_indices, self.frozen - 1) if 0 <= i < self.frozen})
        self._store: FeatureStore | None = None
        self._weights_digest = ""
        self._salt = repr(self._kept) + ("" if share_cache else uuid.uuid4().hex)

    @property
    def keeps_features(self) -> bool:
        return bool(self.training and self.frozen and self.cache_gb > 0)

    def train(self, mode: bool = True) -> "Dinov2":
        self._weights_digest = ""  # a checkpoint may have been loaded since
        return super().train(mode)

    def _embed(self, images: Tensor) -> Tensor:
        patches = self.patch_embed["proj"](images)
        places = self.pos_embed[:, 1:].unflatten(1, (_TRAINED_SIDE, -1)).permute(0, 3, 1, 2)
        places = functional.interpolate(places, patches.shape[2:], mode="bicubic")
        first = (self.cls_token + self.pos_embed[:, :1]).expand(len(images), -1, -1)
        return torch.cat([first, (patches + places).flatten(2).transpose(1, 2)], 1)

    def _run(self, tokens: Tensor, blocks: range, wanted: Sequence[int]) -> dict[int, Tensor]:
        outputs = {}
        for index in blocks:
            tokens = self.blocks[index](tokens)
            if index in wanted:
                outputs[index] = tokens
        return outputs

    def _kept_tokens(self, image: Tensor) -> Tensor:
        """(kept blocks, tokens, width) in bf16, for one (3, height, width) picture."""
        self._store = self._store or FeatureStore(int(self.cache_gb * 1e9))
        if not self._weights_digest:
            frozen = (each for each in self.parameters() if not each.requires_grad)
            self._weights_digest = tensor_digest(frozen, self._salt)
        key = tensor_digest([image], self._weights_digest + autocast_state(image.device))
        if (tokens := self._store.get(key)) is None:
            outputs = self._run(self._embed(image[None]), range(self.frozen), self._kept)
            self._store.put(key, tokens := torch.cat(list(outputs.values())).bfloat16())
        return tokens.to(image.device)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """(batch, 3, height, width) to (batch, blocks * width, rows, columns)."""
        height, width = images.shape[2:]
        if height % _PATCH or width % _PATCH:
            images = functional.pad(images, (0, -width % _PATCH, 0, -height % _PATCH))
        if self.keeps_features:
            stacked = torch.stack([self._kept_tokens(image) for image in images], 1)
            outputs = dict(zip(self._kept, stacked.float()))
            rest = range(self.frozen, len(self.blocks))
            outputs |= self._run(outputs[self.frozen - 1], rest, self.out_indices)
        else:
            outputs = self._run(self._embed(images), range(len(self.blocks)), self.out_indices)
        cells = torch.cat([self.norm(outputs[index])[:, 1:] for index in self.out_indices], -1)
        return (cells.unflatten(1, (images.shape[2] // _PATCH, -1)).permute(0, 3, 1, 2),)
