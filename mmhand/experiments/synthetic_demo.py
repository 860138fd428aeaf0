"""The demo: render synthetic data, train three small configs from scratch, and test them."""

import contextlib
import io
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mmengine import Config

from mmhand.annotations.prepare_fha import prepare_fha_kitchens
from mmhand.apis.detection_inferencer import DetectionInferencer
from mmhand.apis.recognition_inferencer import RecognitionInferencer
from mmhand.apis.result_folders import answer_all
from mmhand.apis.testing import evaluate
from mmhand.apis.training import run_checkpoints, train
from mmhand.apis.video_inputs import VideoOptions
from mmhand.files import write_json, write_text
from mmhand.outputs import Outputs
from mmhand.recipes.demo_size import demo_config
from mmhand.reports.page import REPORT_FILE, result_section, write_page
from mmhand.reports.video_section import Section
from mmhand.results.sources import Source
from mmhand.synthetic.kitchen import render_kitchens
from mmhand.synthetic.workshop import render_workshop

NOTICE = (
    "All data here is synthetic: rendered hands, tools and poses. The scores show that the models "
    "learn, and say nothing about real video."
)
_NOTICE_FILE = "SYNTHETIC.txt"


def _train_and_test(cfg: Config, data: Path) -> tuple[Path, dict[str, Any], list[Section]]:
    train(cfg, data=data, overwrite=True)
    checkpoint = run_checkpoints(cfg)[-1]
    return checkpoint, *evaluate(cfg, checkpoint, data=data)


def _watch(out: Path, detector: Path, recognizer: Path, timeline: Path) -> list[Section]:
    """Run each model on a video that it has not seen, as `mmhand predict` does."""
    data, folder, options = out / "data", out / "videos", VideoOptions(overlay=True)
    workshop, kitchen = (
        data / "workshop/videos/synthetic_val_0.mp4",
        data / "kitchens/videos/synthetic_val.mp4",
    )
    poses = data / "workshop/poses/synthetic_val_0.poses.npz"
    sources = Source("workshop", workshop, workshop, (poses,)), Source("kitchen", kitchen, kitchen)
    outcomes: list[Any] = []
    answer_all(
        sources[:1], folder, options, None, RecognitionInferencer(recognizer), outcomes.append
    )
    by_frame = [sources[0]._replace(name="workshop-timeline")]
    model = RecognitionInferencer(timeline)
    answer_all(by_frame, out / "timelines", options, None, model, outcomes.append)
    answer_all(sources[1:], folder, options, DetectionInferencer(detector), None, outcomes.append)
    for error in (error for outcome in outcomes for error in outcome.errors):
        raise error
    return [result_section(outcome.result.folder) for outcome in outcomes]


def run_demo(out: Path, say: Callable[[str], None] = print) -> dict[str, Any]:
    """Returns what it writes to ``scores.json``."""
    with Outputs(out) as outputs:
        outputs.check(out / REPORT_FILE, out / "scores.json")
        return _run_demo(outputs, say)


def _run_demo(outputs: Outputs, say: Callable[[str], None]) -> dict[str, Any]:
    out = outputs.root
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
        with outputs.staged() as stage:
            write_text(stage / _NOTICE_FILE, NOTICE + "\n")
            render_kitchens(stage / kitchens.relative_to(out))
            render_workshop(stage / workshop.relative_to(out))
        splits = {name: kitchens / f"{name}.csv" for name in ("train", "val")}
        prepare_fha_kitchens(splits, kitchens / "videos", prepared)
    with step("Training MG-HAD from scratch (about two minutes on two cores)"):
        detector, detection, detection_report = _train_and_test(
            demo_config("mghad_tiny", out / "detector", 4, (96, 72)), prepared
        )
    with step("Training HTT + BMP from scratch (under a minute)"):
        recognizer, recognition, recognition_report = _train_and_test(
            demo_config("bmp_tiny", out / "recognizer", 16, (48, 36)), workshop
        )
    with step("Training the timeline model (a few seconds)"):
        timeline, by_frame, timeline_report = _train_and_test(
            demo_config("timeline_pose", out / "timeline", 10), workshop
        )
    with step("Running them on unseen videos, and writing the report"):
        sections = _watch(out, detector, recognizer, timeline)
        sections += [*timeline_report, *recognition_report, *detection_report]

    scores = {
        "note": NOTICE,
        "detection": detection,
        "recognition": recognition,
        "timeline": by_frame,
    }
    with outputs.staged() as stage:
        write_page(stage / REPORT_FILE, "mmhand demo", sections, NOTICE, home=out)
        write_json(stage / "scores.json", scores, indent=2)
    return scores
