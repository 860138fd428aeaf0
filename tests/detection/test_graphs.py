"""A detector with CUDA graphs against one without, on a GPU and in imitation."""

import copy
import logging

import pytest
import torch
from mmdet.models.layers import DeformableDetrTransformerEncoderLayer

from mmhand.acceleration.canvas import backbone_suits_canvas
from mmhand.acceleration.graphs import Graphs
from mmhand.acceleration.replayable import Replayable
from mmhand.detection import MGHAD
from mmhand.detection.detector_graphs import token_filler
from mmhand.engine.precision import run_in_bf16
from tests.acceleration.test_touched_models import TOUCHES
from tests.detection.imitation_graphs import imitate_graphs
from tests.detection.models import (
    NEW_DECODER,
    NEW_DENOISER,
    OURS,
    SWIN,
    assert_same_training,
    batch,
    build,
)

EAGER = {"cuda_graphs": False}
BATCHES = [
    {},
    {"counts": (0, 3), "sizes": [(96, 130)] * 2},
    {"counts": (5, 1), "sizes": [(200, 150), (120, 170)]},
    {"counts": (7, 0)},
    {"counts": (0, 0)},
    {"counts": (1, 2), "sizes": [(128, 96), (99, 70)]},
    {},
]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if request.param == "cpu":
        imitate_graphs(monkeypatch)
    return request.param


def pair(device, *changes):
    return [build(OURS, NEW_DECODER, NEW_DENOISER, *changes, own).to(device) for own in ({}, EAGER)]


def test_training_is_the_eager_one_as_sizes_and_weights_change(device):
    graphed, eager = pair(device)
    for images in BATCHES:
        assert_same_training(graphed, eager, **images)
        with torch.no_grad():
            for own, other in zip(graphed.parameters(), eager.parameters()):
                own.copy_(other.add_(torch.randn_like(other), alpha=0.003))
    assert 0 < len(graphed.graphs.transformer) <= 4
    assert 0 < len(graphed.graphs.canvas) <= 3
    assert len(graphed.bbox_head.graphs)


@pytest.mark.parametrize(
    ("with_cp", "dropout"),
    [(False, 0), (True, 0), (True, 1e-12)],
    ids=["on the canvas", "checkpointed on the canvas", "checkpointed with dropout"],
)
def test_swin_with_a_recomputed_encoder_trains_as_the_plain_one(device, with_cp, dropout):
    swin = OURS, SWIN, {"backbone.drop_path_rate": 0.3}
    graphed = build(*swin, {"encoder.recompute": True, "backbone.with_cp": with_cp}).to(device)
    graphed.backbone.stages[0].blocks[0].ffn.layers[-1].p = dropout
    assert backbone_suits_canvas(graphed.backbone) is not bool(dropout)
    eager = build(*swin, EAGER, {"fast_backbone": False}, weights_of=graphed).to(device)
    eager.backbone.stages[0].blocks[0].ffn.layers[-1].p = dropout
    for images in BATCHES:
        assert_same_training(graphed, eager, **images)
    assert len(graphed.graphs.canvas) and len(graphed.graphs.transformer)


@pytest.mark.parametrize("backbone", [{}, SWIN], ids=["resnet", "swin"])
def test_predictions_are_the_eager_ones_and_outlive_the_next(device, backbone):
    def predictions(model):
        found = []
        for step, images in enumerate(BATCHES[:2] * 4):
            data = batch(model.eval(), **images)
            with torch.inference_mode() if step % 3 else torch.no_grad():
                found.append(model(data["inputs"] + step / 9, data["data_samples"], mode="tensor"))
        return found

    graphed, eager = pair(device, backbone)
    torch.testing.assert_close(predictions(graphed), predictions(eager), rtol=1e-3, atol=1e-3)
    assert len(graphed.graphs.backbone) == 2


@pytest.mark.gpu
def test_it_is_stock_dino_on_a_gpu_too(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    dino = build()
    ours = build(OURS, weights_of=dino).cuda()
    for images in BATCHES[:3]:
        assert_same_training(ours, dino.cuda(), **images)
    assert len(ours.graphs.transformer)


def test_a_replay_in_bf16_is_the_run_that_it_recorded(device):
    # Not against the eager model, whose other rounding would select other queries.
    replayed, direct = (pair(device)[0] for _ in range(2))
    for graphs in (direct.graphs.canvas, direct.graphs.transformer, direct.bbox_head.graphs):
        graphs.__init__("a part", patience=2)
    for model in (replayed, direct):
        run_in_bf16(model)
    for counts in ((2, 1), (1, 2)):
        images = {"counts": counts, "sizes": [(64, 64), (50, 60)]}
        assert_same_training(replayed, direct, looseness=10, **images)
    assert [len(model.graphs.transformer) for model in (replayed, direct)] == [1, 0]


@pytest.mark.parametrize("together", [False, True], ids=["accumulated", "two forward passes"])
def test_gradients_add_up_over_batches(device, together):
    gradients = []
    for model in pair(device):
        model.train()
        torch.manual_seed(0)
        losses = (sum(model(**batch(model, **each), mode="loss").values()) for each in BATCHES[:3])
        for loss in [sum(losses)] if together else losses:
            loss.backward()
        gradients.append(torch.cat([p.grad.ravel() for p in model.parameters() if p.requires_grad]))
    assert (gradients[0] - gradients[1]).norm() < 2e-3 * gradients[1].norm()


@pytest.mark.parametrize("change", ["loss weight", "frozen", "new weights", "copy"])
def test_a_change_to_the_model_is_followed(device, change):
    models = pair(device)
    assert_same_training(*models)
    for place, model in enumerate(models):
        if change == "loss weight":
            model.bbox_head.loss_bbox.loss_weight = 1.0
        elif change == "frozen":
            model.encoder.requires_grad_(False)
        else:
            model = models[place] = copy.deepcopy(model) if change == "copy" else model
            model.query_embedding.weight.data = 2 * model.query_embedding.weight.data
    assert_same_training(*models)


def test_a_second_backward_pass_is_refused_and_the_next_step_is_replayed(device):
    graphed, eager = pair(device)
    loss = sum(graphed.train()(**batch(graphed), mode="loss").values())
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="cuda_graphs=False"):
        loss.backward()
    assert_same_training(graphed, eager)


class OwnLayer(DeformableDetrTransformerEncoderLayer):
    pass


class OwnDetector(MGHAD):
    pass


@pytest.mark.parametrize("own", ["hook", "patch", "layer", "detector"])
def test_a_users_own_code_runs_eagerly(device, own):
    model = pair(device)[0]
    layer = model.encoder.layers[0]
    if own == "hook":
        layer.ffn.register_forward_hook(lambda *_: None)
    elif own == "patch":
        layer.ffn.forward = layer.ffn.forward
    elif own == "layer":
        layer.__class__ = OwnLayer
    else:
        model.__class__ = OwnDetector
    model(**batch(model), mode="loss")
    assert not len(model.graphs.transformer)


def test_filler_is_at_most_an_eighth_and_leaves_few_lengths():
    lengths = {tokens + token_filler(tokens) for tokens in range(4097, 32769)}
    assert len(lengths) == 24
    assert all(0 <= token_filler(tokens) <= tokens / 8 for tokens in range(1, 32769))


@pytest.mark.parametrize("touch", TOUCHES, ids=lambda touch: touch.__name__)
def test_a_model_that_is_touched_after_recording_is_followed(device, touch):
    graphed, eager = pair(device)
    assert_same_training(graphed, eager)
    assert_same_training(touch(graphed), touch(eager), looseness=10)


def counted(tokens):
    """A replay would skip this Python, and so scale by what the recording saw."""
    counted.calls += 1
    return (tokens * counted.calls,)


class WrongGradient(torch.autograd.Function):
    calls = 0

    @staticmethod
    def forward(ctx, tokens):
        return tokens * 2

    @staticmethod
    def backward(ctx, grad):
        WrongGradient.calls += 1
        return grad * (2 if WrongGradient.calls != 2 else 3)  # the second call is the recording


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (counted, "output 0 is 100% off"),
        (lambda tokens: (WrongGradient.apply(tokens),), "gradient 0 is 50% off"),
        (lambda tokens: (tokens * (1 + int(tokens.detach().sum() > 0)),), ""),
    ],
    ids=["output", "gradient", "waits for the device"],
)
def test_a_wrong_or_broken_recording_is_never_used(device, monkeypatch, function, cause):
    said, counted.calls, WrongGradient.calls = [], 0, 0
    monkeypatch.setattr("mmhand.acceleration.graphs.say_off", lambda *words: said.append(words))
    graphs, owner = Graphs("a part"), Replayable(torch.nn.Identity(), [], [], ())
    for _ in range(2):
        tokens = torch.ones(3, device=device, requires_grad=True)
        (result,) = graphs(function, [tokens], owner)
        result.sum().backward()
        expected = [counted.calls or 2] * 3
        assert result.tolist() == tokens.grad.tolist() == expected
    ((part, reason, level),) = said
    assert "a part" in part and cause in reason and level == logging.WARNING and not len(graphs)
    assert torch.rand(9, device=device).std() > 0
