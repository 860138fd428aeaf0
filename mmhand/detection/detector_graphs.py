"""Runs a detector's backbone and transformer as CUDA graphs, padded to a few shapes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmdet.models.layers import CdnQueryGenerator
from torch import Tensor, nn

from mmhand.acceleration.canvas import (
    backbone_suits_canvas,
    canvas_size,
    cropped,
    on_canvas,
    suits_canvas,
    zeros_past_edges,
)
from mmhand.acceleration.graphs import Graphs
from mmhand.acceleration.notices import say_off
from mmhand.acceleration.replayable import Replayable, can_replay, find_replayable
from mmhand.detection.known_parts import KNOWN_PARTS
from mmhand.detection.tokens import as_tokens, level_sizes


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


class DetectorGraphs:
    """Each method gives None where a graph might not do what the detector's own code does.

    Args:
        detectors: the exact types whose methods are known.
    """

    def __init__(self, *detectors: type) -> None:
        self._known = {*KNOWN_PARTS, *detectors}
        self.canvas, self.transformer = Graphs("the features"), Graphs("the transformer")
        # For one exact size, which may not come again.
        self.backbone = Graphs("the backbone", patience=2)

    def _replayable(self, detector: Any, tensor: Tensor, *parts: Any) -> Replayable | None:
        return find_replayable(detector, parts, self._known) if can_replay(tensor) else None

    def extract_feat(
        self, detector: Any, extract: Callable[[Tensor], Sequence[Tensor]], images: Tensor
    ) -> Sequence[Tensor] | None:
        backbone = detector.backbone
        neck: Any = getattr(detector, "neck", None)
        if not detector.training:
            replayable = self._replayable(detector, images, backbone, neck)
            if replayable and not torch.is_grad_enabled():
                return self.backbone(extract, [images], replayable)
            return None
        if not can_replay(images):
            return None
        if not suits_canvas(backbone, neck):
            say_off("The neck's CUDA graph", "it needs mmdet's ChannelMapper on a ResNet or Swin")
            return None
        if not (whole := backbone_suits_canvas(backbone)):
            reason = (
                "it needs frozen BatchNorm, and allows `with_cp` only in a Swin with no dropout"
            )
            say_off("The backbone's CUDA graph", reason)
        parts = [backbone, neck] if whole else [neck]
        if (replayable := self._replayable(detector, images, *parts)) is None:
            return None

        def on_any_size(size: Tensor, *maps: Tensor) -> Sequence[Tensor]:
            with zeros_past_edges(parts, canvas_size(images), size):
                return extract(*maps) if whole else neck(maps)

        inputs = (
            on_canvas([images], images) if whole else on_canvas(backbone(images), images, backbone)
        )
        return cropped(self.canvas(on_any_size, inputs, replayable), images)

    def forward_transformer(
        self, detector: Any, levels: Sequence[Tensor], samples: Any
    ) -> dict[str, Any] | None:
        replayable = self._replayable(
            detector,
            levels[0],
            *(detector.positional_encoding, detector.encoder, detector.decoder),
            *(detector.query_embedding, detector.memory_trans_fc, detector.memory_trans_norm),
            *(detector.bbox_head.cls_branches[-1], detector.bbox_head.reg_branches),
        )
        if replayable is None:
            return None

        def transform(tokens: Tensor, sizes: Tensor, *denoising: Tensor) -> tuple[Tensor, ...]:
            for_encoder, for_decoder = detector.place_tokens(tokens, sizes, is_padded=True)
            encoded = detector.forward_encoder(**for_encoder)
            queries, for_head = detector.select_queries(**encoded, denoising=denoising)
            decoded = detector.forward_decoder(**for_decoder, **queries)
            return decoded["hidden_states"], torch.stack(decoded["references"]), *for_head.values()

        filler = token_filler(sum(level.shape[2] * level.shape[3] for level in levels))
        inputs = [as_tokens(levels, filler), level_sizes(levels, samples)]
        if not detector.training:
            states, references = self.transformer(transform, inputs, replayable)
            return {"hidden_states": states, "references": list(references)}
        *denoising, dn_meta = detector.dn_query_generator(samples)
        denoising, filler = with_query_filler(denoising, detector.dn_query_generator)
        states, references, logits, boxes = self.transformer(
            transform, inputs + denoising, replayable
        )
        return {
            "hidden_states": states[:, :, filler:],
            "references": list(references[:, :, filler:]),
            "enc_outputs_class": logits,
            "enc_outputs_coord": boxes,
            "dn_meta": dn_meta,
        }
