"""MG-HAD: DINO with its encoder, decoder and denoiser taken from the registry."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.backbones import ResNet, SwinTransformer
from mmdet.models.detectors import DINO
from mmdet.models.layers import CdnQueryGenerator, SinePositionalEncoding
from mmdet.registry import MODELS as HOST_MODELS
from mmdet.structures import OptSampleList, SampleList
from torch import Tensor, nn

from mmhand.detection.attention import fuse_window_attention
from mmhand.engine.convolutions import fold_batch_norms, use_channels_last
from mmhand.registry import MODELS


def _padding_masks(
    samples: Any, sizes: Sequence[tuple[int, int]], device: torch.device
) -> list[Tensor]:
    """For each level (batch, height, width), True on padding; nothing if no image is padded."""
    padded = tuple(samples[0].batch_input_shape)
    if all(tuple(sample.img_shape) == padded for sample in samples):
        return []
    mask = torch.ones(len(samples), 1, *padded, dtype=torch.float32, device=device)
    for own, sample in zip(mask, samples):
        own[:, : sample.img_shape[0], : sample.img_shape[1]] = 0
    return [nn.functional.interpolate(mask, size)[:, 0].bool() for size in sizes]


@MODELS.register_module()
class MGHAD(DINO):
    """Takes DINO's arguments; `encoder`, `decoder` and `dn_cfg` may also name a `type`.

    With ``mmhand.MultiDimQueryDecoder`` and ``mmhand.CoarseFineCdnQueryGenerator`` it is the
    paper's model. With no types it computes what DINO does. Parameters keep DINO's names, so
    COCO checkpoints load.

    Args:
        fast_backbone: False leaves the backbone exactly as mmdet builds it.
    """

    def __init__(
        self, *, dn_cfg: dict[str, Any], fast_backbone: bool = True, **stock_options: Any
    ) -> None:
        placeholder = {"group_cfg": {"num_dn_queries": 1}}
        super().__init__(dn_cfg=placeholder, **copy.deepcopy(stock_options))
        self.dn_query_generator = HOST_MODELS.build(
            {
                "type": CdnQueryGenerator,
                **dn_cfg,
                "num_classes": self.bbox_head.num_classes,
                "embed_dims": self.embed_dims,
                "num_matching_queries": self.num_queries,
            }
        )
        if fast_backbone:
            use_channels_last(self.backbone)
            if type(self.backbone) is ResNet and not self.backbone.plugins:
                fold_batch_norms(self.backbone)
            if type(self.backbone) is SwinTransformer:
                fuse_window_attention(self.backbone)

    def _init_layers(self) -> None:
        # DetectionTransformer leaves each part's config under the part's own name.
        configs = vars(self)
        self.positional_encoding = SinePositionalEncoding(**configs["positional_encoding"])
        self.encoder = HOST_MODELS.build({"type": "mmhand.DeformableEncoder", **configs["encoder"]})
        self.decoder = HOST_MODELS.build(
            {"type": "mmhand.DinoDecoder", **configs["decoder"], "num_queries": self.num_queries}
        )
        self.embed_dims = dims = self.encoder.embed_dims
        if 2 * self.positional_encoding.num_feats != dims:
            raise ValueError(f"positional_encoding.num_feats must be half of the width, {dims}")
        self.query_embedding = nn.Embedding(self.num_queries, dims)
        self.level_embed = nn.Parameter(torch.randn(self.num_feature_levels, dims))
        self.memory_trans_fc = nn.Linear(dims, dims)
        self.memory_trans_norm = nn.LayerNorm(dims)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        features = super().extract_feat(batch_inputs.contiguous(memory_format=torch.channels_last))
        # DINO derives its positions' type from the features', and bf16 would shift them.
        return tuple(level.to(self.level_embed.dtype) for level in features)

    def pre_transformer(
        self, mlvl_feats: Sequence[Tensor], batch_data_samples: OptSampleList = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """DINO's flattening. Sizes stay numbers, so nothing waits for the device, and it exports."""
        sizes = [(int(level.shape[2]), int(level.shape[3])) for level in mlvl_feats]
        padding = _padding_masks(batch_data_samples, sizes, mlvl_feats[0].device)
        masks: Sequence[Tensor | None] = padding or [None for _ in sizes]
        positions = [
            self.positional_encoding(mask, input=level) + embedding[:, None, None]
            for level, mask, embedding in zip(mlvl_feats, masks, self.level_embed)
        ]
        feat, feat_pos = (
            torch.cat([x.flatten(2).transpose(1, 2) for x in maps], 1)
            for maps in (mlvl_feats, positions)
        )
        mask, valid_ratios = None, feat.new_ones(len(feat), len(sizes), 2)
        if padding:
            mask = torch.cat([level.flatten(1) for level in padding], 1)
            valid_ratios = torch.stack([self.get_valid_ratio(level) for level in padding], 1)
        starts = [0, *itertools.accumulate(height * width for height, width in sizes[:-1])]
        levels = {
            "spatial_shapes": torch.tensor(sizes, device=feat.device),
            "level_start_index": torch.tensor(starts, device=feat.device),
            "valid_ratios": valid_ratios,
        }
        for_encoder = {"feat": feat, "feat_mask": mask, "feat_pos": feat_pos, "level_sizes": sizes}
        return {**for_encoder, **levels}, {"memory_mask": mask, **levels}

    def forward_encoder(
        self, feat: Tensor, feat_mask: Tensor | None, feat_pos: Tensor, **levels: Any
    ) -> dict[str, Any]:
        memory = self.encoder(query=feat, query_pos=feat_pos, key_padding_mask=feat_mask, **levels)
        return {"memory": memory, "memory_mask": feat_mask, "spatial_shapes": levels["level_sizes"]}

    def pre_decoder(
        self,
        memory: Tensor,
        memory_mask: Tensor | None,
        spatial_shapes: Sequence[tuple[int, int]],
        batch_data_samples: OptSampleList = None,
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """DINO's query selection, with gradients and boxes for the chosen tokens alone."""
        classify = self.bbox_head.cls_branches[self.decoder.num_layers]
        regress = self.bbox_head.reg_branches[self.decoder.num_layers]
        tokens, proposals = self.gen_encoder_output_proposals(memory, memory_mask, spatial_shapes)
        if tokens.shape[1] < self.num_queries:
            raise ValueError(
                f"the image gives {tokens.shape[1]} tokens, fewer than the {self.num_queries} "
                "queries: use a larger scale or fewer queries"
            )
        # Detached, not under no_grad, in which autocast would cache weights that have no gradient.
        scores = classify(tokens.detach()).detach().amax(-1)
        chosen = scores.topk(self.num_queries, dim=1).indices[..., None]
        tokens = tokens.take_along_dim(chosen, 1)
        box_logits = regress(tokens) + proposals.take_along_dim(chosen, 1)

        query = self.query_embedding.weight.expand(len(memory), -1, -1)
        anchors, dn_mask, for_head = box_logits.detach(), None, {}
        if self.training:
            dn_query, dn_anchors, dn_mask, dn_meta = self.dn_query_generator(batch_data_samples)
            query, anchors = torch.cat([dn_query, query], 1), torch.cat([dn_anchors, anchors], 1)
            for_head = {
                "enc_outputs_class": classify(tokens).to(proposals.dtype),
                "enc_outputs_coord": box_logits.sigmoid(),
                "dn_meta": dn_meta,
            }
        for_decoder = {"query": query, "memory": memory, "reference_points": anchors.sigmoid()}
        return {**for_decoder, "dn_mask": dn_mask}, for_head

    def parse_losses(self, losses: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        """As the stock one, but the 40 logged values leave the device in one transfer."""
        total, logged = super().parse_losses(losses)
        return total, dict(zip(logged, torch.stack(list(logged.values())).detach().cpu()))


@MODELS.register_module()
class RegionDetector(MGHAD):
    """MGHAD for ``mmhand.RegionHead``, which is taught each region once in place of twice."""

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        return super().loss(batch_inputs, self.bbox_head.as_regions(batch_data_samples))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # DINO gives its queries to proposals in order of score, so COCO's first few are the best.
        if (key := f"{prefix}query_embedding.weight") in state_dict:
            state_dict[key] = state_dict[key][: self.num_queries]
        super()._load_from_state_dict(state_dict, prefix, *rest)
