"""One query for each region, with triplets named word by word."""

import math

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.runner import load_checkpoint
from mmengine.structures import InstanceData

from mmhand.engine.precision import run_in_bf16
from tests.detection.models import OURS, batch, build, losses_and_gradients

CLASSES = [
    "L-O",
    "R-O",
    "O-O",
    "hand-left, hold, apple",
    "hand-right, hold, knife",
    "knife, cut, apple",
    "hand-left, cut, knife",
    "hanf-left, hold, apple",
    "bowl",
]
REGIONS = {
    "type": "mmhand.RegionDetector",
    "bbox_head.type": "mmhand.RegionHead",
    "bbox_head.classes": CLASSES,
}


@pytest.fixture(scope="module")
def model():
    return build(REGIONS)


def sample(*instances):
    """Each instance is a class name and the left edge of its box."""
    boxes = torch.tensor([[left, 0.0, left + 10, 10] for _, left in instances]).view(-1, 4)
    labels = torch.tensor([CLASSES.index(name) for name, _ in instances], dtype=torch.long)
    truth = InstanceData(bboxes=boxes, labels=labels)
    return DetDataSample(gt_instances=truth, metainfo={"img_shape": (100, 100)})


@pytest.mark.parametrize(
    ("instances", "kinds"),
    [
        ([("L-O", 0), (CLASSES[3], 0), (CLASSES[5], 20), ("O-O", 20)], [0, 2]),
        ([("L-O", 0), (CLASSES[3], 0), ("O-O", 0), (CLASSES[5], 0)], [0, 2]),
        ([("L-O", 0), ("hanf-left, hold, apple", 0)], [0]),
        ([("R-O", 0), (CLASSES[3], 20)], [1, 0]),
        ([("bowl", 0), (CLASSES[4], 0)], [3, 1]),
        ([], []),
    ],
    ids=["two regions", "on one box", "misspelt", "one label each", "plain class", "empty"],
)
def test_the_two_instances_of_a_region_become_one(model, instances, kinds):
    given = sample(*instances)
    (joined,) = model.bbox_head.as_regions([given])
    assert joined.gt_instances.labels.tolist() == kinds
    assert (joined.gt_instances.words[:, 0] >= 0).sum() == sum("," in name for name, _ in instances)
    assert len(given.gt_instances) == len(instances)


def with_outputs(head, kinds, words):
    """Makes the first layer give these kind probabilities and word weights, whatever its input."""
    with torch.no_grad():
        for layer, bias in ((head.cls_branches[0], kinds.logit()), (head.word_branch, words.log())):
            layer.weight.zero_()
            layer.bias.copy_(bias)
    return head


# Subjects: hand-left, hand-right, hanf-left, knife. Verbs: cut, hold. Objects: apple, knife.
WORDS = torch.tensor([5.0, 2, 1, 2, 1, 3, 9, 1])


def test_a_triplet_scores_its_region_times_its_words():
    head = with_outputs(build(REGIONS).bbox_head, torch.tensor([0.8, 0.1, 0.2, 0.9]), WORDS)
    logits, _ = head(torch.randn(1, 1, 1, 256), [torch.full((1, 1, 4), 0.5)])
    triplets = [0.5 * 0.75 * 0.9, 0.2 * 0.75 * 0.1, 0.2 * 0.25 * 0.9, 0.5 * 0.25 * 0.1]
    expected = [0.8, 0.1, 0.2, *(0.8 * p for p in (*triplets, 0.1 * 0.75 * 0.9)), 0.9]
    assert logits.sigmoid().flatten().tolist() == pytest.approx(expected, rel=1e-4)


def test_words_are_learned_where_a_box_covers_a_named_region():
    head = with_outputs(build(REGIONS).bbox_head, torch.full((4,), 0.5), WORDS)
    (joined,) = head.as_regions([sample((CLASSES[3], 0), (CLASSES[5], 50), ("R-O", 80))])

    def loss(*lefts):
        boxes = torch.tensor([[[[(left + 5) / 100, 0.05, 0.1, 0.1] for left in lefts]]])
        states = torch.zeros(*boxes.shape[:3], 256)
        return head._word_loss(states, boxes, [joined.gt_instances], [joined.metainfo]).item()

    first, second = -math.log(0.5 * 0.75 * 0.9), -math.log(0.2 * 0.25 * 0.9)
    weight = head.word_loss_weight / 2
    assert loss(0, 1, 2, 50) == pytest.approx(weight * (first + second))
    assert loss(0, 55, 80) == pytest.approx(weight * first)


def test_on_coarse_labels_alone_it_is_dino():
    coarse = {"bbox_head.num_classes": 3}
    dino = build(OURS, coarse).eval()
    ours = build(REGIONS, coarse, {"bbox_head.classes": CLASSES[:3]}, weights_of=dino).eval()
    with torch.no_grad():
        found = [m(**batch(m), mode="predict")[1].pred_instances for m in (ours, dino)]
    torch.testing.assert_close(*(dict(each.items()) for each in found))


@pytest.mark.parametrize("counts", [(2, 1), (0, 0)])
def test_every_parameter_learns_also_in_bf16(counts):
    model = build(REGIONS)
    run_in_bf16(model)
    losses, gradients = losses_and_gradients(model, counts=counts)
    assert all(loss.isfinite() and loss.dtype == torch.float32 for loss in losses.values())
    assert all(
        gradient is not None and gradient.isfinite().all() for gradient in gradients.values()
    )


def test_a_coco_checkpoint_gives_its_best_queries(tmp_path):
    coco = build({"bbox_head.num_classes": 80, "num_queries": 30}).state_dict()
    torch.save({"state_dict": coco}, tmp_path / "coco.pth")
    model = build(REGIONS)
    load_checkpoint(model, str(tmp_path / "coco.pth"))
    assert model.query_embedding.weight.equal(coco["query_embedding.weight"][:12])


def test_a_number_of_classes_without_their_names_is_refused():
    with pytest.raises(ValueError, match="set `classes` to all 20"):
        build(REGIONS, {"bbox_head.num_classes": 20})
