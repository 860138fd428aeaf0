"""A flip that knows a left hand from a right one."""

from typing import Any

from mmdet.datasets.transforms import RandomFlip

from mmhand.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LabelAwareFlip(RandomFlip):
    """Mirrors a frame left to right and swaps its labels, if every one of them has a mirror class.

    Needs ``mirror_ids`` from `FHAKitchensDataset`, and comes after ``LoadAnnotations``.
    """

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(prob=float(prob), direction="horizontal")

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        mirrored = results["mirror_ids"][results["gt_bboxes_labels"]]
        if (mirrored < 0).any():
            return {**results, "flip": False, "flip_direction": None}
        results = super().transform(results)
        if results["flip"]:
            results["gt_bboxes_labels"] = mirrored
        return results
