"""The frozen backbone, its store of features, and the dense head."""

import itertools
import os

import numpy as np
import pytest
import timm
import torch
from mmengine.structures import InstanceData

from mmhand.detection import DenseRegionHead, Dinov2, FHAKitchensDataset
from mmhand.detection.feature_store import FeatureStore
from mmhand.media.images import read_image
from mmhand.results.regions import box_ious
from tests.helpers import assert_same_detections


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MMHAND_FEATURE_CACHE", str(tmp_path / "cache/mmhand"))
    torch.manual_seed(0)
    return tmp_path / "cache/mmhand/features"


def counted(backbone):
    calls = []
    backbone.blocks[0].register_forward_hook(lambda *unused: calls.append(1))
    return calls


def test_the_backbone_is_timms():
    options = dict(embed_dim=64, num_heads=1, depth=2, init_values=1.0)
    theirs = timm.create_model("vit_small_patch14_dinov2", **options).eval()
    ours, image = Dinov2(64, (0, 1)).eval(), torch.randn(1, 3, 518, 518)
    ours.load_state_dict(theirs.state_dict())
    with torch.no_grad():
        expected = theirs.get_intermediate_layers(image, [0, 1], reshape=True, norm=True)
        torch.testing.assert_close(ours(image)[0], torch.cat(expected, 1))


def test_features_are_computed_once_for_a_picture_and_a_backbone(cache):
    backbone, images = Dinov2(64, (0, 1)).train(), torch.randn(2, 3, 30, 42)
    calls, (first,) = counted(backbone), backbone(images)
    twin = Dinov2(64, (0, 1))
    twin.load_state_dict(backbone.state_dict())
    twins_calls = counted(twin)
    assert twin(images.flip(0))[0].equal(first.flip(0)) and (len(calls), twins_calls) == (2, [])
    torch.testing.assert_close(twin.eval()(images)[0], first, atol=0.03, rtol=0)
    twin(images + 1)
    assert len(list(cache.iterdir())) == 2  # predicting stores nothing

    next(cache.iterdir()).write_bytes(b"damaged")
    assert backbone(images)[0].equal(first) and len(calls) == 3
    images[0, 0, 0, 0] += 1
    backbone(images)
    assert len(calls) == 4
    backbone.load_state_dict(Dinov2(64, (0, 1)).state_dict())
    assert not backbone.train()(images)[0][1].allclose(first[1], atol=0.1) and len(calls) == 6


def test_the_last_blocks_can_learn_from_stored_features():
    backbone, images = Dinov2(64, (2,), frozen_stages=2).train(), torch.randn(1, 3, 28, 28)
    (stored,) = backbone(images)
    stored[:, 0].sum().backward()
    learning = {name[:8] for name, each in backbone.named_parameters() if each.grad is not None}
    assert learning == {"blocks.2"}
    torch.testing.assert_close(backbone.eval()(images)[0], stored, atol=0.03, rtol=0)


def test_the_store_keeps_its_limit_and_drops_the_longest_unused(cache):
    features, earlier = torch.zeros(250), FeatureStore(3500)
    for age, key in enumerate("abc"):
        earlier.put(key, features)
        os.utime(cache / f"{key}.safetensors", (age, age))
    (cache / "notes.txt").write_text("not ours")
    store = FeatureStore(3500)
    assert store.get("a").equal(features)
    store.put("d", features)
    assert {path.stem for path in cache.iterdir()} == {*"acd", "notes"}
    for key in "efg":
        store.put(key, features)
    assert {path.stem for path in cache.iterdir()} == {*"ade", "notes"}


def test_the_head_finds_regions_and_names_a_triplet_that_it_never_saw():
    words = itertools.product(
        ("cut", "dry", "hold", "mix", "wash"), ("cup", "jar", "pan", "pot", "tin")
    )
    classes = ["L-O", "lid", *(f"hand-left, {verb}, {thing}" for verb, thing in words)]
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def scene(label):
        """A patch whose channels say which verb and which object, or that it is a lid."""
        (x, y), (across, down) = rng.integers(0, 6, 2), rng.integers(3, 7, 2)
        features = torch.randn(12, 12, 12) / 10
        channels = [11] if label == 1 else [0, 1 + (label - 2) // 5, 6 + (label - 2) % 5]
        features[channels, y : y + down, x : x + across] += 1
        box = torch.tensor([[x, y, x + across, y + down]]).float()
        return features, InstanceData(bboxes=box, labels=torch.tensor([label]))

    head = DenseRegionHead(classes=classes, in_channels=12, width=32, depth=1, dropout=0)
    optimizer = torch.optim.AdamW(head.parameters(), 4e-3)
    for _ in range(300):
        features, truth = zip(
            *map(scene, [1, *rng.choice(range(2, 26), 5, replace=False).tolist()])
        )
        optimizer.zero_grad()
        sum(head.loss(torch.stack(features), truth).values()).backward()
        optimizer.step()
    for label in (1, 2, 8, 26):  # the last is new
        features, truth = scene(label)
        with torch.no_grad():
            (scores,), (boxes,) = head.eval()(features[None])
        best, named = divmod(int(scores[:, 1:].argmax()), len(classes) - 1)
        assert named + 1 == label
        assert box_ious(boxes[[best]].numpy(), truth.bboxes.numpy()) > 0.6
        assert (scores[:, label] > scores[best, label] / 2).sum() == 1


@pytest.mark.parametrize("classes", [["lid"], ["L-O", "hand-left, hold, cup"]])
def test_an_empty_frame_reaches_every_weight(classes):
    head = DenseRegionHead(classes=classes, in_channels=8, width=8, depth=1)
    nothing = InstanceData(bboxes=torch.zeros(0, 4), labels=torch.zeros(0, dtype=int))
    sum(head.loss(torch.randn(1, 8, 4, 5), [nothing]).values()).backward()
    assert all(each.grad.isfinite().all() for each in head.parameters())
    assert head.eval()(torch.randn(1, 8, 4, 5))[0].shape[2] == len(classes)


def test_at_most_spreads_its_frames(prepared):
    options = dict(data_root=str(prepared), ann_file="val.json", pipeline=[])
    few = FHAKitchensDataset(at_most=3, **options)
    assert [few.get_data_info(index)["img_id"] for index in range(len(few))] == [1, 5, 9]


def test_it_trains_from_its_store_and_exports_what_it_predicts(cli, prepared, cache, tmp_path):
    options = {
        "model.backbone": "width=64 out_indices=[0] init_cfg=None",
        "model.bbox_head": "in_channels=64 width=16 depth=1",
        "train_cfg": "max_epochs=3",
        "train_dataloader.dataset": "at_most=4 pipeline.2.scale=(128,96) pipeline.3.prob=0",
        "test_dataloader.dataset": "pipeline.1.scale=(128,96)",
    }
    flags = [f"{part}.{each}" for part, own in options.items() for each in own.split()]
    places = ["--data", prepared, "--work-dir", tmp_path / "run", "--no-validate", "--seed", 0]
    cli("train", "mghad_dinov2", *places, "--cfg-options", *flags)
    assert len(list(cache.iterdir())) == 4

    checkpoint = tmp_path / "run/epoch_3.pth"
    cli("export", checkpoint, "--out", tmp_path / "a.onnx")
    image = read_image(prepared / "images/synthetic_val/img_000000.jpg")
    assert_same_detections(tmp_path / "a.onnx", checkpoint, [image, image[:, :100], image[:70]])
