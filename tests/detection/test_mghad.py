import pytest
import torch
from mmcv.ops import MultiScaleDeformableAttention
from mmdet.models.layers import CdnQueryGenerator
from mmdet.models.losses import L1Loss
from mmengine import Config
from mmengine.runner import load_checkpoint

from mmhand.apis import load_config
from mmhand.detection import MGHAD, CoarseFineCdnQueryGenerator, DeformableEncoder, MGHADHead
from mmhand.detection.attention import FusedDeformableAttention, attend
from mmhand.detection.batched_loss import gather_targets, matching_costs
from mmhand.engine.precision import run_in_bf16
from mmhand.recipes.walking import walk
from tests.detection.models import (
    NEW_DECODER,
    NEW_DENOISER,
    OURS,
    STOCK_CONFIGS,
    SWIN,
    assert_same_training,
    batch,
    build,
    losses_and_gradients,
)


@pytest.fixture(scope="module")
def dino():
    return build()


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(
    "images",
    [{}, {"counts": (0, 3), "sizes": [(96, 128)] * 2}, {"counts": (7, 0)}],
    ids=["padded", "one empty", "more boxes than queries"],
)
def test_with_both_parts_off_it_has_dinos_losses_and_gradients(dino, batched, images):
    ours = build(OURS, {"bbox_head.batched_loss": batched}, weights_of=dino)
    assert ours.bbox_head.uses_batched_loss == batched
    assert_same_training(ours, dino, **images)


@torch.no_grad()
def test_with_zero_tables_it_has_dinos_predictions(dino):
    ours = build(OURS, NEW_DECODER, NEW_DENOISER, weights_of=dino).eval()

    def predict(model):
        return [dict(s.pred_instances.items()) for s in model(**batch(model), mode="predict")]

    expected = predict(dino.eval())
    assert not torch.allclose(predict(ours)[0]["scores"], expected[0]["scores"], atol=1e-5)
    for table in ours.decoder.dimension_tables:
        table.weight.zero_()
    torch.testing.assert_close(predict(ours), expected, rtol=1e-4, atol=1e-3)


def test_the_three_query_sets_differ_in_training():
    model = build(OURS, NEW_DECODER)
    outputs = []
    model.decoder.layers[-1].register_forward_hook(lambda _, __, out: outputs.append(out))
    _, gradients = losses_and_gradients(model)
    subject, action, target = outputs[0][:, -36:].chunk(3, 1)
    assert outputs[0].shape[1] == 24 + 3 * 12
    assert (
        min(
            (a - b).abs().mean()
            for a, b in ((subject, action), (subject, target), (action, target))
        )
        > 0.01
    )
    first, _, third = (gradients[f"decoder.dimension_tables.{i}.weight"] for i in range(3))
    assert (first - third).norm() > 0.01 * first.norm() > 0


def test_the_tables_start_at_the_scale_of_the_content_queries():
    model = build(OURS, NEW_DECODER)
    for table in model.decoder.dimension_tables:
        assert table.weight.std().item() == pytest.approx(
            model.query_embedding.weight.std().item(), rel=0.1
        )


@torch.no_grad()
def test_no_ground_truth_leaks_into_the_matching_queries():
    model = build(OURS, NEW_DECODER, NEW_DENOISER).train()

    def states(counts):
        data = batch(model)
        data["data_samples"] = batch(model, counts)["data_samples"]
        return model.forward_transformer(model.extract_feat(data["inputs"]), data["data_samples"])[
            "hidden_states"
        ]

    few, many, none = states((1, 1)), states((3, 2)), states((0, 0))
    torch.testing.assert_close(few[:, :, -12:], none)
    torch.testing.assert_close(many[:, :, -12:], none)
    assert not torch.allclose(few[:, :, 1], many[:, :, 1], atol=1e-2)


def test_every_parameter_gets_a_gradient_from_empty_images():
    losses, gradients = losses_and_gradients(build(OURS, NEW_DECODER, NEW_DENOISER), counts=(0, 0))
    assert all(loss.isfinite() for loss in losses.values())
    assert [name for name, gradient in gradients.items() if gradient is None] == []


def test_bf16_stays_close_to_fp32_and_keeps_boxes_exact():
    model = build(OURS, NEW_DECODER, NEW_DENOISER)
    exact, _ = losses_and_gradients(model)
    run_in_bf16(model)
    rounded, gradients = losses_and_gradients(model)
    assert 0 < abs(sum(rounded.values()) / sum(exact.values()) - 1) < 0.05
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    assert gradients["bbox_head.cls_branches.2.weight"].any()
    boxes = model.eval()(**batch(model), mode="predict")[0].pred_instances.bboxes
    assert boxes.dtype == torch.float32
    assert not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("masked", [False, True])
def test_the_cpus_bf16_attention_matches_torchs_in_fp64(monkeypatch, masked):
    monkeypatch.setattr("mmhand.detection.attention.CPU_HAS_AMX", False)
    monkeypatch.setattr("mmhand.detection.attention._LOGITS_AT_ONCE", 6000)  # three heads, then one
    torch.manual_seed(0)
    q, k, v, grad = (torch.randn(2, 4, n, 32).bfloat16() for n in (20, 50, 50, 20))
    may_look = torch.rand(20, 50) < 0.5 if masked else None

    def results(function, dtype):
        inputs = [each.to(dtype).requires_grad_() for each in (q, k, v)]
        out = function(*inputs, may_look, 0.0)
        return out, *torch.autograd.grad(out, inputs, grad.to(dtype))

    exact = results(torch.nn.functional.scaled_dot_product_attention, torch.float64)
    for found, expected in zip(results(attend, torch.bfloat16), exact):
        assert (found - expected).norm() < 0.01 * expected.norm()


def test_matching_costs_are_finite_at_extreme_logits():
    model = build(OURS)
    samples = batch(model)["data_samples"]
    truth = [s.gt_instances for s in samples], [s.metainfo for s in samples]
    dn_meta = {"num_denoising_groups": 1, "num_denoising_queries": 8}
    targets, _ = gather_targets(model.bbox_head, *truth, dn_meta, 12)
    logits = torch.tensor([30.0, -30.0]).repeat(1, 2, 12, 5)[..., :9]
    assert (
        matching_costs(
            model.bbox_head.assigner.match_costs, logits, torch.rand(1, 2, 12, 4), targets
        )
        .isfinite()
        .all()
    )


class DoubledL1(L1Loss):
    def forward(self, *args, **kwargs):
        return 2 * super().forward(*args, **kwargs)


class DoublingHead(MGHADHead):
    def loss_by_feat_single(self, *args, **kwargs):
        classes, boxes, overlap = super().loss_by_feat_single(*args, **kwargs)
        return classes, 2 * boxes, overlap


@pytest.mark.parametrize(
    "own", [{"bbox_head.loss_bbox.type": DoubledL1}, {"bbox_head.type": DoublingHead}]
)
def test_a_users_own_loss_is_never_bypassed(own):
    plain, _ = losses_and_gradients(build(OURS))
    doubled, _ = losses_and_gradients(build(OURS, own))
    assert doubled["loss_bbox"].item() == pytest.approx(2 * plain["loss_bbox"].item(), rel=1e-4)


class CentredEncoder(DeformableEncoder):
    @staticmethod
    def get_encoder_reference_points(*inputs):
        return torch.full_like(DeformableEncoder.get_encoder_reference_points(*inputs), 0.5)


class OwnProposals(MGHAD):
    def gen_encoder_output_proposals(self, *inputs):
        return super().gen_encoder_output_proposals(*inputs)


def test_a_users_own_geometry_is_followed_or_refused():
    plain, _ = losses_and_gradients(build(OURS))
    centred, _ = losses_and_gradients(build(OURS, {"encoder.type": CentredEncoder}))
    assert abs(centred["enc_loss_cls"] - plain["enc_loss_cls"]) > 1e-3
    with pytest.raises(TypeError, match="never calls gen_encoder_output_proposals"):
        build(OURS, {"type": OwnProposals})


def denoiser(**options):
    return dict(
        num_classes=9,
        embed_dims=4,
        num_matching_queries=5,
        group_cfg={"num_dn_queries": 8},
        **options,
    )


@pytest.mark.parametrize(
    ("options", "from_coarse", "from_fine"),
    [
        ({}, range(3, 9), range(9)),
        ({"fine_to": "coarse"}, range(3, 9), range(3)),
        ({"coarse_to": "mixed", "fine_to": "coarse"}, range(9), range(3)),
    ],
)
def test_label_noise_follows_eq_3_and_table_13(options, from_coarse, from_fine):
    torch.manual_seed(0)
    generator = CoarseFineCdnQueryGenerator(**denoiser(**options))
    for label, pool in ((1, from_coarse), (5, from_fine)):
        noised = generator.noise_labels(torch.full((40_000,), label))
        expected = [0.75 * (each == label) + 0.25 * (each in pool) / len(pool) for each in range(9)]
        assert (noised.bincount(minlength=9) / 40_000).tolist() == pytest.approx(
            expected, abs=0.007
        )


@pytest.mark.parametrize(("boxes", "groups"), [(0, 1), (1, 8), (3, 2)])
def test_the_denoising_mask_is_dinos(boxes, groups):
    ours, stock = (kind(**denoiser()) for kind in (CoarseFineCdnQueryGenerator, CdnQueryGenerator))
    assert ours.generate_dn_mask(boxes, groups, "cpu").equal(
        stock.generate_dn_mask(boxes, groups, "cpu")
    )


@pytest.mark.parametrize("counts", [(2, 1), (0, 3), (0, 0)])
def test_the_denoising_queries_are_laid_out_as_dinos(counts):
    samples = batch(build(OURS), counts)["data_samples"]
    ours, stock = (kind(**denoiser()) for kind in (CoarseFineCdnQueryGenerator, CdnQueryGenerator))
    stock.generate_dn_label_query = ours.generate_dn_label_query
    drawn = []
    for generator in (ours, stock):
        torch.manual_seed(0)
        drawn.append(generator(samples))
    torch.testing.assert_close(*drawn)


def test_a_coco_checkpoint_fills_all_but_the_class_layers_and_tables(tmp_path):
    coco = build({"bbox_head.num_classes": 80}).state_dict()
    torch.save({"state_dict": coco}, tmp_path / "coco.pth")
    model = build(OURS, NEW_DECODER, NEW_DENOISER)
    load_checkpoint(model, str(tmp_path / "coco.pth"))
    left = {
        name
        for name, weight in model.state_dict().items()
        if name not in coco or not weight.equal(coco[name])
    }
    kinds = {"cls_branches", "label_embedding", "dimension_tables"}
    assert {part for name in left for part in name.split(".")} & kinds == kinds
    assert all(kinds & set(name.split(".")) for name in left)
    attention = [m for m in model.modules() if isinstance(m, MultiScaleDeformableAttention)]
    assert [type(m) for m in attention] == [FusedDeformableAttention] * 3


@pytest.mark.parametrize(
    ("ours", "stock"),
    [
        ("mghad_r50_12e", "dino-4scale_r50_8xb2-12e_coco"),
        ("mghad_r50_24e", "dino-4scale_r50_8xb2-24e_coco"),
        ("mghad_swinl_12e", "dino-5scale_swin-l_8xb2-12e_coco"),
    ],
)
def test_the_paper_configs_have_dinos_settings_as_table_15_does(ours, stock):
    def settings(cfg):
        parts = {
            key: cfg[key] for key in ("model", "optim_wrapper", "train_cfg", "param_scheduler")
        }
        return {
            f"{name}.{k}": v
            for name, node in walk(parts)
            for k, v in node.items()
            if not isinstance(v, dict) and k != "param_scheduler"
        }

    ours, stock = (
        settings(load_config(ours)),
        settings(Config.fromfile(STOCK_CONFIGS / "dino" / f"{stock}.py")),
    )
    shared = ours.keys() & stock.keys()
    assert len(shared) > 55
    assert {key for key in shared if ours[key] != stock[key]} == {
        ".model.type",
        ".model.data_preprocessor.type",
        ".model.bbox_head.type",
        ".model.bbox_head.num_classes",
    }
    assert ours[".model.decoder.dimension_weights"] == (0.2, 0.6, 0.2)


@pytest.mark.parametrize("images", [{}, {"counts": (0, 3), "sizes": [(96, 128)] * 2}])
def test_iou_aware_targets_give_dinos_losses_and_gradients(images):
    quality = {"bbox_head.loss_cls": {"_delete_": True, "type": "QualityFocalLoss"}}
    dino = build(quality)
    ours = build(OURS, quality, weights_of=dino)
    assert ours.bbox_head.uses_batched_loss
    assert_same_training(ours, dino, **images)


def test_swins_fused_attention_gives_dinos_losses_and_gradients():
    dino = build(SWIN)
    ours = build(OURS, SWIN, weights_of=dino)
    assert any("FusedWindow" in type(module).__name__ for module in ours.modules())
    assert_same_training(ours, dino)
