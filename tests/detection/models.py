"""mmdet's own DINO config made small, and a batch for it."""

import copy
from pathlib import Path

import mmdet
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config, DefaultScope
from mmengine.structures import InstanceData

STOCK_CONFIGS = Path(mmdet.__file__).parent / ".mim" / "configs"
STOCK_DINO = Config.fromfile(STOCK_CONFIGS / "dino" / "dino-4scale_r50_8xb2-12e_coco.py")

SMALL = {
    "num_queries": 12,
    "backbone.depth": 18,
    "backbone.init_cfg": None,
    "neck.in_channels": [128, 256, 512],
    "encoder.num_layers": 1,
    "decoder.num_layers": 2,
    "bbox_head.num_classes": 9,
    "dn_cfg.group_cfg.num_dn_queries": 12,
    "test_cfg.max_per_img": 20,
}
OURS = {
    "type": "mmhand.MGHAD",
    "data_preprocessor.type": "mmhand.FramePreprocessor",
    "bbox_head.type": "mmhand.MGHADHead",
}
_SWIN = {"type": "SwinTransformer", "embed_dims": 16, "depths": [2] * 4, "num_heads": [2] * 4}
_SWIN.update(_delete_=True, window_size=4, drop_path_rate=0.0, out_indices=(1, 2, 3))
SWIN = {"backbone": _SWIN, "neck.in_channels": [32, 64, 128]}
NEW_DECODER = {"decoder.type": "mmhand.MultiDimQueryDecoder"}
NEW_DENOISER = {"dn_cfg.type": "mmhand.CoarseFineCdnQueryGenerator"}


def build(*changes, weights_of=None):
    cfg = Config(copy.deepcopy(STOCK_DINO.model))
    for change in (SMALL, *changes):
        cfg.merge_from_dict(copy.deepcopy(change))
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(cfg._cfg_dict)
    model.init_weights()
    with torch.no_grad():
        # Several layers start at zero, and would hide a fault in what feeds them.
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point():
                tensor += (
                    torch.rand_like(tensor) * 0.3
                    if "running" in name
                    else torch.randn_like(tensor) * 0.02
                )
    if weights_of is not None:
        model.load_state_dict(weights_of.state_dict(), strict=False)
    return model


def batch(model, counts=(2, 1), sizes=((96, 128), (80, 100))):
    """`counts` regions in each image, each with a coarse and a fine label on one box."""
    generator = torch.Generator().manual_seed(1)
    images, samples = [], []
    for count, size in zip(counts, sizes):
        images.append(torch.randint(256, (3, *size), dtype=torch.uint8, generator=generator))
        corners = torch.rand(count, 2, generator=generator) * 40
        boxes = torch.hstack(
            [corners, corners + 10 + torch.rand(count, 2, generator=generator) * 25]
        )
        labels = torch.cat([torch.arange(count) % 3, 3 + torch.arange(count) % 6])
        samples.append(
            DetDataSample(metainfo={"img_shape": size, "ori_shape": size, "scale_factor": (1, 1)})
        )
        samples[-1].gt_instances = InstanceData(bboxes=boxes.repeat(2, 1), labels=labels)
    return model.data_preprocessor({"inputs": images, "data_samples": samples}, model.training)


def losses_and_gradients(model, **batch_options):
    model.train().zero_grad()
    data = batch(model, **batch_options)
    torch.manual_seed(2)
    losses = model(**data, mode="loss")
    sum(loss.sum() for loss in losses.values()).backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    return {name: loss.detach().sum() for name, loss in losses.items()}, gradients


def assert_same_training(ours, dino, looseness=1, **images):
    losses, gradients = losses_and_gradients(ours, **images)
    stock_losses, stock_gradients = losses_and_gradients(dino, **images)
    torch.testing.assert_close(losses, stock_losses, rtol=1e-4 * looseness, atol=1e-5 * looseness)
    assert gradients.keys() == stock_gradients.keys()
    for name, expected in stock_gradients.items():
        assert (gradients[name] - expected).norm() <= looseness * (5e-3 * expected.norm() + 1e-5), (
            name
        )
