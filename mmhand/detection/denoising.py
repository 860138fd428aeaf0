"""Coarse-fine contrastive denoising (MG-HAD's Section 4.3)."""

from typing import Any, Literal

import torch
from mmdet.models.layers import CdnQueryGenerator
from torch import Tensor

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
