"""Keeps an image's detections free of the other images in its batch."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

Batch = dict[str, Any]


def step_by_shape(step: Callable[[Batch], list[Any]], batch: Batch) -> list[Any]:
    """Call a model's ``test_step`` once for each shape, so that no image is padded for another."""
    groups = defaultdict(list)
    for place, image in enumerate(batch["inputs"]):
        groups[image.shape].append(place)
    if len(groups) == 1:
        return step(batch)
    found: dict[int, Any] = {}
    for places in groups.values():
        group = {key: [values[place] for place in places] for key, values in batch.items()}
        found.update(zip(places, step(group)))
    return [found[place] for place in sorted(found)]
