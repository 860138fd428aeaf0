"""Scores a checkpoint on the stock runner, as the checkpoint describes itself."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mmhand.apis.descriptions import config_for_testing
from mmhand.apis.runners import build_runner, work_folder
from mmhand.apis.slid_timelines import score_slid, untrimmed_recordings
from mmhand.engine.checkpoints import check_weights, read_checkpoint
from mmhand.engine.metrics import TabulatingMetric
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.outputs import Outputs
from mmhand.recipes.data import holds_nothing_out, with_data_root
from mmhand.recipes.pipelines import adapt_to_images
from mmhand.recipes.run_identity import data_files
from mmhand.recipes.walking import LOADERS, datasets_in, walk
from mmhand.registry import METRICS
from mmhand.reports.page import REPORT_FILE, write_page
from mmhand.reports.run_report import run_section
from mmhand.reports.sample_pictures import write_sample_pictures
from mmhand.reports.video_section import Section

METRICS_FILE = "metrics.json"


def _our_metrics(runner: Runner) -> list[TabulatingMetric]:
    return [each for each in runner.test_evaluator.metrics if isinstance(each, TabulatingMetric)]


def _facts(cfg: Config, name: str | None, checkpoint: PathLike, runner: Runner) -> dict[str, str]:
    """What was tested on what, for the top of the report."""
    datasets = list(datasets_in(cfg, *LOADERS[2:]))
    steps = (step for dataset in datasets for _, step in walk(dataset.get("pipeline", [])))
    sizes = [step.get("scale") or step.get("size") for step in steps]
    pairs = [each for each in sizes if isinstance(each, list | tuple) and len(each) == 2]
    size = [f"{sum(each.numel() for each in runner.model.parameters()):,} parameters"]
    size += ["pictures of {} by {}".format(*pair) for pair in pairs[:1]]
    lists = ", ".join(str(dataset.get("ann_file")) for dataset in datasets)
    return {
        "Config": Path(name).stem if name else cfg.model["type"],
        "Checkpoint": str(checkpoint),
        "Size": ", ".join(size),
        "Data": ", ".join(dict.fromkeys(str(each.get("data_root") or ".") for each in datasets)),
        "Split": f"{lists}, with {len(runner.test_dataloader.dataset):,} samples",  # type: ignore[arg-type]
    }


def evaluate(
    cfg: Config,
    checkpoint: PathLike,
    *,
    data: PathLike | None = None,
    change: Callable[[Config], Config] | None = None,
    as_config: bool = False,
    show_dir: PathLike | None = None,
    overwrite: bool = False,
    slide: bool = True,
) -> tuple[dict[str, Any], list[Section]]:
    """Score a checkpoint. Writes ``metrics.json``, and for our metrics tables and a report.

    `cfg` gives the data and the metric. Returns the scores and the report's sections.

    Args:
        change: takes the config with the checkpoint's model and pipeline, and gives the one to run.
        as_config: take the model and the test pipeline from `cfg`.
        show_dir: gets a picture of each sample.
        slide: also score a recogniser's timelines, where its clips lie in untrimmed recordings.
    """
    config_file = cfg.filename
    cfg, content = with_data_root(cfg, data), read_checkpoint(checkpoint)
    cfg = config_for_testing(cfg, content, checkpoint, change, as_config)
    if holds_nothing_out(cfg, LOADERS[2]):
        raise InputError(
            "the data holds nothing out to test on. Give --data another folder, prepared with "
            "--val or a --val-share above 0."
        )
    files = data_files(cfg, LOADERS[2:])
    adapt_to_images(cfg, files)
    with work_folder(cfg, [checkpoint, *files], overwrite) as outputs:
        runner = build_runner(cfg, outputs, "test")
        check_weights(bare_model(runner), content["state_dict"], checkpoint)
        ours = _our_metrics(runner)
        if recordings := untrimmed_recordings(cfg, runner) if slide else []:
            ours.append(METRICS.build({"type": "mmhand.TimelineMetric"}))
        if show_dir and not ours:
            raise InputError("--show-dir draws what mmhand's metrics scored; give --data")
        if show_dir and ours[0].prefix == "timeline":
            raise InputError("--show-dir draws clips and images; the report draws the timelines")
        if outputs:
            tables = [name for metric in ours for name in metric.tables]
            names = [METRICS_FILE, *tables, *[REPORT_FILE] * bool(ours)]
            outputs.check(*(outputs.root / name for name in names))
        with outputs.staged() if outputs else nullcontext() as stage:
            for metric in ours:
                metric.out_dir = stage
            scores = {
                k: v.tolist() if hasattr(v, "tolist") else v for k, v in runner.test().items()
            }
            if stage is None or outputs is None:
                return scores, []
            if recordings:
                slid = ours.pop()
                scores.update(score_slid(slid, recordings, runner, checkpoint))
                for metric in ours:  # its section shows them, beside its own scores
                    metric.details["timelines"] = slid.details["timelines"]
                ours = ours or [slid]
            facts, home = _facts(cfg, config_file, checkpoint, runner), outputs.root.resolve()
            written = [home / name for name in tables if (stage / name).exists()]
            sections = [
                run_section(scores, each.details, facts, [home / METRICS_FILE, *written])
                for each in ours
            ]
            write_json(stage / METRICS_FILE, scores, indent=2)
            if sections:
                title = f"Test of {facts['Config']}, {Path(checkpoint).name}"
                write_page(stage / REPORT_FILE, title, sections, home=home)
        if show_dir:
            with Outputs(show_dir, overwrite=overwrite) as pictures, pictures.staged() as stage:
                write_sample_pictures(stage, ours[0].details)
    return scores, sections


def test(cfg: Config, checkpoint: PathLike, **options: Any) -> dict[str, Any]:
    """`evaluate`, for the scores alone."""
    return evaluate(cfg, checkpoint, **options)[0]
