"""HTT + BMP against the same network run the plain way, and the priors alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Case, Setting, Work
from benchmarks.runners import build_runner, training_step
from mmhand.files import write_csv
from mmhand.media.poses import Poses
from mmhand.media.writer import video_writer
from mmhand.synthetic import painting
from mmhand.synthetic.hand import estimated, facing, hand_joints, twisted

_FPS = 30


def twisting_hands(seconds: float) -> Poses:
    """Synthetic: both hands twist to and fro and circle, with an estimator's jitter and gaps."""
    time = np.arange(round(seconds * _FPS)) / _FPS
    circling = 0.05 * np.stack([np.cos(3 * time), np.sin(3 * time), 0 * time], 1)[:, None]
    hands = [
        twisted(facing(0.3).apply(hand_joints(0.5, left=left)), np.sin(2 * time))
        for left in (True, False)
    ]
    joints = np.stack([hand + circling for hand in hands], 1)
    return estimated(
        joints, painting.project(joints), _FPS, painting.SIZE, np.random.default_rng(0)
    )


def panning_video(path: Path, size: tuple[int, int], seconds: float) -> Path:
    """Synthetic: a moving texture, with its poses beside it."""
    if not path.exists():
        from PIL import Image

        blotches = np.random.default_rng(0).integers(
            0, 256, (size[1] // 12, size[0] // 12, 3), np.uint8
        )
        texture = np.array(Image.fromarray(blotches).resize(size))
        replace(twisting_hands(seconds), image_size=size).save(path.with_suffix(".poses.npz"))
        with video_writer(path, size, _FPS, crf=23) as write:
            for frame in range(round(seconds * _FPS)):
                write(np.roll(texture, (frame, 2 * frame), (0, 1)), frame / _FPS)
    return path


def _plain_pipeline(length: int, size: tuple[int, int]) -> list[dict[str, Any]]:
    """mmaction2's own decoding and augmentation, each clip filled up to its full length."""
    return [
        {"type": "DecordInit"},
        {
            "type": "SampleFrames",
            "clip_len": length,
            "frame_interval": 2,
            "out_of_bound_opt": "repeat_last",
        },
        {"type": "DecordDecode"},
        {"type": "Resize", "scale": size, "keep_ratio": False},
        {"type": "ColorJitter", "brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.05},
    ]


def _train(setting: Setting) -> Work:
    from mmengine.registry import TRANSFORMS

    from mmhand.apis import load_config, with_data
    from mmhand.recipes.flags import with_plain_path

    on_gpu = setting.device == "cuda"
    length, size = (128 if on_gpu else 32, (480, 270)) if setting.large else (16, (240, 136))
    folder = setting.folder / f"clips-{length}"
    # One action fills a clip, and the other half of one.
    videos = [panning_video(folder / f"{n}.mp4", (960, 540), length * 2 / _FPS / n) for n in (1, 2)]
    rows = [
        [video.name, "", "", label, "key", "fist"]
        for video, label in zip(videos, ("screw", "unscrew"))
    ]
    write_csv(
        folder / "train.csv", ("video", "start", "end", "label", "objects", "hand_type"), rows
    )

    cfg = load_config("bmp_egobi_45e")
    pipeline = cfg.train_dataloader.dataset.pipeline
    pipeline[1].clip_length, pipeline[2].size = length, size
    cfg.model.hand_type_head.text_encoder = cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = (
        None
    )
    if setting.side != "mmhand":

        @TRANSFORMS.register_module()
        class WholeFile:
            def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
                return {**results, "filename": str(results["clip"].video), "clip_lengths": [length]}

        @TRANSFORMS.register_module()
        class NotAugmentedAgain:
            def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
                frames = np.stack(results["imgs"], dtype=np.float32)
                return {**results, "imgs": (frames - 114) / 57}

        plain = _plain_pipeline(length, size)
        for step in (step for step in plain if step["type"].startswith("Decord")):
            # Under another name, or mmhand would put its own decoder in the baseline.
            stock, step["type"] = TRANSFORMS.get(step["type"]), f"Stock{step['type']}"
            TRANSFORMS.register_module(step["type"], module=stock)

        cfg = with_plain_path(cfg)
        del cfg.default_hooks["cpu_memory"]
        cfg.optim_wrapper.constructor = "DefaultOptimWrapperConstructor"
        pipeline = [
            pipeline[0],
            {"type": "WholeFile"},
            *plain,
            {"type": "NotAugmentedAgain"},
            *pipeline[3:],
        ]
    dataset = {
        "type": "mmhand.HandClipDataset",
        "ann_file": "train.csv",
        "pipeline": pipeline,
    }
    cfg.train_dataloader.dataset = {"type": "RepeatDataset", "times": 100, "dataset": dataset}
    cfg.train_dataloader.update(
        num_workers=8 if on_gpu else 0, sampler={"type": "DefaultSampler", "shuffle": False}
    )
    cfg.train_dataloader.pin_memory = on_gpu and setting.side == "mmhand"  # mmaction2's do not pin
    step = training_step(build_runner(with_data(cfg, folder), setting))
    described = "batch 2, {} and {} frames of {}x{}".format(length, length // 2, *size)
    return Work(step, described, *((40, 10) if on_gpu else (4, 1) if setting.large else (20, 2)))


def _load(setting: Setting) -> Work:
    """On one core, from an H.264 file to a normalised tensor."""
    import os

    source = (1280, 720) if setting.large else (480, 270)
    path = panning_video(setting.folder / f"load-{source[1]}.mp4", source, 256 / _FPS)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import cv2
    import torch
    from mmaction.models import ActionDataPreprocessor
    from mmengine import init_default_scope
    from mmengine.dataset import Compose, pseudo_collate

    from mmhand.acceleration.memory import keep_freed_memory
    from mmhand.apis import load_config
    from mmhand.recognition import ClipDataPreprocessor, HandClipDataset

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    init_default_scope("mmaction")
    if setting.side == "mmhand":
        rows = [[path.name, "", "", "a"], [path.name, 0, 1, "b"]]
        write_csv(path.with_suffix(".csv"), ("video", "start", "end", "label"), rows)
        pipeline = load_config("bmp_egobi_45e").train_pipeline
        dataset = HandClipDataset(ann_file=str(path.with_suffix(".csv")), pipeline=pipeline)
        keep_freed_memory()  # as the config's own hook does when training on the CPU
        load, preprocessor = (lambda: dataset[0]), ClipDataPreprocessor()
    else:
        packing = [{"type": "FormatShape", "input_format": "NCHW"}, {"type": "PackActionInputs"}]
        stock = Compose([*_plain_pipeline(128, (480, 270)), *packing])
        load = lambda: stock({"filename": str(path), "start_index": 0, "modality": "RGB"})  # noqa: E731
        preprocessor = ActionDataPreprocessor(mean=[114] * 3, std=[57] * 3)
    return Work(
        lambda: preprocessor(pseudo_collate([load()]), True), "from {}x{} H.264".format(*source), 10
    )


def _priors(setting: Setting) -> Work:
    from mmhand.motion import hand_priors

    minutes = 60 if setting.large else 6
    poses = twisting_hands(60 * minutes)
    return Work(lambda: hand_priors(poses), f"{minutes} minutes at 30 fps")


CASES = {
    "train-bmp": Case("Recogniser training step", _train),
    "load-clip": Case("Loading and augmenting 128 frames, one core", _load),
    "priors": Case("Both priors", _priors, baselines=()),
}
