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
from torch import Tensor, nn

from mmhand.detection.canvas import blind_outside, cropped, on_canvas, suits_canvas
from mmhand.detection.head import MGHADHead
from mmhand.detection.replay import KNOWN_PARTS, token_filler, with_query_filler
from mmhand.detection.swin import fuse_window_attention
from mmhand.detection.tokens import TokenGrid, TokenPositions, level_sizes
from mmhand.engine.convolutions import fold_batch_norms, use_channels_last
from mmhand.engine.graphs import Graphs
from mmhand.engine.stretches import Stretch, can_replay, find_stretch
from mmhand.registry import MODELS


def _as_tokens(levels: Sequence[Tensor], filler: int = 0) -> Tensor:
    """(batch, tokens + filler, channels)."""
    flat = [level.flatten(2).transpose(1, 2) for level in levels]
    return torch.cat([*flat, flat[0].new_zeros(len(flat[0]), filler, flat[0].shape[2])], 1)


@MODELS.register_module()
class MGHAD(DINO):
    """Takes DINO's arguments; `encoder`, `decoder` and `dn_cfg` may also name a `type`.

    With ``mmhand.MultiDimQueryDecoder`` and ``mmhand.CoarseFineCdnQueryGenerator`` it is the
    paper's model. With no types it computes what DINO does. Parameters keep DINO's names, so
    COCO checkpoints load.

    Args:
        fast_backbone: False leaves the backbone exactly as mmdet builds it.
        cuda_graphs: on a GPU, replay recorded kernels and match there; see docs/performance.md.
    """

    def __init__(
        self,
        *,
        dn_cfg: dict[str, Any],
        fast_backbone: bool = True,
        cuda_graphs: bool = False,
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
        self.graphs: dict[str, Graphs] = {}
        if cuda_graphs:
            # The backbone's graphs are for one exact size, which may not come again.
            self.graphs = {
                "backbone": Graphs(patience=2),
                "canvas": Graphs(),
                "transformer": Graphs(),
            }
            if isinstance(self.bbox_head, MGHADHead):
                self.bbox_head.graphs = Graphs()
        if fast_backbone:
            use_channels_last(self.backbone)
            if type(self.backbone) is ResNet and not self.backbone.plugins:
                fold_batch_norms(self.backbone)
            if type(self.backbone) is SwinTransformer:
                fuse_window_attention(self.backbone)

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
        neck = getattr(self, "neck", None)
        stretch = self._stretch(images, self.backbone, neck)
        if stretch and self.training and suits_canvas(self.backbone, neck):
            levels = self.graphs["canvas"](self._canvas_features, on_canvas(images), stretch)
            features: Sequence[Tensor] = cropped(levels, images)
        elif stretch and not (self.training or torch.is_grad_enabled()):
            features = self.graphs["backbone"](super().extract_feat, [images], stretch)
        else:
            features = super().extract_feat(images)
        # DINO derives its positions' type from the features', and bf16 would shift them.
        return tuple(level.to(self.level_embed.dtype) for level in features)

    def _canvas_features(self, canvas: Tensor, size: Tensor) -> tuple[Tensor, ...]:
        with blind_outside([self.backbone, self.neck], canvas, size):
            return super().extract_feat(canvas)

    def pre_transformer(
        self, mlvl_feats: Sequence[Tensor], batch_data_samples: OptSampleList = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        samples: Any = batch_data_samples
        is_padded = any(tuple(s.img_shape) != tuple(s.batch_input_shape) for s in samples)
        sizes = level_sizes(mlvl_feats, samples)
        return self._place_tokens(_as_tokens(mlvl_feats), sizes, is_padded)

    def _place_tokens(
        self, tokens: Tensor, sizes: Tensor, is_padded: bool
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        grid = TokenGrid.of(sizes, tokens.shape[1], tokens.dtype)
        # A product, since an index's gradient would add up each level's tokens one by one.
        on_level = grid.level[:, None] == torch.arange(len(grid.shapes), device=tokens.device)
        with torch.autocast(tokens.device.type, enabled=False):
            positions = self.positional_encoding(grid) + on_level.to(tokens) @ self.level_embed
        mask = grid.padding if is_padded else None
        return {"feat": tokens, "feat_mask": mask, "feat_pos": positions, "grid": grid}, {
            "memory_mask": mask,
            "spatial_shapes": grid.shapes,
            "level_start_index": grid.starts,
            "valid_ratios": grid.valid_ratios,
        }

    def forward_encoder(
        self, feat: Tensor, feat_mask: Tensor | None, feat_pos: Tensor, grid: TokenGrid
    ) -> dict[str, Any]:
        memory = self.encoder(query=feat, query_pos=feat_pos, key_padding_mask=feat_mask, grid=grid)
        return {"memory": memory, "grid": grid}

    def pre_decoder(
        self, memory: Tensor, grid: TokenGrid, batch_data_samples: OptSampleList = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        if not self.training:
            return self._select_queries(memory, grid, ())
        *denoising, dn_meta = self.dn_query_generator(batch_data_samples)
        for_decoder, for_head = self._select_queries(memory, grid, denoising)
        return for_decoder, {**for_head, "dn_meta": dn_meta}

    def _select_queries(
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

    def _stretch(self, tensor: Tensor, *parts: nn.Module | None) -> Stretch | None:
        if self.graphs and can_replay(tensor):
            return find_stretch(self, parts, {*KNOWN_PARTS, MGHAD, RegionDetector})
        return None

    def forward_transformer(
        self, img_feats: Sequence[Tensor], batch_data_samples: OptSampleList = None
    ) -> dict[str, Any]:
        """DINO's four steps, as one CUDA graph where that is sure to be the same."""
        tokens = sum(level.shape[2] * level.shape[3] for level in img_feats)
        if tokens < self.num_queries:
            raise ValueError(
                f"the image gives {tokens} tokens, fewer than the {self.num_queries} "
                "queries: use a larger scale or fewer queries"
            )
        stretch = self._stretch(
            img_feats[0],
            *(self.positional_encoding, self.encoder, self.decoder, self.query_embedding),
            *(self.memory_trans_fc, self.memory_trans_norm),
            *(self.bbox_head.cls_branches[-1], self.bbox_head.reg_branches),
        )
        if stretch is None:
            return super().forward_transformer(img_feats, batch_data_samples)

        inputs = [
            _as_tokens(img_feats, token_filler(tokens)),
            level_sizes(img_feats, batch_data_samples),
        ]
        if not self.training:
            states, references = self.graphs["transformer"](self._transform, inputs, stretch)
            return {"hidden_states": states, "references": list(references)}
        *denoising, dn_meta = self.dn_query_generator(batch_data_samples)
        denoising, filler = with_query_filler(denoising, self.dn_query_generator)
        states, references, logits, boxes = self.graphs["transformer"](
            self._transform, inputs + denoising, stretch
        )
        return {
            "hidden_states": states[:, :, filler:],
            "references": list(references[:, :, filler:]),
            "enc_outputs_class": logits,
            "enc_outputs_coord": boxes,
            "dn_meta": dn_meta,
        }

    def _transform(self, tokens: Tensor, sizes: Tensor, *denoising: Tensor) -> tuple[Tensor, ...]:
        for_encoder, levels = self._place_tokens(tokens, sizes, is_padded=True)
        queries, for_head = self._select_queries(
            **self.forward_encoder(**for_encoder), denoising=denoising
        )
        decoded = self.forward_decoder(**levels, **queries)
        return decoded["hidden_states"], torch.stack(decoded["references"]), *for_head.values()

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
