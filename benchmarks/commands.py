"""The commands, as users run them."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.case import Case, Setting, Work
from benchmarks.recognition import panning_video, twisting_hands
from mmhand.files import atomic_path, write_csv

_LABELS = {"classes": ["L-O", "R-O", "O-O", *(f"knife, cut, thing-{index}" for index in range(20))]}


def command(*args: Any, cwd: Path | None = None) -> Any:
    """With a `cwd`, it runs the mmhand whose source is there."""
    line = [sys.executable, "-m", "mmhand", *map(str, args)]
    return lambda: subprocess.run(line, check=True, cwd=cwd, stdout=subprocess.DEVNULL)


def _help(setting: Setting) -> Work:
    return Work(
        command(*["prepare"] * setting.large, "--help"), "a subcommand" if setting.large else "", 5
    )


def _check(setting: Setting) -> Work:
    """Synthetic rows as long as the authors': nine boxes at full precision, and a long note."""
    count, path = 300_000 if setting.large else 3000, setting.folder / "annotations.csv"
    parts = ("left_hand", "O1", "right_hand", "O2", "subject", "object")
    header = [
        "video_name",
        "frame_name",
        "timestamp",
        "action_triplet",
        *(f"{part}_bbox" for part in parts),
    ]
    header += [
        f"{region}_{kind}"
        for region in ("L-O", "R-O", "O-O")
        for kind in ("triplet", "action_bbox")
    ]

    def row(index: int) -> list[Any]:
        box = str(
            {key: (index % 977 + n) / 7 for n, key in enumerate(("x", "y", "width", "height"), 1)}
        )
        cells = [
            f"k_{index // 1000}",
            f"img_{index % 1000:06d}.jpg",
            index / 30,
            "note " * 50,
            *[box] * 6,
        ]
        subjects = ("hand-left", "hand-right", "knife")
        return cells + [
            c for s in subjects for c in (str([s, "hold", f"thing-{index % 290}"]), box)
        ]

    write_csv(path, header, map(row, range(count)))
    return Work(command("check", path, "--json"), f"{count:,} rows", 1, 0)


def _motion(setting: Setting) -> Work:
    minutes, path = 60 if setting.large else 6, setting.folder / "hands.poses.npz"
    twisting_hands(60 * minutes).save(path)
    run = command("motion", path, "--out", setting.folder / "motion", "--overwrite")
    return Work(run, f"{minutes} minutes of poses, with plot and report", 1)


def random_checkpoint(config: str, setting: Setting, size: tuple[int, int] | None = None) -> Path:
    """Random weights, described as training would. With a `size`, it is shrunk as in the demo."""
    import torch
    from mmengine import MODELS, DefaultScope

    from mmhand.apis import load_config, with_classes
    from mmhand.engine.checkpoints import describe_model
    from mmhand.recipes.demo_size import demo_config
    from mmhand.recipes.pretrained import skip_initial_weights

    cfg = demo_config(config, setting.folder, 1, size) if size else load_config(config)
    cfg, path = with_classes(cfg, _LABELS), setting.folder / f"{config}.pth"
    skip_initial_weights(cfg.model)
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = MODELS.build(cfg.model)
    model.init_weights()
    meta = {"dataset_meta": _LABELS, "mmhand": describe_model(cfg)}
    with atomic_path(path) as partial:
        torch.save({"state_dict": model.state_dict(), "meta": meta}, partial)
    return path


def _predict(config: str, setting: Setting) -> Work:
    """Every output, overlay and report included, against the model alone on frames in memory."""
    import torch

    from mmhand import apis
    from mmhand.acceleration.memory import keep_freed_memory
    from mmhand.apis.result_folders import answer_all
    from mmhand.apis.video_inputs import VideoOptions
    from mmhand.media.video import open_video
    from mmhand.results.sources import Source

    seconds = 30 if setting.large else 6
    path = panning_video(setting.folder / f"watch-{seconds}.mp4", (640, 480), seconds)
    video, poses, out = open_video(path), path.with_suffix(".poses.npz"), setting.folder / "answers"
    detects = config.startswith("mghad")
    kind = apis.DetectionInferencer if detects else apis.RecognitionInferencer
    model = kind(random_checkpoint(config, setting), device=setting.device)

    keep_freed_memory()  # as the command does

    def whole() -> None:
        source = Source("video", path, path, () if detects else (poses,))
        models = (model, None) if detects else (None, model)
        answer_all([source], out, VideoOptions(overlay=True, overwrite=True), *models)

    if detects:
        packed = model.loaded.packed_frame(video.read([0])[0])
        batch, calls = {key: [value] for key, value in packed.items()}, len(video)
        forward = lambda: model.model.test_step(batch)  # noqa: E731
    else:
        frames = torch.from_numpy(video.read(range(30), size=(480, 270))).to(setting.device)
        calls = len(video.timestamps_s[::2]) // 30  # the model takes 15 frames a second
        forward = lambda: model.model.frame_features(frames)  # noqa: E731

    def bare(calls: int = calls) -> None:
        for _ in range(calls):
            model.loaded.run(forward)

    bare(1)
    return Work(whole if setting.side == "mmhand" else bare, f"{seconds} s of 640x480", 1, 0)


def _export(setting: Setting) -> Work:
    config = "mghad_tiny" if setting.large else "bmp_tiny"
    run = command(
        "export",
        random_checkpoint(config, setting),
        "--out",
        setting.folder / "model.onnx",
        "--overwrite",
    )
    return Work(run, config, 1, 0)


CASES = {
    "help": Case("`mmhand --help`", _help, baselines=()),
    "check": Case("`mmhand check`", _check, baselines=()),
    "motion": Case("`mmhand motion`", _motion, baselines=()),
    "predict-regions": Case(
        "`predict`, tiny detector, against the bare model",
        lambda s: _predict("mghad_tiny", s),
        ("bare",),
    ),
    "predict-actions": Case(
        "`predict`, paper's recogniser, against the bare model",
        lambda s: _predict("bmp_fpha_45e", s),
        ("bare",),
    ),
    "export": Case("`mmhand export`", _export, baselines=()),
}
