"""The motion prior for a stock recogniser, such as TSN or SlowFast."""

from typing import Any

import torch
from mmaction.models import BaseHead
from mmaction.registry import MODELS as HOST_MODELS
from mmaction.utils import SampleList
from torch import Tensor, nn

from mmhand.recognition.recognizer import joined
from mmhand.registry import MODELS

_POOLING_OPTIONS = ("spatial_type", "temporal_type", "consensus", "init_std")


@MODELS.register_module()
class BMPHead(BaseHead):
    """Classifies pooled features together with the gated priors, and adds the Proxy-NCA loss.

    It is a head because a stock recogniser gives its neck the data samples in training only.
    It always pools by the mean, so the pooling options of the head that it replaces may stay.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        in_channels: int,
        neck: dict[str, Any] | None = None,
        loss_proxy: dict[str, Any] | None = None,
        dropout_ratio: float = 0.5,
        **stock_options: Any,
    ) -> None:
        options = {
            key: value for key, value in stock_options.items() if key not in _POOLING_OPTIONS
        }
        super().__init__(num_classes, in_channels, **{"average_clips": "prob", **options})
        self.neck = HOST_MODELS.build(
            {"type": "mmhand.BMPNeck", "context_dims": in_channels, **(neck or {})}
        )
        sizes = {"num_classes": num_classes, "embed_dims": self.neck.out_dims}
        self.loss_proxy = HOST_MODELS.build(
            {"type": "mmhand.ProxyNCALoss", **(loss_proxy or {}), **sizes}
        )
        self.dropout = nn.Dropout(dropout_ratio)
        self.classify = nn.Linear(in_channels + self.neck.out_dims, num_classes)

    def forward(
        self, features: Any, data_samples: SampleList, num_segs: int = 1, **unused: Any
    ) -> tuple[Tensor, Tensor]:
        """Logits (views, classes) and the motion embedding (views, dims); a sample's views adjoin.

        `features` is (views * num_segs, channels, ...), or one such tensor for each pathway.
        """
        pathways = features if isinstance(features, tuple | list) else [features]
        pooled = torch.cat([each.reshape(*each.shape[:2], -1).mean(2) for each in pathways], 1)
        context = pooled.unflatten(0, (-1, num_segs)).mean(1)
        buffers = joined(data_samples, "motion_buffers")
        motion = self.neck(context, buffers.repeat_interleave(len(context) // len(buffers), 0))
        return self.classify(torch.cat([self.dropout(context), motion], 1)).float(), motion

    def loss(self, features: Any, data_samples: SampleList, **options: Any) -> dict[str, Tensor]:
        logits, motion = self(features, data_samples, **options)
        proxy = self.loss_proxy(motion, joined(data_samples, "gt_label"))
        return {**self.loss_by_feat(logits, data_samples), "loss_proxy": proxy}

    def predict(self, features: Any, data_samples: SampleList, **options: Any) -> SampleList:
        return self.predict_by_feat(self(features, data_samples, **options)[0], data_samples)
