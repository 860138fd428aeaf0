"""What the usual test pipeline of a detector does to a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmhand.pipelines.step import Results, Step


class Resize(Step):
    """Gives the pixels and the ``scale_factor`` of mmdet's, with its default interpolation."""

    def __init__(self, *, scale: Sequence[int], keep_ratio: bool = False) -> None:
        self.scale, self.keep_ratio = scale, keep_ratio

    def transform(self, results: Results) -> Results:
        old, new = results["img"].shape[1::-1], self.scale
        if self.keep_ratio:
            factor = min(max(new) / max(old), min(new) / min(old))
            new = [max(int(side * factor + 0.5), 1) for side in old]
        image = cv2.resize(results["img"], new)
        return {**results, "img": image, "scale_factor": np.divide(new, old)}


def frame_info(frame: np.ndarray) -> Results:
    """What a pipeline starts from for an RGB frame, as for one with no labels in `mmhand test`."""
    height, width = frame.shape[:2]
    info = {"img_path": None, "img_id": 0, "instances": [], "height": height, "width": width}
    return {**info, "img": cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)}
