"""DINO's head, with boxes in fp32 and the losses of all layers computed at once."""

from typing import Any

import torch
from mmdet.models.dense_heads import DINOHead
from mmdet.models.layers import inverse_sigmoid
from mmdet.structures import SampleList
from mmdet.utils import InstanceList
from mmengine.structures import InstanceData
from torch import Tensor

from mmhand.acceleration.graphs import Graphs
from mmhand.acceleration.notices import say_off
from mmhand.acceleration.replayable import can_replay, find_replayable
from mmhand.detection.batched_loss import (
    Targets,
    batched_losses,
    gather_targets,
    is_stock_recipe,
    named_losses,
)
from mmhand.detection.known_parts import KNOWN_PARTS
from mmhand.ops.assignment import stays_on_device
from mmhand.registry import MODELS

# The steps of the stock loss that the batched one stands in for.
_LOSS_STEPS = (
    "loss_by_feat_single",
    "get_targets",
    "_get_targets_single",
    "loss_dn",
    "_loss_dn_single",
    "get_dn_targets",
    "_get_dn_targets_single",
    "split_outputs",
)


@MODELS.register_module()
class MGHADHead(DINOHead):
    """Takes DINOHead's arguments.

    Args:
        batched_loss: match and score all layers together. It applies only to DINO's own recipe:
            another loss, matcher or cost, or a subclass's own step, gets the stock path.
    """

    test_cfg: dict[str, Any]

    def __init__(self, *, batched_loss: bool = True, **stock_options: Any) -> None:
        super().__init__(**stock_options)
        self.batched_loss = batched_loss
        self.graphs: Graphs | None = None  # the detector turns them on

    def _predict_layer(self, layer: int, state: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.cls_branches[layer](state).to(reference.dtype)
        return logits, (self.reg_branches[layer](state) + inverse_sigmoid(reference)).sigmoid()

    def forward(self, hidden_states: Tensor, references: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Class logits (layers, batch, queries, classes) and boxes (..., 4) as cx, cy, w, h."""
        layers = range(len(hidden_states))
        logits, boxes = zip(*map(self._predict_layer, layers, hidden_states, references))
        return torch.stack(logits), torch.stack(boxes)

    def predict(
        self,
        hidden_states: Tensor,
        references: list[Tensor],
        batch_data_samples: SampleList,
        rescale: bool = True,
    ) -> InstanceList:
        if type(self).forward is not MGHADHead.forward:
            return super().predict(hidden_states, references, batch_data_samples, rescale)
        last = len(hidden_states) - 1
        logits, boxes = self._predict_layer(last, hidden_states[last], references[last])
        metas = [sample.metainfo for sample in batch_data_samples]
        return self.predict_by_feat(logits[None], boxes[None], metas, rescale)

    def _predict_by_feat_single(
        self, cls_score: Tensor, bbox_pred: Tensor, img_meta: dict[str, Any], rescale: bool = True
    ) -> InstanceData:
        # With few queries and classes there may be fewer candidates than `max_per_img`.
        wanted = self.test_cfg.get("max_per_img", len(cls_score))
        self.test_cfg = {**self.test_cfg, "max_per_img": min(wanted, cls_score.numel())}
        return super()._predict_by_feat_single(cls_score, bbox_pred, img_meta, rescale)

    @property
    def uses_batched_loss(self) -> bool:
        unchanged = all(
            step not in vars(self) and getattr(type(self), step) is getattr(DINOHead, step)
            for step in _LOSS_STEPS
        )
        applies = unchanged and is_stock_recipe(self)
        if self.batched_loss and not applies:
            say_off(
                "The batched loss", "a loss, the matcher or a step of the head is not DINO's own"
            )
        return self.batched_loss and applies

    def loss_by_feat(self, *inputs: Any, **named_inputs: Any) -> dict[str, Tensor]:
        with torch.autocast(self.cls_branches[0].weight.device.type, enabled=False):
            if named_inputs or not self.uses_batched_loss:
                return super().loss_by_feat(*inputs, **named_inputs)
            *predicted, instances, metas, dn_meta = inputs
            targets = gather_targets(self, instances, metas, dn_meta, predicted[-1].shape[1])
            return named_losses(batched_losses(self, predicted, *targets))

    def loss(
        self,
        hidden_states: Tensor,
        references: list[Tensor],
        enc_outputs_class: Tensor,
        enc_outputs_coord: Tensor,
        batch_data_samples: SampleList,
        dn_meta: dict[str, int],
    ) -> dict[str, Tensor]:
        """The stock steps, as one CUDA graph where that is sure to be the same."""
        proposals = enc_outputs_class, enc_outputs_coord
        replayable = None
        if self.graphs is not None and can_replay(hidden_states) and self.uses_batched_loss:
            replayable = find_replayable(
                self, [self], {*KNOWN_PARTS, MGHADHead}, self.assigner.match_costs
            )
        instances = [sample.gt_instances for sample in batch_data_samples]
        sizes = max(map(len, instances)), enc_outputs_class.shape[1]
        if not (replayable and stays_on_device(hidden_states.device, *sizes)):
            return super().loss(hidden_states, references, *proposals, batch_data_samples, dn_meta)
        metas = [sample.metainfo for sample in batch_data_samples]
        targets, layout = gather_targets(self, instances, metas, dn_meta, sizes[1])
        layout = layout._replace(match_on_device=True)

        def losses(states: Tensor, anchors: Tensor, *others: Tensor) -> tuple[Tensor]:
            predicted = *self(states, anchors.unbind()), *others[:2]
            with torch.autocast(states.device.type, enabled=False):
                return (batched_losses(self, predicted, Targets(*others[2:]), layout),)

        inputs = hidden_states, torch.stack(references), *proposals, *targets
        assert self.graphs is not None
        return named_losses(*self.graphs(losses, inputs, replayable, layout))
