"""A stand-in for mmcv's compiled extension, with the operators that common detectors call.

The signatures are those of mmcv's calls; most of them fill tensors that the caller made.
"""

from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
import torchvision
from torch import Tensor

from .python_changes import restore_find_loader  # this package has two names


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


def _roi_align(features: Tensor, rois: Tensor, options: dict[str, Any]) -> Tensor:
    if options["pool_mode"] != 1:
        _unavailable("roi_align with pool_mode='max'")()
    return torchvision.ops.roi_align(
        features.float(),
        rois.float(),
        (options["aligned_height"], options["aligned_width"]),
        options["spatial_scale"],
        options["sampling_ratio"],
        options["aligned"],
    )


def roi_align_forward(
    features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **options: Any
) -> None:
    output.copy_(_roi_align(features, rois, options))


def roi_align_backward(
    grad: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, grad_input: Tensor, **options: Any
) -> None:
    # Average pooling is linear, so its gradient is the same at any input.
    grad_input.copy_(_gradient(lambda zeros: _roi_align(zeros, rois, options), grad_input, grad))


def _focal_loss(
    logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float
) -> Tensor:
    targets = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    loss = torchvision.ops.sigmoid_focal_loss(logits.float(), targets.float(), alpha, gamma)
    return loss * weight[labels, None] if weight.numel() else loss


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(logits, labels, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    grad_input.copy_(
        _gradient(lambda x: _focal_loss(x, labels, weight, gamma, alpha).sum(), logits, None)
    )


def _gradient(function: Callable[[Tensor], Tensor], at: Tensor, grad: Tensor | None) -> Tensor:
    with torch.enable_grad():
        point = at.detach().float().requires_grad_()
        return torch.autograd.grad(function(point), point, grad)[0]


def ms_deform_attn_forward(*inputs: Tensor, im2col_step: int) -> Tensor:
    from mmhand.ops.deform_attn import deformable_attention

    return deformable_attention(*inputs)


def ms_deform_attn_backward(*tensors: Tensor, im2col_step: int) -> None:
    from mmhand.ops.deform_attn import deformable_attention_backward

    for output, grad in zip(tensors[6:], deformable_attention_backward(*tensors[:6])):
        output.copy_(grad)


def _unavailable(name: str) -> Callable[..., None]:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"The operator {name} needs a compiled mmcv, and this is mmcv-lite. Replace it: "
            "pip uninstall mmcv-lite, then build or install mmcv 2.1.0 for your torch."
        )

    return refuse


def _stand_in() -> ModuleType:
    def any_other_operator(name: str) -> Callable[..., None]:
        if name.startswith("__"):
            raise AttributeError(name)
        return _unavailable(name)

    operators: tuple[Callable[..., Any], ...] = (
        nms,
        roi_align_forward,
        roi_align_backward,
        sigmoid_focal_loss_forward,
        sigmoid_focal_loss_backward,
        ms_deform_attn_forward,
        ms_deform_attn_backward,
    )
    module = ModuleType("mmcv._ext")
    vars(module).update({op.__name__: op for op in operators}, __getattr__=any_other_operator)
    for name in ("get_compiler_version", "get_compiling_cuda_version"):
        vars(module)[name] = lambda: "n/a"  # what mmcv's `collect_env` says of mmcv-lite
    return module


def supply_extension(module: ModuleType) -> str | None:
    """Only mmcv's own loader gets it: a program that looks for ``mmcv._ext`` still finds none."""
    restore_find_loader(module)
    if find_spec("mmcv._ext") is not None:
        return None
    stock, stand_in = module.load_ext, _stand_in()

    def load_ext(name: str, funcs: list[str]) -> ModuleType:
        return stand_in if name == "_ext" else stock(name, funcs)

    vars(module)["load_ext"] = load_ext
    return "supplies NMS, RoIAlign, focal loss and deformable attention"
