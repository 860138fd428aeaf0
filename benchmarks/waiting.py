"""What people wait for: a whole video's answers, a first answer, and a run on shared cores."""

import atexit
import functools
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.case import DATA, Case, Setting, Work
from benchmarks.commands import command, random_checkpoint
from benchmarks.detection import random_data
from benchmarks.recognition import panning_video
from benchmarks.runners import build_runner, training_step
from mmhand.cores import share_cores
from mmhand.media.images import write_image
from mmhand.media.video import open_video
from mmhand.media.writer import video_writer

_VERSION_0_1_0 = "b643012"
_FOOTAGE = DATA / "hand_video"
_FULL_HD = 1920, 1080


def _first_version(folder: Path) -> Path:
    """Its source from git's history, beside the pose estimator that it used."""
    if not (tree := folder.parent / _VERSION_0_1_0).exists():
        tree.mkdir()
        archive = ["git", "-C", Path(__file__).parents[1], "archive", _VERSION_0_1_0]
        subprocess.run(["tar", "x", "-C", tree], input=subprocess.check_output(archive), check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tree]
        subprocess.run([*pip, "mediapipe", "absl-py", "flatbuffers", "sounddevice"], check=True)
    return tree


def _looped_footage(path: Path, seconds: int) -> Path:
    if not path.exists():
        video = open_video(next(_FOOTAGE.glob("*.mp4")))
        rounds = (video.frames(size=_FULL_HD) for _ in itertools.count())
        with video_writer(path, _FULL_HD, 30, crf=23, keyframe_every=60) as write:
            for index, frame in zip(range(30 * seconds), itertools.chain.from_iterable(rounds)):
                write(frame, index / 30)
    return path


def _video(with_models: bool, setting: Setting) -> Work:
    seconds = 40 if setting.large else 4
    video = _looped_footage(setting.folder / f"hand-{seconds}.mp4", seconds)
    arguments = ["motion", video, "--overlay"]
    if with_models:
        sizes = {"mghad_tiny": (96, 72), "bmp_tiny": (48, 36)}
        files = (random_checkpoint(name, setting, size) for name, size in sizes.items())
        arguments = ["predict", video, *(f"--checkpoint={file}" for file in files)]
    out = setting.folder / f"{arguments[0]}-{setting.side}"
    folder = None if setting.side == "mmhand" else _first_version(setting.folder)
    return Work(command(*arguments, "--out", out, cwd=folder), f"{seconds} s of 1080p", 1, 0)


def _pictures(setting: Setting) -> Work:
    count, folder = 10 if setting.large else 1, setting.folder / "pictures"
    for index in range(count):
        blotches = np.random.default_rng(index).integers(0, 256, (48, 64, 3), np.uint8)
        write_image(folder / f"{index}.jpg", blotches.repeat(10, 0).repeat(10, 1))
    model = random_checkpoint("mghad_tiny", setting)
    if setting.side == "mmhand":
        command("export", model, "--out", model := model.with_suffix(".onnx"))()
    flags = "--checkpoint", model, "--out", setting.folder / setting.side, "--overwrite"
    return Work(command("predict", folder, *flags), f"{count} of 640x480", 2)


def _dense_detector(setting: Setting) -> Work:
    from mmhand.apis import DetectionInferencer

    seconds = 10 if setting.large else 1
    video = open_video(panning_video(setting.folder / f"dense-{seconds}.mp4", (640, 480), seconds))
    model = DetectionInferencer(random_checkpoint("mghad_dinov2", setting), device=setting.device)
    next(model.detect(video.frames([0])))
    return Work(lambda: list(model.detect(video.frames(), None)), f"{len(video)} frames", 1, 0)


def _shared_cores(setting: Setting) -> Work:
    """The baseline has the cores to itself. With "small", it waits as OpenMP would by itself."""
    if setting.side == "mmhand" or setting.large:
        share_cores()
    from mmhand.apis import load_config, with_data

    cfg = with_data(load_config("mghad_tiny"), random_data(setting.folder / "frames"))
    step = training_step(build_runner(cfg, setting._replace(device="cpu")))
    if not (setting.large and setting.side == "mmhand"):
        return Work(step, "alone, against OpenMP's own waits", 30, 5)
    atexit.register(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
    return Work(step, "beside a busy process, against alone", 30, 5)


CASES = {
    "video-motion": Case(
        "`motion` with poses and overlay, against version 0.1.0",
        functools.partial(_video, False),
        ("first",),
        real_data=_FOOTAGE,
    ),
    "video-predict": Case(
        "`predict` with both demo models, against version 0.1.0",
        functools.partial(_video, True),
        ("first",),
        real_data=_FOOTAGE,
    ),
    "pictures": Case("`predict` on pictures, ONNX against checkpoint", _pictures, ("checkpoint",)),
    "predict-dinov2": Case("mghad_dinov2 on a video of 640x480", _dense_detector, baselines=()),
    "shared-cores": Case("mghad_tiny, a training step on the CPU", _shared_cores, ("alone",)),
}
