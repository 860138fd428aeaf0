import math

import pytest
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine import DefaultScope

from mmhand.apis import load_config, with_classes
from mmhand.engine.precision import run_in_bf16
from mmhand.recognition import (
    BMPNeck,
    ClipDataPreprocessor,
    HandTypeHead,
    ObjectHead,
    ProxyNCALoss,
    heads,
)
from mmhand.recognition.preprocessor import colour_matrix

LABELS = {"classes": ["a", "b", "c"], "objects": ["x", "y"], "hand_types": ["fist", "pinch"]}


def build(**changes):
    cfg = with_classes(load_config("bmp_tiny"), LABELS)
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmaction"):
        model = MODELS.build({**cfg.model, **changes})
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if "running" in name:
                tensor += torch.rand_like(tensor) * 0.03  # more would leave every ReLU at 0
    return model


def video(seed, lengths):
    generator, frames = torch.Generator().manual_seed(seed), sum(lengths)
    sample = ActionDataSample(metainfo={"clip_lengths": lengths}).set_gt_label(seed % 3)
    sample.motion_buffers = torch.randn(len(lengths), 2, 512, generator=generator)
    sample.gt_objects, sample.gt_hand_types = (
        torch.ones(frames, 2),
        torch.zeros(frames, dtype=torch.long),
    )
    return torch.randint(256, (frames, 32, 48, 3), dtype=torch.uint8, generator=generator), sample


def collate(*videos):
    return {
        "inputs": [frames for frames, _ in videos],
        "data_samples": [sample for _, sample in videos],
    }


@torch.no_grad()
def scores(model, *videos):
    return [sample.pred_score for sample in model.eval().test_step(collate(*videos))]


def losses_and_gradients(model):
    torch.manual_seed(1)
    losses = model.train()(
        **model.data_preprocessor(collate(video(0, [3]), video(1, [9])), True), mode="loss"
    )
    return losses, torch.autograd.grad(sum(losses.values()), list(model.parameters()))


def test_padding_changes_nothing_and_never_reaches_the_backbone():
    model, frames_seen = build(), []
    alone = scores(model, video(0, [3]))[0]
    model.backbone.register_forward_pre_hook(lambda _, inputs: frames_seen.append(len(inputs[0])))
    torch.testing.assert_close(scores(model, video(0, [3]), video(1, [14]))[0], alone)
    assert sum(frames_seen) == 17


def test_a_videos_clips_vote():
    model, (frames, sample) = build(), video(0, [8, 5])
    halves = []
    for clip, buffers in zip(frames.split([8, 5]), sample.motion_buffers):
        halves.append((clip, video(0, [len(clip)])[1]))
        halves[-1][1].motion_buffers = buffers[None]
    first, second = scores(model, *halves)
    assert not torch.allclose(first, second, atol=1e-4)
    torch.testing.assert_close(scores(model, (frames, sample))[0], (first + second) / 2)


def test_the_local_transformer_keeps_to_its_window():
    model, features = build(), torch.randn(1, 10, 128, requires_grad=True)
    outputs = model.encode_clips(features, torch.ones(1, 10, dtype=bool), torch.zeros(1, 2, 512))
    (gradient,) = torch.autograd.grad(outputs["objects"][0, 5, 0], features)
    assert gradient[0].any(1).nonzero().flatten().tolist() == [4, 5, 6, 7]


def test_the_fast_backbone_has_the_plain_ones_losses_and_gradients():
    model = build()
    assert torch.nn.BatchNorm2d not in map(type, model.backbone.modules())
    fast, plain = losses_and_gradients(model), losses_and_gradients(build(fast_backbone=False))
    assert set(fast[0]) == {"loss_cls", "loss_proxy", "loss_objects", "loss_hand_types"}
    torch.testing.assert_close(fast, plain, rtol=1e-3, atol=1e-5)


def test_bf16_stays_close_to_fp32():
    model = build()
    exact, _ = losses_and_gradients(model)
    run_in_bf16(model)
    rounded, _ = losses_and_gradients(model)
    assert rounded["loss_cls"] != exact["loss_cls"]
    torch.testing.assert_close(rounded, exact, rtol=0.03, atol=0.01)
    assert scores(model, video(0, [3]))[0].dtype == torch.float32


def test_every_branch_can_be_turned_off():
    losses, _ = losses_and_gradients(build(neck=None, object_head=None, hand_type_head=None))
    assert set(losses) == {"loss_cls"}


def test_each_prior_has_its_own_gate_over_one_mlp():
    neck, buffers = BMPNeck(context_dims=4), torch.randn(3, 1, 512).repeat(1, 2, 1)
    with torch.no_grad():
        for gate, bias in zip(neck.gates, (0.0, 50.0)):
            gate.weight.zero_(), gate.bias.fill_(bias)
    rotation, direction = neck(torch.randn(3, 4), buffers).chunk(2, 1)
    torch.testing.assert_close(rotation, direction / 2)
    assert [layer.out_features for layer in neck.mlp[::2]] == [256, 128, 128]

    only = BMPNeck(context_dims=4, priors=["direction"])
    assert only.embed(buffers).equal(only.embed(buffers * torch.tensor([[0], [1]])))


def test_proxy_nca_is_eq_17_on_unit_vectors():
    loss = ProxyNCALoss(num_classes=3, embed_dims=2, loss_weight=0.3)
    loss.proxies.data = torch.tensor([[5.0, 0], [0, 2], [-1, 0]])
    expected = 0.3 * (2 + math.log(math.exp(0) + math.exp(-4)))
    assert loss(torch.tensor([[100.0, 0]]), torch.tensor([1])).item() == pytest.approx(expected)


def test_unknown_frame_labels_add_no_loss():
    objects = ObjectHead(names="xy", in_channels=4).loss(
        torch.tensor([[0.0, 0], [9, 9]]), torch.tensor([[1.0, 0], [-1, -1]])
    )
    assert objects.item() == pytest.approx(math.log(2))
    head = HandTypeHead(names="ab", in_channels=4)
    assert head.loss(
        torch.tensor([[0.0, 0], [9, 0]]), torch.tensor([1, -1])
    ).item() == pytest.approx(math.log(2))
    assert head.loss(torch.ones(2, 2), torch.tensor([-1, -1])) == 0


def test_clip_embeddings_are_computed_once_and_only_for_training(monkeypatch):
    calls = []
    monkeypatch.setattr(
        heads, "embed_names", lambda *args: calls.append(args) or torch.rand(2, 512)
    )
    head, loaded = (HandTypeHead(names=["Fist", "Palmar"], in_channels=4) for _ in range(2))
    head.eval()(torch.ones(1, 4))
    assert not calls
    logits, feature = head.train()(torch.ones(1, 4))
    torch.testing.assert_close(feature[0], head.project(head.embeddings[logits.argmax()]))
    loaded.load_state_dict(head.state_dict())
    loaded(torch.ones(1, 4))
    assert len(calls) == 1
    assert loaded.embeddings.equal(head.embeddings) and not head.embeddings.requires_grad


@pytest.mark.slow
def test_real_clip_embeddings_know_what_the_names_mean():
    try:
        embeddings = heads.embed_names(
            ["Index Rotation", "Middle Rotation", "Hammering"], heads.CLIP_VIT_B32
        )
    except ValueError as error:
        pytest.skip(f"CLIP cannot be downloaded: {error}")
    index, middle, hammering = torch.nn.functional.normalize(embeddings)
    assert embeddings.shape == (3, 512)
    assert index @ middle > index @ hammering + 0.05


def test_a_clip_gets_one_shift_and_one_colour_change():
    torch.manual_seed(0)
    clip = torch.randint(256, (1, 40, 60, 3), dtype=torch.uint8).repeat(50, 1, 1, 1)
    first, second = ClipDataPreprocessor()({"inputs": [clip, clip]}, True)["inputs"].chunk(2)
    torch.testing.assert_close(first, first[:1].expand_as(first))
    assert not torch.allclose(first[0], second[0], atol=0.05)

    still = ClipDataPreprocessor(max_shift=0, colour_jitter=[0] * 4)
    torch.testing.assert_close(
        still({"inputs": [clip]}, True)["inputs"],
        (clip - still.mean) / still.std,
        atol=1e-4,
        rtol=0,
    )
    grey = colour_matrix(1, 0, 0.2) @ torch.tensor([100.0, 0, 0])
    assert grey.tolist() == pytest.approx([29.9] * 3, abs=1e-3)
