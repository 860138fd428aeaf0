"""MG-HAD: DINO with its encoder, decoder and denoiser taken from the registry."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.backbones import ResNet, SwinTransformer
from mmdet.models.detectors import DINO
from mmdet.models.layers import CdnQueryGenerator
from mmdet.registry import MODELS as HOST_MODELS
from mmdet.structures import OptSampleList, SampleList
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn

from mmhand.acceleration.convolutions import fold_batch_norms, use_channels_last
from mmhand.acceleration.graphs import Graphs
from mmhand.acceleration.notices import say_off
from mmhand.detection.attention import plain_sampling
from mmhand.detection.detector_graphs import DetectorGraphs
from mmhand.detection.head import MGHADHead
from mmhand.detection.shape_groups import step_by_shape
from mmhand.detection.swin import fuse_window_attention
from mmhand.detection.tokens import TokenGrid, TokenPositions, as_tensor, as_tokens, level_sizes
from mmhand.errors import InputError
from mmhand.registry import MODELS

# DINO's helpers that `TokenGrid` stands in for.
_REPLACED = ("get_valid_ratio", "gen_encoder_output_proposals")


@MODELS.register_module()
class MGHAD(DINO):
    """Takes DINO's arguments; `encoder`, `decoder` and `dn_cfg` may also name a `type`.

    With ``mmhand.MultiDimQueryDecoder`` and ``mmhand.CoarseFineCdnQueryGenerator`` it is the
    paper's model. With no types it computes what DINO does. Parameters keep DINO's names, so
    COCO checkpoints load.

    Args:
        fast_backbone: False leaves the backbone exactly as mmdet builds it.
        cuda_graphs: False launches every kernel from Python, and matches on the host.
    """

    def __init__(
        self,
        *,
        dn_cfg: dict[str, Any],
        fast_backbone: bool = True,
        cuda_graphs: bool = True,
        **stock_options: Any,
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
        for name in _REPLACED:
            if getattr(type(self), name) is not getattr(DINO, name):
                raise TypeError(
                    f"MGHAD never calls {name}: override place_tokens or select_queries"
                )
        self.graphs = DetectorGraphs(MGHAD, RegionDetector) if cuda_graphs else None
        if cuda_graphs and isinstance(self.bbox_head, MGHADHead):
            self.bbox_head.graphs = Graphs("the head")
        if fast_backbone:
            use_channels_last(self.backbone)
            if type(self.backbone) is ResNet and not self.backbone.plugins:
                fold_batch_norms(self.backbone)
            elif type(self.backbone) is SwinTransformer:
                fuse_window_attention(self.backbone)
            else:
                say_off(
                    "The fast backbone",
                    "it is only for mmdet's own ResNet and Swin, with no plugin",
                )

    def _init_layers(self) -> None:
        # DetectionTransformer leaves each part's config under the part's own name.
        configs = vars(self)
        self.positional_encoding = TokenPositions(**configs["positional_encoding"])
        self.encoder = HOST_MODELS.build({"type": "mmhand.DeformableEncoder", **configs["encoder"]})
        self.decoder = HOST_MODELS.build(
            {"type": "mmhand.DinoDecoder", **configs["decoder"], "num_queries": self.num_queries}
        )
        for layer in (*self.encoder.modules(), *self.decoder.modules()):
            if type(layer) is nn.ReLU:
                # A linear layer's output is a view, and autograd copies all of a changed view twice.
                layer.inplace = False
        self.embed_dims = dims = self.encoder.embed_dims
        if 2 * self.positional_encoding.num_feats != dims:
            raise ValueError(f"positional_encoding.num_feats must be half of the width, {dims}")
        self.query_embedding = nn.Embedding(self.num_queries, dims)
        self.level_embed = nn.Parameter(torch.randn(self.num_feature_levels, dims))
        self.memory_trans_fc = nn.Linear(dims, dims)
        self.memory_trans_norm = nn.LayerNorm(dims)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        images = batch_inputs.contiguous(memory_format=torch.channels_last)
        replayed = self.graphs and self.graphs.extract_feat(self, super().extract_feat, images)
        features = replayed or super().extract_feat(images)
        # DINO derives its positions' type from the features', and bf16 would shift them.
        return tuple(level.to(self.level_embed.dtype) for level in features)

    def pre_transformer(
        self, mlvl_feats: Sequence[Tensor], batch_data_samples: OptSampleList = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        samples: Any = batch_data_samples
        is_padded = any(tuple(s.img_shape) != tuple(s.batch_input_shape) for s in samples)
        sizes = level_sizes(mlvl_feats, samples)
        return self.place_tokens(as_tokens(mlvl_feats), sizes, is_padded)

    def place_tokens(
        self, tokens: Tensor, sizes: Tensor, is_padded: bool
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """`pre_transformer` from `as_tokens` and `level_sizes`."""
        grid = TokenGrid.of(sizes, tokens.shape[1], tokens.dtype)
        # A product, since an index's gradient would add up each level's tokens one by one.
        on_level = grid.level[:, None] == torch.arange(len(grid.shapes), device=tokens.device)
        with torch.autocast(tokens.device.type, enabled=False):
            positions = self.positional_encoding(grid) + on_level.to(tokens) @ self.level_embed
        mask = grid.padding if is_padded else None
        levels = {
            "spatial_shapes": grid.shapes,
            "level_start_index": grid.starts,
            "valid_ratios": grid.valid_ratios,
        }
        for_encoder = {"feat": tokens, "feat_mask": mask, "feat_pos": positions, "grid": grid}
        return {**for_encoder, **levels}, {"memory_mask": mask, **levels}

    def forward_encoder(
        self, feat: Tensor, feat_mask: Tensor | None, feat_pos: Tensor, **levels: Any
    ) -> dict[str, Any]:
        memory = self.encoder(query=feat, query_pos=feat_pos, key_padding_mask=feat_mask, **levels)
        return {"memory": memory, "grid": levels["grid"]}

    def pre_decoder(
        self, memory: Tensor, grid: TokenGrid, batch_data_samples: OptSampleList = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        if not self.training:
            return self.select_queries(memory, grid, ())
        *denoising, dn_meta = self.dn_query_generator(batch_data_samples)
        for_decoder, for_head = self.select_queries(memory, grid, denoising)
        return for_decoder, {**for_head, "dn_meta": dn_meta}

    def select_queries(
        self, memory: Tensor, grid: TokenGrid, denoising: Sequence[Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """DINO's query selection, with gradients and boxes for the chosen tokens alone."""
        classify = self.bbox_head.cls_branches[self.decoder.num_layers]
        regress = self.bbox_head.reg_branches[self.decoder.num_layers]
        proposals, usable = grid.proposals()
        # Detached, not under no_grad, in which autocast would cache weights that have no gradient.
        scores = classify(self._candidates(memory.detach(), usable)).detach().amax(-1)
        chosen = scores.masked_fill(grid.is_filler, -torch.inf).topk(self.num_queries, 1).indices
        memory_of, proposals, usable = (
            each.take_along_dim(chosen[..., None], 1) for each in (memory, proposals, usable)
        )
        tokens = self._candidates(memory_of, usable)
        box_logits = regress(tokens) + (proposals / (1 - proposals)).log().where(usable, torch.inf)

        query = self.query_embedding.weight.expand(len(memory), -1, -1)
        anchors, dn_mask, for_head = box_logits.detach(), None, {}
        if denoising:
            dn_query, dn_anchors, dn_mask = denoising
            query, anchors = torch.cat([dn_query, query], 1), torch.cat([dn_anchors, anchors], 1)
            for_head = {
                "enc_outputs_class": classify(tokens).to(proposals.dtype),
                "enc_outputs_coord": box_logits.sigmoid(),
            }
        for_decoder = {"query": query, "memory": memory, "reference_points": anchors.sigmoid()}
        return {**for_decoder, "dn_mask": dn_mask}, for_head

    def _candidates(self, memory: Tensor, usable: Tensor) -> Tensor:
        return self.memory_trans_norm(self.memory_trans_fc(memory.where(usable, 0.0)))

    def forward_transformer(
        self, img_feats: Sequence[Tensor], batch_data_samples: OptSampleList = None
    ) -> dict[str, Any]:
        tokens = sum(level.shape[2] * level.shape[3] for level in img_feats)
        if tokens < self.num_queries:
            raise InputError(
                f"the image gives {tokens} tokens, fewer than the {self.num_queries} "
                "queries: use a larger scale or fewer queries"
            )
        inputs = img_feats, batch_data_samples
        replayed = self.graphs and self.graphs.forward_transformer(self, *inputs)
        return replayed or super().forward_transformer(*inputs)

    @property
    def max_per_img(self) -> int:
        return self.bbox_head.test_cfg.get("max_per_img", self.num_queries)

    def traceable_candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For export: scores (1, queries, classes) and corners in pixels, for one image of any size."""
        levels = self.extract_feat(images)
        maps = [level.shape[2:] for level in levels]
        sizes = torch.stack([as_tensor(sides) for sides in maps]).expand(2, -1, -1)
        with plain_sampling(self, maps):
            for_encoder, for_decoder = self.place_tokens(as_tokens(levels), sizes, is_padded=False)
            queries, _ = self.select_queries(**self.forward_encoder(**for_encoder), denoising=())
            decoded = self.forward_decoder(**for_decoder, **queries)
        logits, boxes = self.bbox_head(decoded["hidden_states"], decoded["references"])
        corners = bbox_cxcywh_to_xyxy(boxes[-1]) * as_tensor(images.shape[:1:-1]).repeat(2)
        return logits[-1].sigmoid(), corners

    def test_step(self, data: dict[str, Any]) -> SampleList:
        return step_by_shape(super().test_step, data)

    def val_step(self, data: dict[str, Any]) -> SampleList:
        return step_by_shape(super().val_step, data)

    def parse_losses(self, losses: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        """As the stock one, but the 40 values are added up, and leave the device, all at once."""
        if not all(
            "loss" in k and isinstance(v, Tensor) and not v.dim() for k, v in losses.items()
        ):
            return super().parse_losses(losses)
        values = torch.stack(list(losses.values()))
        total = values.sum()
        logged = torch.cat([total[None], values]).detach().cpu()
        return total, dict(zip(("loss", *losses), logged))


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
