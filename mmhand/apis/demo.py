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
from mmhand.apis.configs import load_config
from mmhand.apis.runs import test, train
from mmhand.engine.checkpoints import saved_checkpoints
from mmhand.engine.pretrained import train_from_scratch, walk
from mmhand.errors import InputError
from mmhand.files import write_json, write_text
from mmhand.synthetic.kitchen import render_kitchens
from mmhand.synthetic.workshop import render_workshop

NOTICE = (
    "All data here is synthetic: rendered hands, tools and poses. The scores show that the models "
    "learn, and say nothing about real video."
)
_NOTICE_FILE = "SYNTHETIC.txt"
_OUTPUTS = ("data", "detector", "recognizer")


def _small_config(name: str, work_dir: Path, size: tuple[int, int], epochs: int) -> Config:
    cfg = load_config(name)
    train_from_scratch(cfg)
    for _, step in walk(cfg._cfg_dict):
        if step.get("type") in ("Resize", "mmhand.DecodeClip"):
            step["scale" if "scale" in step else "size"] = size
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


def _train_and_test(cfg: Config, data: Path) -> dict[str, Any]:
    train(cfg, data=data)
    return test(cfg, saved_checkpoints(Path(cfg.work_dir))[-1], data=data)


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
        detection = _train_and_test(
            _small_config("mghad_tiny", out / "detector", (96, 72), 3), prepared
        )
    with step("Training HTT + BMP from scratch (under a minute)"):
        recognition = _train_and_test(
            _small_config("bmp_tiny", out / "recognizer", (48, 36), 12), workshop
        )

    scores = {"note": NOTICE, "detection": detection, "recognition": recognition}
    write_json(out / "scores.json", scores, indent=2)
    return scores
