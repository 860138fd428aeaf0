"""Coarse-fine contrastive denoising (MG-HAD's Section 4.3)."""

from typing import Any, Literal

import numpy as np
import torch
from mmdet.models.layers import CdnQueryGenerator
from mmdet.structures import SampleList
from torch import Tensor

from mmhand.acceleration.transfers import upload
from mmhand.labels.triplets import REGIONS
from mmhand.registry import MODELS

Granularity = Literal["coarse", "fine", "mixed"]


@MODELS.register_module()
class CoarseFineCdnQueryGenerator(CdnQueryGenerator):
    """DINO's denoising queries, with each label noised towards a chosen granularity.

    Args:
        coarse_to: where a coarse label's noise is drawn from. The defaults are Eq. 3; the other
            rows of Table 13 are ("fine", "coarse") and ("mixed", "coarse").
        fine_to: the same for a fine label.
        num_coarse: how many classes, from id 0, are coarse.
    """

    def __init__(
        self,
        *,
        coarse_to: Granularity = "fine",
        fine_to: Granularity = "mixed",
        num_coarse: int = len(REGIONS),
        **stock_options: Any,
    ) -> None:
        super().__init__(**stock_options)
        self.num_coarse = num_coarse
        every = range(self.num_classes)
        pools = {"coarse": every[:num_coarse], "fine": every[num_coarse:], "mixed": every}
        for choice in (coarse_to, fine_to):
            if choice not in pools:
                raise ValueError(f"noise is drawn from one of {list(pools)}, not {choice!r}")
        # Data with one granularity has no other to draw from.
        self.coarse_pool, self.fine_pool = pools[coarse_to] or every, pools[fine_to] or every

    def __call__(self, batch_data_samples: SampleList) -> tuple[Any, ...]:
        """DINO's steps, with the boxes counted on the host, so that none waits for the device."""
        truth = [sample.gt_instances for sample in batch_data_samples]
        labels = torch.cat([each.labels for each in truth])
        counts = [len(each) for each in truth]
        image = torch.from_numpy(np.repeat(np.arange(len(counts)), counts))
        sizes = torch.tensor([sample.img_shape[1::-1] for sample in batch_data_samples]).tile(2)
        boxes = torch.cat([each.bboxes for each in truth]) / upload(sizes[image], labels.device)

        groups = self.get_num_groups(max(counts))
        label_queries = self.generate_dn_label_query(labels, groups)
        box_queries = self.generate_dn_bbox_query(boxes, groups)
        queries = self.collate_dn_queries(label_queries, box_queries, image, len(truth), groups)
        meta = {"num_denoising_queries": 2 * groups * max(counts), "num_denoising_groups": groups}
        return *queries, self.generate_dn_mask(max(counts), groups, labels.device), meta

    def collate_dn_queries(
        self, labels: Tensor, boxes: Tensor, image: Tensor, batch_size: int, num_groups: int
    ) -> tuple[Tensor, ...]:
        """(2 * groups * boxes, ...) to (batch, 2 * groups * most boxes, ...). `image` is on the host."""
        most = int(image.bincount(minlength=1).max())
        length = 2 * num_groups * most
        first = image * length + torch.arange(len(image)) - torch.searchsorted(image, image)
        places = upload(
            (first + most * torch.arange(2 * num_groups)[:, None]).ravel(), boxes.device
        )
        return tuple(
            each.new_zeros(batch_size * length, each.shape[1])
            .index_copy(0, places, each)
            .view(batch_size, length, each.shape[1])
            for each in (labels, boxes)
        )

    def noise_labels(self, labels: Tensor) -> Tensor:
        """Eq. 3, on the same share of labels as DINO."""
        for_coarse, for_fine = (
            torch.randint_like(labels, pool.start, pool.stop)
            for pool in (self.coarse_pool, self.fine_pool)
        )
        noise = torch.where(labels < self.num_coarse, for_coarse, for_fine)
        chosen = torch.rand(labels.shape, device=labels.device) < self.label_noise_scale / 2
        return torch.where(chosen, noise, labels)

    def generate_dn_label_query(self, gt_labels: Tensor, num_groups: int) -> Tensor:
        return self.label_embedding(self.noise_labels(gt_labels.repeat(2 * num_groups)))

    def generate_dn_mask(self, max_num_target: int, num_groups: int, device: Any) -> Tensor:
        """DINO's mask, without its loop over groups."""
        group_size = max(2 * max_num_target, 1)
        denoising = 2 * max_num_target * num_groups
        index = torch.arange(denoising + self.num_matching_queries, device=device)
        return (index < denoising) & (index[:, None] // group_size != index // group_size)
