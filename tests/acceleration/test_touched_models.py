"""What other tools do to a model leaves each fast path equal to the plain one."""

import copy

import pytest
import torch
from mmcv.cnn import fuse_conv_bn
from mmengine.model import ExponentialMovingAverage, convert_sync_batchnorm

from mmhand.acceleration import notices
from tests.detection import models
from tests.recognition.test_recognizer import build as build_recognizer


def averaged(model):
    average = ExponentialMovingAverage(model, momentum=0.5, update_buffers=True)
    average.update_parameters(model)
    with torch.no_grad():
        for tensor in model.backbone.state_dict().values():
            tensor.copy_(tensor * 1.05)
    average.update_parameters(model)
    return average.module.requires_grad_()


def copied(model):
    twin = copy.deepcopy(model)
    for tensor in model.state_dict().values():
        tensor.zero_()  # the copy must not lean on the original
    return twin


def unfrozen(model):
    model.backbone.norm_eval, model.backbone.frozen_stages = False, -1
    return model.requires_grad_().train()


def hooked(model):
    for layer in model.backbone.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].clamp(min=-0.1))
    return model


TOUCHES = [fuse_conv_bn, convert_sync_batchnorm, copied, averaged, unfrozen, hooked]


@pytest.mark.parametrize("touch", TOUCHES, ids=lambda touch: touch.__name__)
@pytest.mark.parametrize("backbone", [{}, models.SWIN], ids=["resnet", "swin"])
def test_the_detector_learns_as_dino_does(touch, backbone):
    dino = models.build(backbone)
    ours = models.build(backbone, models.OURS, weights_of=dino)
    dino, ours = touch(dino), touch(ours)
    models.assert_same_training(ours, dino, looseness=10)


@pytest.mark.parametrize("touch", TOUCHES, ids=lambda touch: touch.__name__)
def test_the_recognisers_backbone_gives_the_plain_features(touch):
    frames = torch.randint(256, (4, 32, 48, 3), dtype=torch.uint8)
    fast, plain = (touch(build_recognizer(fast_backbone=on).eval()) for on in (True, False))
    expected = plain.frame_features(frames)
    assert (fast.frame_features(frames) - expected).norm() < 1e-4 * expected.norm()


def test_a_fast_path_that_turns_itself_off_says_why_once(monkeypatch):
    lines = []
    monkeypatch.setattr(notices, "print_log", lambda line, *_, **__: lines.append(line))
    notices.say_off.cache_clear()
    model = models.build(models.OURS)
    models.losses_and_gradients(model)
    assert lines == []
    model = fuse_conv_bn(models.build(models.OURS, {"bbox_head.loss_bbox.type": "SmoothL1Loss"}))
    for _ in range(2):
        models.losses_and_gradients(model)
    assert [line.split(" is off, since ")[0] for line in lines] == [
        "Folding BatchNorm",
        "The batched loss",
    ]
