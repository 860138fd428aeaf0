"""mmdet's preprocessor, able to run while the GPU is still busy with the step before."""

from typing import Any

from mmdet.models import DetDataPreprocessor

from mmhand.acceleration.transfers import upload
from mmhand.registry import MODELS


@MODELS.register_module()
class FramePreprocessor(DetDataPreprocessor):
    """Takes DetDataPreprocessor's arguments, and gives its results."""

    def __init__(self, *, non_blocking: bool = True, **stock_options: Any) -> None:
        super().__init__(non_blocking=non_blocking, **stock_options)
        # The stock swap indexes with a list, whose trip to the device waits for all queued work.
        self.swaps_channels: bool = vars(self)["_channel_conversion"]
        self._channel_conversion = False

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        images = [upload(image, self.device) for image in data["inputs"]]
        if self.swaps_channels:
            images = [image.flip(0) for image in images]
        return super().forward({**data, "inputs": images}, training)
