"""Scores a checkpoint on the stock runner, as the checkpoint describes itself."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mmhand.apis.descriptions import config_for_testing
from mmhand.apis.runners import build_runner, work_folder
from mmhand.engine.checkpoints import check_weights, read_checkpoint
from mmhand.engine.metrics import TabulatingMetric
from mmhand.engine.precision import bare_model
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.outputs import Outputs
from mmhand.recipes.data import with_data_root
from mmhand.recipes.pipelines import adapt_to_images
from mmhand.recipes.run_identity import data_files
from mmhand.recipes.walking import LOADERS
from mmhand.reports.evaluation import detection_section, recognition_section
from mmhand.reports.page import REPORT_FILE, Section, write_page
from mmhand.reports.sample_pictures import write_sample_pictures

METRICS_FILE = "metrics.json"


def _our_metrics(runner: Runner) -> list[TabulatingMetric]:
    return [each for each in runner.test_evaluator.metrics if isinstance(each, TabulatingMetric)]


def evaluate(
    cfg: Config,
    checkpoint: PathLike,
    *,
    data: PathLike | None = None,
    change: Callable[[Config], Config] | None = None,
    as_config: bool = False,
    show_dir: PathLike | None = None,
    overwrite: bool = False,
) -> tuple[dict[str, Any], list[Section]]:
    """Score a checkpoint. Writes ``metrics.json``, and for our metrics tables and a report.

    `cfg` gives the data and the metric. Returns the scores and the report's sections.

    Args:
        change: takes the config with the checkpoint's model and pipeline, and gives the one to run.
        as_config: take the model and the test pipeline from `cfg`.
        show_dir: gets a picture of each sample.
    """
    cfg, content = with_data_root(cfg, data), read_checkpoint(checkpoint)
    cfg = config_for_testing(cfg, content, checkpoint, change, as_config)
    files = data_files(cfg, LOADERS[2:])
    adapt_to_images(cfg, files)
    with work_folder(cfg, [checkpoint, *files], overwrite) as outputs:
        runner = build_runner(cfg, outputs, "test")
        check_weights(bare_model(runner), content["state_dict"], checkpoint)
        ours = _our_metrics(runner)
        if show_dir and not ours:
            raise InputError("--show-dir draws what mmhand's metrics scored; give --data")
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
            if stage is None:
                return scores, []
            sections = [
                detection_section(scores, each.details)
                if "per_class" in each.details
                else recognition_section(scores, each.details)
                for each in ours
            ]
            write_json(stage / METRICS_FILE, scores, indent=2)
            if sections:
                write_page(stage / REPORT_FILE, f"Test of {Path(checkpoint).name}", sections)
        if show_dir:
            with Outputs(show_dir, overwrite=overwrite) as pictures, pictures.staged() as stage:
                write_sample_pictures(stage, ours[0].details)
    return scores, sections


def test(cfg: Config, checkpoint: PathLike, **options: Any) -> dict[str, Any]:
    """`evaluate`, for the scores alone."""
    return evaluate(cfg, checkpoint, **options)[0]
