"""DINO's matching and losses for all layers at once, with one transfer to the host.

Throughout, L counts the decoder's layers plus the encoder's proposals, B images, Q queries,
C classes and G the batch's ground-truth boxes.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.models.dense_heads import DINOHead
from mmdet.models.losses import FocalLoss, GIoULoss, L1Loss, QualityFocalLoss
from mmdet.models.task_modules import BBoxL1Cost, FocalLossCost, HungarianAssigner, IoUCost
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps, bbox_xyxy_to_cxcywh
from mmdet.utils import InstanceList, reduce_mean
from scipy.optimize import linear_sum_assignment
from torch import Tensor


class Targets(NamedTuple):
    """The boxes of all images in one list."""

    labels: Tensor  # (G,)
    boxes_px: Tensor  # (G, 4) as x1, y1, x2, y2
    scale: Tensor  # (G, 4) width, height, width, height of each box's image
    image: np.ndarray  # (G,) which image each box is in

    @property
    def boxes(self) -> Tensor:
        """(G, 4) as cx, cy, w, h from 0 to 1."""
        return bbox_xyxy_to_cxcywh(self.boxes_px / self.scale)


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
    )


def _gather_targets(instances: InstanceList, metas: list[dict[str, Any]]) -> Targets:
    image = np.repeat(np.arange(len(instances)), [len(each) for each in instances])
    boxes = torch.cat([each.bboxes for each in instances])
    sizes = np.array([meta["img_shape"][1::-1] for meta in metas])
    scale = boxes.new_tensor(np.tile(sizes, 2)[image])
    return Targets(torch.cat([each.labels for each in instances]), boxes, scale, image)


@torch.no_grad()
def matching_costs(costs: list[Any], logits: Tensor, boxes: Tensor, targets: Targets) -> Tensor:
    """(G, L, Q): the cost of each query of a box's own image, in the box's own class alone."""
    focal, l1, iou = costs
    image = torch.as_tensor(targets.image, device=logits.device)
    p = logits[:, image, :, targets.labels].sigmoid()
    hit = -(p + focal.eps).log() * focal.alpha * (1 - p) ** focal.gamma
    miss = -(1 - p + focal.eps).log() * (1 - focal.alpha) * p**focal.gamma

    boxes = boxes.transpose(0, 1)[image]
    distance = (boxes - targets.boxes[:, None, None]).abs().sum(-1)
    boxes_px = bbox_cxcywh_to_xyxy(boxes) * targets.scale[:, None, None]
    truth = targets.boxes_px[:, None, None].expand_as(boxes_px)
    overlap = bbox_overlaps(boxes_px, truth, mode=iou.iou_mode, is_aligned=True)
    return focal.weight * (hit - miss) + l1.weight * distance - iou.weight * overlap


def _match(costs: Tensor, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The query and the ground-truth box of each layer's matches, both (L, matches)."""
    # A NaN here is in the loss too, where the training loop reports it with its samples.
    table = costs.nan_to_num(0.0, 0.0, 0.0).cpu().numpy()
    queries = [[np.empty(0, int)] for _ in range(table.shape[1])]
    truths = [[np.empty(0, int)] for _ in queries]
    for index in np.unique(image):
        own = np.flatnonzero(image == index)
        for layer in range(len(queries)):
            rows, columns = linear_sum_assignment(table[own, layer])
            truths[layer].append(own[rows])
            queries[layer].append(columns)
    return np.array([np.hstack(q) for q in queries]), np.array([np.hstack(t) for t in truths])


def _denoising_pairs(
    image: np.ndarray, layers: int, dn_meta: dict[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    """As `_match`: each group starts with one positive query for each of the image's boxes."""
    groups = dn_meta["num_denoising_groups"]
    place = np.arange(len(image)) - np.searchsorted(image, image)
    query = np.arange(groups)[:, None] * (dn_meta["num_denoising_queries"] // groups) + place
    return np.tile(query.ravel(), (layers, 1)), np.tile(np.arange(len(image)), (layers, groups))


def _layer_losses(
    head: DINOHead, logits: Tensor, boxes: Tensor, targets: Targets, pairs: tuple[Any, Any]
) -> Tensor:
    """(L, 3): each layer's class, L1 and GIoU loss."""
    indices = np.stack([targets.image[pairs[1]], *pairs])
    image, query, truth = torch.as_tensor(indices, device=logits.device)
    layer = torch.arange(len(logits), device=logits.device)[:, None]

    matched, scale = boxes[layer, image, query], targets.scale[truth]
    l1 = (matched - targets.boxes[truth]).abs().sum((1, 2)) * head.loss_bbox.loss_weight
    matched_px = bbox_cxcywh_to_xyxy(matched) * scale
    giou = bbox_overlaps(matched_px, targets.boxes_px[truth], "giou", True, head.loss_iou.eps)
    giou = (1 - giou).sum(1) * head.loss_iou.loss_weight

    positives = logits[layer, image, query, targets.labels[truth]]
    focal = _class_loss(head.loss_cls, logits, positives, matched_px, targets.boxes_px[truth])

    count = logits.new_full((), query.shape[1])
    shared = reduce_mean(count).clamp(min=1)
    for_classes = shared if head.sync_cls_avg_factor else count.clamp(min=1)
    # Keeps the box layers in the graph where no image has a box, or other ranks would wait.
    anchor = boxes[:, 0, :1].sum((1, 2)) * 0
    return torch.stack([focal / for_classes, l1 / shared + anchor, giou / shared], 1)


def _class_loss(
    loss: Any, logits: Tensor, positives: Tensor, boxes_px: Tensor, truth_px: Tensor
) -> Tensor:
    """(L,). Every logit is scored as a negative, and the few positives are then put right."""
    if type(loss) is FocalLoss:
        power, miss_weight = loss.gamma, 1 - loss.alpha
        hits = loss.alpha * _penalty(-positives, power)
    else:
        power, miss_weight = loss.beta, 1.0
        overlap = bbox_overlaps(boxes_px.detach(), truth_px, is_aligned=True)
        hits = F.binary_cross_entropy_with_logits(positives, overlap, reduction="none")
        hits = hits * (overlap - positives.sigmoid()).abs() ** power
    misses = _penalty(logits, power).sum((1, 2, 3)) - _penalty(positives, power).sum(1)
    return (miss_weight * misses + hits.sum(1)) * loss.loss_weight


def _penalty(logits: Tensor, gamma: float) -> Tensor:
    """The focal loss of a negative, before alpha."""
    return logits.sigmoid() ** gamma * F.softplus(logits)


def batched_losses(
    head: DINOHead,
    all_logits: Tensor,
    all_boxes: Tensor,
    encoder_logits: Tensor,
    encoder_boxes: Tensor,
    instances: InstanceList,
    metas: list[dict[str, Any]],
    dn_meta: dict[str, int],
) -> dict[str, Tensor]:
    """What ``DINOHead.loss_by_feat`` returns, under the same keys."""
    targets = _gather_targets(instances, metas)
    denoising = dn_meta["num_denoising_queries"]
    sizes = [denoising, all_logits.shape[2] - denoising]
    (dn_logits, logits), (dn_boxes, boxes) = all_logits.split(sizes, 2), all_boxes.split(sizes, 2)
    logits = torch.cat([logits, encoder_logits[None]])
    boxes = torch.cat([boxes, encoder_boxes[None]])

    costs = matching_costs(head.assigner.match_costs, logits, boxes, targets)
    matching = _layer_losses(head, logits, boxes, targets, _match(costs, targets.image))
    dn_pairs = _denoising_pairs(targets.image, len(dn_logits), dn_meta)
    denoised = _layer_losses(head, dn_logits, dn_boxes, targets, dn_pairs)

    layers = [f"d{index}." for index in range(len(all_logits) - 1)] + [""]
    prefixes = [*layers, "enc_", *(f"{layer}dn_" for layer in layers)]
    names = [f"{prefix}loss_{kind}" for prefix in prefixes for kind in ("cls", "bbox", "iou")]
    return dict(zip(names, torch.cat([matching, denoised]).flatten()))
