"""The timeline model, and how much of a step goes on loading poses."""

import itertools
from typing import Any

from benchmarks.case import Case, Setting, Work
from benchmarks.commands import command, random_checkpoint
from benchmarks.recognition import twisting_hands
from benchmarks.runners import build_runner, training_step
from mmhand.files import write_csv

_SECONDS = 20


def _runner(config: str, setting: Setting) -> tuple[Any, str]:
    from mmhand.apis import load_config, with_data

    count, poses = 100 if setting.large else 10, twisting_hands(_SECONDS)
    for index in range(count):
        poses.save(setting.folder / f"take{index}.poses.npz")
    clips = itertools.product(range(count), range(0, _SECONDS, 4))
    rows = [(f"take{i}.mp4", start, start + 2, "ab"[start % 8 > 0]) for i, start in clips]
    write_csv(setting.folder / "train.csv", ("video", "start", "end", "label"), rows)
    cfg = with_data(load_config(config), setting.folder)
    return build_runner(cfg, setting), f"{count} pose files"


def _step(config: str, setting: Setting) -> Work:
    """The baseline, "bare", takes the same batch again and again, and so loads nothing."""
    runner, size = _runner(config, setting)
    if setting.side == "bare":
        runner.train_loop.dataloader = [next(iter(runner.train_dataloader))]
    return Work(training_step(runner), size, 100, 300)


def _predict(setting: Setting) -> Work:
    minutes, path = 60 if setting.large else 6, setting.folder / "hands.poses.npz"
    twisting_hands(60 * minutes).save(path)
    flags = ["--checkpoint", random_checkpoint("timeline_pose", setting), "--overwrite"]
    run = command("predict", path, *flags, "--out", setting.folder / "timeline")
    return Work(run, f"{minutes} minutes of two hands, with start-up and report", 1)


CASES = {
    "timeline-step": Case(
        "timeline_pose, a training step, against one with no loading",
        lambda s: _step("timeline_pose", s),
        ("bare",),
    ),
    "pose-step": Case(
        "bmp_pose, a training step, against one with no loading",
        lambda s: _step("bmp_pose", s),
        ("bare",),
    ),
    "predict-timeline": Case("`predict`, timeline_pose", _predict, baselines=()),
}
