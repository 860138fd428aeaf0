"""DINO's matching and losses for all layers at once, with nothing that waits for the device.

Throughout, L counts the decoder's layers plus the encoder's proposals, B images, Q queries,
C classes and G the batch's ground-truth boxes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.models.dense_heads import DINOHead
from mmdet.models.losses import FocalLoss, GIoULoss, L1Loss, QualityFocalLoss
from mmdet.models.task_modules import BBoxL1Cost, FocalLossCost, HungarianAssigner, IoUCost
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from mmdet.utils import InstanceList, reduce_mean
from torch import Tensor

from mmhand.acceleration.transfers import upload
from mmhand.ops.assignment import assign


class Targets(NamedTuple):
    """The boxes of all images in one list."""

    labels: Tensor  # (G,)
    boxes_px: Tensor  # (G, 4) as x1, y1, x2, y2
    scale: Tensor  # (G, 4) width, height, width, height of each box's image
    image: Tensor  # (G,) which image each box is in
    bounds: Tensor  # (B + 1,) where each image's boxes start
    divisors: Tensor  # (2, 3) of the matching and the denoising queries' three losses

    @property
    def boxes(self) -> Tensor:
        """(G, 4) as cx, cy, w, h from 0 to 1."""
        return bbox_xyxy_to_cxcywh(self.boxes_px / self.scale)


class Layout(NamedTuple):
    """The denoising queries come first, in `groups` of one size."""

    denoising: int
    groups: int
    match_on_device: bool = False


def is_stock_recipe(head: DINOHead) -> bool:
    """Whether the head's losses and matcher are exactly those that this module reproduces."""
    losses = head.loss_cls, head.loss_bbox, head.loss_iou
    if type(getattr(head, "assigner", None)) is not HungarianAssigner:
        return False
    costs = head.assigner.match_costs
    return (
        type(losses[0]) in (FocalLoss, QualityFocalLoss)
        and tuple(map(type, losses[1:])) == (L1Loss, GIoULoss)
        and all(loss.reduction == "mean" for loss in losses)
        and not head.loss_cls.activated
        and head.bg_cls_weight == 0
        and tuple(map(type, costs)) == (FocalLossCost, BBoxL1Cost, IoUCost)
        and not costs[0].binary_input
        and costs[1].box_format == "xywh"
        and costs[2].iou_mode in ("iou", "giou")
    )


def gather_targets(
    head: DINOHead,
    instances: InstanceList,
    metas: list[dict[str, Any]],
    dn_meta: dict[str, int],
    queries: int,
) -> tuple[Targets, Layout]:
    """All that needs the host or other ranks, so that the rest can be a CUDA graph."""
    counts = np.array([len(each) for each in instances])
    image = np.repeat(np.arange(len(instances)), counts)
    boxes = torch.cat([each.bboxes for each in instances])
    sizes = np.array([meta["img_shape"][1::-1] for meta in metas])
    groups, device = dn_meta["num_denoising_groups"], boxes.device

    matches = upload([np.minimum(counts, queries).sum(), groups * len(image)], device, boxes.dtype)
    shared = reduce_mean(matches)
    divisors = torch.stack([shared if head.sync_cls_avg_factor else matches, shared, shared], 1)
    targets = Targets(
        torch.cat([each.labels for each in instances]),
        boxes,
        upload(np.tile(sizes, 2)[image], device, boxes.dtype),
        upload(image, device),
        upload(np.r_[0, counts.cumsum()], device),
        divisors.clamp(min=1),
    )
    return targets, Layout(dn_meta["num_denoising_queries"], groups)


def _overlaps(first: Tensor, second: Tensor, eps: float = 1e-6) -> dict[str, Tensor]:
    """mmdet's aligned "iou" and "giou" of (..., 4) corners. Its own copies `eps` from the host."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (other_low, other_high) = first.chunk(2, -1), second.chunk(2, -1)
    shared = area(low.maximum(other_low), high.minimum(other_high))
    union = (area(low, high) + area(other_low, other_high) - shared).clamp(min=eps)
    hull = area(low.minimum(other_low), high.maximum(other_high)).clamp(min=eps)
    iou = shared / union
    return {"iou": iou, "giou": iou - (hull - union) / hull}


@torch.no_grad()
def matching_costs(costs: list[Any], logits: Tensor, boxes: Tensor, targets: Targets) -> Tensor:
    """(G, L, Q): the cost of each query of a box's own image, in the box's own class alone."""
    focal, l1, iou = costs
    p = logits[:, targets.image, :, targets.labels].sigmoid()
    hit = -(p + focal.eps).log() * focal.alpha * (1 - p) ** focal.gamma
    miss = -(1 - p + focal.eps).log() * (1 - focal.alpha) * p**focal.gamma

    boxes = boxes.transpose(0, 1)[targets.image]
    distance = (boxes - targets.boxes[:, None, None]).abs().sum(-1)
    boxes_px = bbox_cxcywh_to_xyxy(boxes) * targets.scale[:, None, None]
    overlap = _overlaps(boxes_px, targets.boxes_px[:, None, None])[iou.iou_mode]
    return focal.weight * (hit - miss) + l1.weight * distance - iou.weight * overlap


def _layer_losses(
    head: DINOHead, logits: Tensor, boxes: Tensor, targets: Targets, query: Tensor
) -> Tensor:
    """(L, 3): the sums of each layer's class, L1 and GIoU loss.

    `query` is (L, groups, G): which query stands for each box, or -1.
    """
    is_matched = query >= 0
    place = (targets.image * logits.shape[2] + query.clamp(min=0)).flatten(1)

    def total(each: Tensor) -> Tensor:
        return (each * is_matched).sum((1, 2))

    matched = boxes.flatten(1, 2).take_along_dim(place[..., None], 1).view(*query.shape, 4)
    l1 = total((matched - targets.boxes).abs().sum(-1))
    matched_px = bbox_cxcywh_to_xyxy(matched) * targets.scale
    overlaps = _overlaps(matched_px, targets.boxes_px, head.loss_iou.eps)

    place = place.view(query.shape) * logits.shape[3] + targets.labels
    positives = logits.flatten(1).gather(1, place.flatten(1)).view(query.shape)
    misses, corrections = _class_loss(head.loss_cls, logits, positives, overlaps["iou"].detach())
    sums = misses + total(corrections), l1, total(1 - overlaps["giou"])
    losses = head.loss_cls, head.loss_bbox, head.loss_iou
    return torch.stack([each * loss.loss_weight for each, loss in zip(sums, losses)], 1)


def _class_loss(loss: Any, logits: Tensor, positives: Tensor, iou: Tensor) -> tuple[Tensor, Tensor]:
    """Each layer's loss were every logit a negative, and what each positive changes in that."""
    if type(loss) is FocalLoss:
        power, miss_weight = loss.gamma, 1 - loss.alpha
        hits = loss.alpha * _penalty(-positives, power)
    else:
        power, miss_weight = loss.beta, 1.0
        hits = F.binary_cross_entropy_with_logits(positives, iou, reduction="none")
        hits = hits * (iou - positives.sigmoid()).abs() ** power
    misses = _penalty(logits, power).sum((1, 2, 3))
    return miss_weight * misses, hits - miss_weight * _penalty(positives, power)


def _penalty(logits: Tensor, gamma: float) -> Tensor:
    """The focal loss of a negative, before alpha."""
    return logits.sigmoid() ** gamma * F.softplus(logits)


def batched_losses(
    head: DINOHead, predicted: Sequence[Tensor], targets: Targets, layout: Layout
) -> Tensor:
    """(2 L - 1, 3): the matching queries' three losses in each layer, then the denoising ones'."""
    all_logits, all_boxes, encoder_logits, encoder_boxes = predicted
    sizes = [layout.denoising, all_logits.shape[2] - layout.denoising]
    (dn_logits, logits), (dn_boxes, boxes) = all_logits.split(sizes, 2), all_boxes.split(sizes, 2)
    logits = torch.cat([logits, encoder_logits[None]])
    boxes = torch.cat([boxes, encoder_boxes[None]])

    costs = matching_costs(head.assigner.match_costs, logits, boxes, targets)
    query = assign(costs, targets.bounds, layout.match_on_device)
    matching = _layer_losses(head, logits, boxes, targets, query[:, None])

    # Each group starts with one positive query for each of the image's boxes.
    place = torch.arange(len(targets.image), device=query.device) - targets.bounds[targets.image]
    group = torch.arange(layout.groups, device=query.device)[:, None]
    query = (group * (layout.denoising // layout.groups) + place).expand(len(dn_logits), -1, -1)
    denoised = _layer_losses(head, dn_logits, dn_boxes, targets, query)
    return torch.cat([matching / targets.divisors[0], denoised / targets.divisors[1]])


def named_losses(table: Tensor) -> dict[str, Tensor]:
    """`batched_losses` under the keys of ``DINOHead.loss_by_feat``."""
    layers = [f"d{index}." for index in range(len(table) // 2 - 1)] + [""]
    prefixes = [*layers, "enc_", *(f"{layer}dn_" for layer in layers)]
    names = [f"{prefix}loss_{kind}" for prefix in prefixes for kind in ("cls", "bbox", "iou")]
    return dict(zip(names, table.flatten()))
