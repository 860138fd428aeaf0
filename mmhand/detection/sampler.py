"""Shows the frames of rare classes more often, in an epoch of the usual length."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmengine.dataset import DefaultSampler

from mmhand.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class RareClassSampler(DefaultSampler):
    """LVIS's repeat factors as weights. MMEngine's ClassBalancedDataset lengthens the epoch.

    Args:
        rare_below: a frame whose rarest class is in a smaller share f of the frames is drawn
            ``sqrt(rare_below / f)`` times as often as one of common classes alone.
    """

    def __init__(self, dataset: Any, *, rare_below: float = 0.2, **stock_options: Any) -> None:
        super().__init__(dataset, **stock_options)
        # Not `get_cat_ids`, which MMEngine's wrappers lack.
        infos = map(dataset.get_data_info, range(len(dataset)))
        classes = [{each["bbox_label"] for each in info["instances"]} for info in infos]
        frames = Counter(label for own in classes for label in own)
        rarest = [min((frames[label] for label in own), default=len(classes)) for own in classes]
        self.weights = np.sqrt(rare_below * len(classes) / np.array(rarest)).clip(min=1)

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        order = (rng.permutation if self.shuffle else np.arange)(len(self.weights))
        edges = self.weights[order].cumsum()
        # Evenly spaced draws: each frame comes up within one of its expected number of times.
        draws = (np.arange(len(order)) + rng.random()) * edges[-1] / len(order)
        chosen = order[np.searchsorted(edges[:-1], draws, side="right")]
        return iter(chosen[list(super().__iter__())].tolist())
