"""The first step of a detector's pipeline, in training, testing and predicting alike."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import LoadImageFromFile

from mmhand.media.images import is_deep_image, read_image
from mmhand.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LoadImage(LoadImageFromFile):
    """Takes LoadImageFromFile's arguments. A BGR ``img`` that is there already is used as it is.

    Of a 16-bit file mmcv keeps the high byte, which leaves 12-bit values almost black.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any] | None:
        image = results.get("img")
        if image is None:
            path = Path(results["img_path"])
            if not (path.is_file() and is_deep_image(path)):
                return super().transform(results)
            image = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2BGR)
        if self.color_type == "grayscale":
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        image = image.astype(np.float32) if self.to_float32 else image
        return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}
