"""One query for each region, which names its triplet word by word."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps
from mmdet.utils import InstanceList, reduce_mean
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmhand.detection.head import MGHADHead
from mmhand.detection.words import class_tables, one_per_region, word_log_scores
from mmhand.labels.triplets import REGIONS
from mmhand.registry import MODELS

# A query learns the words of the region that it overlaps most, if by at least this much.
_WORD_IOU = 0.5


@MODELS.register_module()
class RegionHead(MGHADHead):
    """Finds each region once, and scores its subject, verb and object apart.

    A triplet's score is the region's times its three words', so a rare triplet shares the
    evidence of its words, and one that training never saw can be named. DINO's matching and
    losses see only the *kinds*: the three regions, and any class that is not a triplet.

    Args:
        classes: the data's class names, which `mmhand train` fills in.
        word_loss_weight: of each word's cross entropy.
    """

    kind_of: Tensor
    words_of: Tensor

    def __init__(
        self,
        *,
        classes: Sequence[str],
        num_classes: int | None = None,
        word_loss_weight: float = 1.0,
        **options: Any,
    ) -> None:
        if num_classes not in (None, len(classes)):
            raise ValueError(
                f"RegionHead reads the class names: set `classes` to all {num_classes} of them"
            )
        tables = class_tables(classes)
        super().__init__(num_classes=tables.kinds, **options)
        self.word_loss_weight, self.word_counts = word_loss_weight, tables.word_counts
        words = sum(self.word_counts)
        self.word_branch = nn.Linear(self.embed_dims, words) if words else None
        self.register_buffer("kind_of", tables.kind_of, persistent=False)
        self.register_buffer("words_of", tables.words_of, persistent=False)

    def _word_log_scores(self, states: Tensor) -> Tensor:
        assert self.word_branch is not None
        logits = self.word_branch(states).to(self.word_branch.weight.dtype)
        return word_log_scores(logits, self.word_counts)

    def _predict_layer(self, layer: int, state: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        kind_logits, boxes = super()._predict_layer(layer, state, reference)
        if self.word_branch is None:
            return kind_logits[..., self.kind_of], boxes
        found = nn.functional.logsigmoid(kind_logits[..., : len(REGIONS)].amax(-1, keepdim=True))
        named = self._word_log_scores(state)[..., self.words_of.clamp(min=0)].sum(-1)
        log_score = (found + named).clamp(max=-1e-6)
        logits = log_score - (1 - log_score.exp()).log()
        return torch.where(self.words_of[:, 0] >= 0, logits, kind_logits[..., self.kind_of]), boxes

    def _predict_by_feat_single(
        self, cls_score: Tensor, bbox_pred: Tensor, img_meta: dict[str, Any], rescale: bool = True
    ) -> InstanceData:
        wanted = min(self.test_cfg.get("max_per_img", len(cls_score)), cls_score.numel())
        logits, places = cls_score.flatten().topk(wanted)
        boxes = bbox_cxcywh_to_xyxy(bbox_pred[places // len(self.kind_of)]).clamp(0, 1)
        boxes = boxes * boxes.new_tensor(img_meta["img_shape"][1::-1]).repeat(2)
        if rescale:
            boxes = boxes / boxes.new_tensor(img_meta["scale_factor"]).repeat(2)
        return InstanceData(
            bboxes=boxes, scores=logits.sigmoid(), labels=places % len(self.kind_of)
        )

    def as_regions(self, samples: SampleList) -> SampleList:
        """Copies whose ground truth has one instance for each region, with its kind and words."""
        joined = [copy.copy(sample) for sample in samples]
        for sample in joined:
            sample.gt_instances = one_per_region(sample.gt_instances, self.kind_of, self.words_of)
        return joined

    def loss(
        self,
        hidden_states: Tensor,
        references: list[Tensor],
        enc_outputs_class: Tensor,
        enc_outputs_coord: Tensor,
        batch_data_samples: SampleList,
        dn_meta: dict[str, int],
    ) -> dict[str, Tensor]:
        """`batch_data_samples` come from `as_regions`."""
        layers = map(super()._predict_layer, range(len(hidden_states)), hidden_states, references)
        logits, boxes = map(torch.stack, zip(*layers))
        truth = [sample.gt_instances for sample in batch_data_samples]
        metas = [sample.metainfo for sample in batch_data_samples]
        losses = self.loss_by_feat(
            logits, boxes, enc_outputs_class, enc_outputs_coord, truth, metas, dn_meta
        )
        if self.word_branch is not None:
            losses["loss_words"] = self._word_loss(hidden_states, boxes.detach(), truth, metas)
        return losses

    def _word_loss(
        self, states: Tensor, boxes: Tensor, truth: InstanceList, metas: list[dict[str, Any]]
    ) -> Tensor:
        """Summed over the layers. Each region counts once, however many queries cover it."""
        total, regions = states.new_zeros((), dtype=boxes.dtype), boxes.new_zeros(())
        log_scores = self._word_log_scores(states)
        for image, (own, meta) in enumerate(zip(truth, metas)):
            if not len(own):
                continue
            scale = boxes.new_tensor(meta["img_shape"][1::-1]).repeat(2)
            corners = bbox_cxcywh_to_xyxy(boxes[:, image]) * scale
            overlaps = bbox_overlaps(corners, own.bboxes.expand(len(corners), -1, -1))
            named = own.words[:, 0] >= 0
            covers = (overlaps == overlaps.amax(-1, keepdim=True)) & (overlaps >= _WORD_IOU) & named
            shares = covers / covers.sum(1, keepdim=True).clamp(min=1)
            total = total - (log_scores[:, image][..., own.words].sum(-1) * shares).sum()
            regions = regions + named.sum()
        # Keeps the word layer in the graph where no image has a region, or other ranks would wait.
        total = total + log_scores[0, 0, 0].sum() * 0
        return self.word_loss_weight * total / reduce_mean(regions).clamp(min=1)
