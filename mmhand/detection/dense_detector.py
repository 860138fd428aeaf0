"""A self-supervised backbone under the dense head."""

from typing import Any

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS as HOST_MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn import functional

from mmhand.detection.shape_groups import step_by_shape
from mmhand.registry import MODELS


@MODELS.register_module()
class DenseRegionDetector(BaseDetector):
    """Takes MG-HAD's data, and gives its outputs. `backbone` gives one map, and has a ``stride``."""

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        bbox_head: dict[str, Any],
        test_cfg: dict[str, Any] | None = None,
        **stock_options: Any,
    ) -> None:
        super().__init__(**stock_options)
        self.backbone, self.bbox_head = HOST_MODELS.build(backbone), HOST_MODELS.build(bbox_head)
        self.max_per_img = (test_cfg or {}).get("max_per_img", 100)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor]:
        return self.backbone(batch_inputs)

    def _training_features(self, images: Tensor, samples: SampleList) -> Tensor:
        """Stored features are of the picture alone, without the padding that its batch gave it."""
        shapes = [tuple(sample.img_shape) for sample in samples]
        if len(set(shapes)) == 1 or not getattr(self.backbone, "keeps_features", False):
            return self.extract_feat(images)[0]
        maps = [self.extract_feat(each[None, :, :h, :w])[0] for each, (h, w) in zip(images, shapes)]
        rows, columns = (max(each.shape[axis] for each in maps) for axis in (2, 3))
        return torch.cat(
            [functional.pad(m, (0, columns - m.shape[3], 0, rows - m.shape[2])) for m in maps]
        )

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        truth = [
            InstanceData(bboxes=own.bboxes / self.backbone.stride, labels=own.labels)
            for own in (sample.gt_instances for sample in batch_data_samples)
        ]
        return self.bbox_head.loss(self._training_features(batch_inputs, batch_data_samples), truth)

    def traceable_candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, candidates, classes), and corners in pixels."""
        scores, boxes = self.bbox_head(self.extract_feat(images)[0])
        return scores, boxes * self.backbone.stride

    def _forward(
        self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None
    ) -> tuple[Tensor, Tensor]:
        """As a DETR of one layer: logits, and centres and sides in shares of the input."""
        scores, boxes = self.traceable_candidates(batch_inputs)
        boxes = bbox_xyxy_to_cxcywh(boxes / boxes.new_tensor(batch_inputs.shape[:1:-1]).repeat(2))
        return scores.logit(1e-7)[None], boxes[None]

    def test_step(self, data: dict[str, Any]) -> SampleList:
        return step_by_shape(super().test_step, data)

    val_step = test_step

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        found = []
        for scores, boxes, sample in zip(
            *self.traceable_candidates(batch_inputs), batch_data_samples
        ):
            best, places = scores.flatten().topk(min(self.max_per_img, scores.numel()))
            limits = boxes.new_tensor(sample.img_shape[1::-1]).repeat(2)
            boxes = boxes[places // scores.shape[1]].clamp(min=0).minimum(limits)
            if rescale:
                boxes = boxes / boxes.new_tensor(sample.scale_factor).repeat(2)
            found.append(InstanceData(bboxes=boxes, scores=best, labels=places % scores.shape[1]))
        return self.add_pred_to_datasample(batch_data_samples, found)
