"""The demo: render synthetic data, train both tiny configs from scratch, and test them."""

import contextlib
import io
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mmengine import Config

from mmhand.annotations.prepare_fha import prepare_fha_kitchens
from mmhand.apis.detection_inferencer import DetectionInferencer
from mmhand.apis.recognition_inferencer import RecognitionInferencer
from mmhand.apis.runs import evaluate, train
from mmhand.apis.videos import VideoOptions, analyse_video
from mmhand.engine.checkpoints import saved_checkpoints
from mmhand.errors import InputError
from mmhand.files import write_json, write_text
from mmhand.recipes.data import load_config
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import walk
from mmhand.reports.page import REPORT_FILE, Section, result_section, write_page
from mmhand.results.sources import Source
from mmhand.synthetic.kitchen import render_kitchens
from mmhand.synthetic.workshop import render_workshop

NOTICE = (
    "All data here is synthetic: rendered hands, tools and poses. The scores show that the models "
    "learn, and say nothing about real video."
)
_NOTICE_FILE = "SYNTHETIC.txt"
_OUTPUTS = ("data", "detector", "recognizer", "videos")


def _small_config(name: str, work_dir: Path, size: tuple[int, int], epochs: int) -> Config:
    cfg = load_config(name)
    train_from_scratch(cfg)
    for _, step in walk(cfg._cfg_dict):
        if step.get("type") in ("Resize", "mmhand.DecodeClip"):
            step["scale" if "scale" in step else "size"] = size
    for hook in cfg.get("custom_hooks", ()):
        hook["switch_epoch"] = 0  # the rendered scenes are all different already
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    cfg.merge_from_dict(
        {
            "work_dir": str(work_dir),
            "randomness.seed": 0,
            "train_cfg.max_epochs": epochs,
            "default_hooks.checkpoint.interval": epochs,
        }
    )
    return cfg


def _train_and_test(cfg: Config, data: Path) -> tuple[Path, dict[str, Any], list[Section]]:
    train(cfg, data=data)
    checkpoint = saved_checkpoints(Path(cfg.work_dir))[-1]
    return checkpoint, *evaluate(cfg, checkpoint, data)


def _watch(out: Path, detector: Path, recognizer: Path) -> list[Section]:
    """Run each model on a video that it has not seen, as `mmhand predict` does."""
    data, folder, options = out / "data", out / "videos", VideoOptions(overlay=True)
    workshop, kitchen = (
        data / "workshop/videos/synthetic_val_0.mp4",
        data / "kitchens/videos/synthetic_val.mp4",
    )
    poses = data / "workshop/poses/synthetic_val_0.poses.npz"
    sources = Source("workshop", workshop, workshop, poses), Source("kitchen", kitchen, kitchen)
    analyse_video(sources[0], folder, options, recognizer=RecognitionInferencer(recognizer))
    analyse_video(sources[1], folder, options, detector=DetectionInferencer(detector))
    return [result_section(folder / source.name, out) for source in sources]


def _start_afresh(out: Path) -> None:
    """An earlier demo's output is replaced. Anything else is left alone."""
    for folder in (out / name for name in _OUTPUTS):
        if folder.exists() and not (out / _NOTICE_FILE).exists():
            raise InputError(
                f"{folder}: exists, and is not an earlier demo's; choose another --out"
            )
        shutil.rmtree(folder, ignore_errors=True)
    write_text(out / _NOTICE_FILE, NOTICE + "\n")


def run_demo(out: Path, say: Callable[[str], None] = print) -> dict[str, Any]:
    """Returns what it writes to ``scores.json``."""
    _start_afresh(out)
    kitchens, prepared, workshop = (out / "data" / n for n in ("kitchens", "prepared", "workshop"))

    @contextlib.contextmanager
    def step(title: str) -> Iterator[None]:
        say(f"{title} ...")
        start = time.perf_counter()
        # The runner also keeps its log in the work folder.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
        say(f"    done in {time.perf_counter() - start:.0f} s")

    with step("Rendering synthetic kitchens and a synthetic workshop"):
        render_kitchens(kitchens)
        splits = {name: kitchens / f"{name}.csv" for name in ("train", "val")}
        prepare_fha_kitchens(splits, kitchens / "videos", prepared)
        render_workshop(workshop)
    with step("Training MG-HAD from scratch (about two minutes on two cores)"):
        detector, detection, detection_report = _train_and_test(
            _small_config("mghad_tiny", out / "detector", (96, 72), 4), prepared
        )
    with step("Training HTT + BMP from scratch (under a minute)"):
        recognizer, recognition, recognition_report = _train_and_test(
            _small_config("bmp_tiny", out / "recognizer", (48, 36), 16), workshop
        )
    with step("Running both on unseen videos, and writing the report"):
        sections = [*_watch(out, detector, recognizer), *recognition_report, *detection_report]
        write_page(out / REPORT_FILE, "mmhand demo", sections, NOTICE)

    scores = {"note": NOTICE, "detection": detection, "recognition": recognition}
    write_json(out / "scores.json", scores, indent=2)
    return scores
