"""MG-HAD against mmdet's DINO, its operator against mmcv's, and its metric against CocoMetric."""

import functools
import io
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Case, Setting, Work
from benchmarks.mmcv_cuda import use_mmcvs_kernels
from benchmarks.runners import build_runner, training_step
from mmhand.annotations.readers.coco import write_coco
from mmhand.annotations.records import Frame, Region
from mmhand.files import atomic_path
from mmhand.labels.triplets import REGIONS

CLASSES = [*REGIONS, *(f"tool, verb, thing-{index:03d}" for index in range(877))]
_STOCK = {"r50": "dino-4scale_r50_8xb2-12e_coco.py", "swinl": "dino-5scale_swin-l_8xb2-12e_coco.py"}


def random_frames(count: int) -> list[Frame]:
    """720p, with two or three regions each, as in FHA-Kitchens."""
    rng, frames = np.random.default_rng(0), []
    for index in range(count):
        corners = rng.uniform(0, 350, (2 + index % 2, 2))
        boxes = np.hstack([corners, corners + rng.uniform(80, 350, corners.shape)]).tolist()
        regions = (
            Region(kind, CLASSES[rng.integers(3, 880)], box) for kind, box in zip(REGIONS, boxes)
        )
        frames.append(Frame(f"{index}.jpg", tuple(regions), index, (1280, 720)))
    return frames


def random_data(folder: Path) -> Path:
    if not (folder / "val.json").exists():
        from PIL import Image

        frames = random_frames(512)  # more than a run takes, so that no loader restarts
        blotches = np.random.default_rng(0).integers(0, 256, (45, 80, 3), np.uint8)
        picture = io.BytesIO()
        Image.fromarray(blotches).resize(frames[0].size).save(picture, "JPEG", quality=95)
        for frame in frames:
            with atomic_path(folder / "images" / frame.image) as path:
                path.write_bytes(picture.getvalue())
        for split in ("train", "val"):
            write_coco(folder / f"{split}.json", frames, CLASSES)
    return folder


def _config(backbone: str, setting: Setting) -> Any:
    import mmdet
    from mmengine import Config

    from mmhand.apis import load_config, with_data
    from mmhand.recipes.walking import datasets_in

    data = random_data(setting.folder / "frames")
    if setting.side == "mmhand":
        return with_data(load_config(f"mghad_{backbone}_12e"), data)
    if setting.device == "cuda":
        use_mmcvs_kernels()
    cfg = Config.fromfile(
        Path(mmdet.__file__).parent / ".mim" / "configs" / "dino" / _STOCK[backbone]
    )
    cfg.model.bbox_head.num_classes = len(CLASSES)
    for dataset in datasets_in(cfg):
        dataset.update(data_root=str(data), ann_file="train.json", data_prefix={"img": "images"})
        dataset.update(metainfo={"classes": CLASSES})
    if setting.side == "stock --amp":
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    return cfg


def _train(backbone: str, setting: Setting, keep_activations: bool = False) -> Work:
    cfg, on_gpu = _config(backbone, setting), setting.device == "cuda"
    if keep_activations:  # on both sides; Swin then runs as a graph on ours
        cfg.model.backbone.with_cp = False
    batch = cfg.train_dataloader.batch_size = 2 if backbone == "r50" and on_gpu else 1
    size = f"batch {batch}, the config's changing sizes"
    if not (on_gpu and setting.large):
        scale = (1333, 750) if setting.large else (640, 360)
        cfg.train_dataloader.dataset.pipeline[3] = {"type": "Resize", "scale": scale}
        size = "batch {}, {}x{}".format(batch, *scale)
    steps = (4, 1) if not on_gpu else (40, 40) if setting.large else (20, 6)
    return Work(training_step(build_runner(cfg, setting)), size, *steps)


def _train_dense(setting: Setting) -> Work:
    from mmhand.apis import load_config, with_data

    cfg = with_data(load_config("mghad_dinov2_gpu"), random_data(setting.folder / "frames"))
    size = f"batch {cfg.train_dataloader.batch_size}"
    steps = (40, 10) if setting.device == "cuda" else (1, 0)
    return Work(training_step(build_runner(cfg, setting)), size, *steps)


def _infer(setting: Setting) -> Work:
    import torch

    cfg, scale = _config("r50", setting), (1333, 750) if setting.large else (640, 360)
    cfg.test_dataloader.dataset.pipeline[1].scale = scale
    runner = build_runner(cfg, setting)
    model, batch = runner.model.eval(), next(iter(runner.build_dataloader(cfg.test_dataloader)))

    @torch.no_grad()
    def run() -> None:
        with torch.autocast(setting.device, enabled=setting.side == "stock --amp"):
            model.test_step(batch)[0].pred_instances.scores.cpu()

    return Work(run, "{}x{}".format(*scale), *((50, 10) if setting.device == "cuda" else (6, 1)))


def _attention(setting: Setting) -> Work:
    """One encoder layer's: each token samples near its own place on four levels."""
    import torch
    from mmcv.ops import multi_scale_deform_attn as stock

    from mmhand.acceleration.memory import keep_freed_memory
    from mmhand.ops import deformable_attention

    height, width = (750, 1333) if setting.large else (360, 640)
    torch.set_default_device(setting.device)
    torch.manual_seed(0)
    shapes = torch.tensor([[-(-height // s), -(-width // s)] for s in (8, 16, 32, 64)])
    starts = shapes.prod(1).cumsum(0) - shapes.prod(1)
    grids = [torch.cartesian_prod(torch.arange(h), torch.arange(w)) for h, w in shapes.tolist()]
    places = torch.cat([(grid + 0.5) / shape for grid, shape in zip(grids, shapes)]).flip(1)
    offsets = 3 * torch.randn(1, len(places), 8, 4, 4, 2) / shapes.flip(1)[:, None]
    leaves = (
        torch.randn(1, len(places), 8, 32),
        places[:, None, None, None] + offsets,
        torch.rand(offsets.shape[:-1]),
    )
    value, locations, weights = (leaf.requires_grad_() for leaf in leaves)
    grad = torch.randn(1, len(places), 256)
    torch.set_default_device(None)
    # For both sides alike, since this row is about the kernel.
    keep_freed_memory()

    if setting.side == "mmhand":
        forward = functools.partial(deformable_attention, value, shapes, starts, locations, weights)
    elif setting.device == "cpu":
        forward = functools.partial(
            stock.multi_scale_deformable_attn_pytorch, value, shapes, locations, weights
        )
    else:
        use_mmcvs_kernels()
        inputs = value, shapes, starts, locations, weights, 64
        forward = functools.partial(stock.MultiScaleDeformableAttnFunction.apply, *inputs)
    repeats = 100 if setting.device == "cuda" else 4
    return Work(
        lambda: torch.autograd.grad(forward(), leaves, grad), f"{len(places):,} tokens", repeats
    )


def _score(setting: Setting) -> Work:
    import torch
    from mmdet.evaluation import CocoMetric

    from mmhand.detection import FHAKitchensDataset, MultiGranularityMetric

    count, path = 3000 if setting.large else 300, setting.folder / "scored.json"
    write_coco(path, random_frames(count), CLASSES)
    dataset = FHAKitchensDataset(ann_file=str(path), test_mode=True)

    def samples() -> Any:
        rng = np.random.default_rng(0)
        for info in map(dataset.get_data_info, range(count)):
            near = [info["instances"][i] for i in rng.integers(len(info["instances"]), size=300)]
            labels = np.where(
                np.arange(300) < 10, [i["bbox_label"] for i in near], rng.integers(880, size=300)
            )
            boxes = np.array([each["bbox"] for each in near]) + rng.normal(0, 12, (300, 4))
            found = {"bboxes": boxes.astype("f"), "scores": rng.random(300, "f"), "labels": labels}
            yield {
                **info,
                "ori_shape": (720, 1280),
                "pred_instances": {k: torch.tensor(v) for k, v in found.items()},
            }

    predictions = list(samples())

    def run() -> None:
        metric = (
            MultiGranularityMetric()
            if setting.side == "mmhand"
            else CocoMetric(str(path), classwise=True)
        )
        metric.dataset_meta = dataset.metainfo
        metric.process(None, predictions)
        metric.evaluate(count)

    return Work(run, f"{count:,} images, 880 classes, 300 detections each", 1, 0)


_BOTH = ("stock", "stock --amp")
CASES = {
    "train-r50": Case(
        "MG-HAD R50 training step", functools.partial(_train, "r50"), gpu_baselines=_BOTH
    ),
    "train-swinl": Case(
        "MG-HAD Swin-L training step",
        functools.partial(_train, "swinl"),
        gpu_baselines=_BOTH,
        gpu_only=True,
    ),
    "train-swinl-graphs": Case(
        "MG-HAD Swin-L training step, with_cp=False",
        functools.partial(_train, "swinl", keep_activations=True),
        gpu_baselines=_BOTH,
        gpu_only=True,
    ),
    "train-dinov2": Case("mghad_dinov2_gpu training step", _train_dense, (), gpu_only=True),
    "infer-r50": Case("MG-HAD R50 inference", _infer, gpu_baselines=_BOTH),
    "attention": Case("Deformable attention, forward and backward", _attention),
    "scoring": Case("Scoring", _score),
}
