"""Runs a table of a paper: every row, fold and seed, skipping those that are finished."""

import gc
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config, DefaultScope
from mmengine.registry import DATASETS

from mmhand.annotations.measured_poses import clip_poses
from mmhand.apis.testing import METRICS_FILE, test
from mmhand.apis.training import run_checkpoints, train
from mmhand.errors import InputError
from mmhand.experiments.table_markdown import COST
from mmhand.files import write_json
from mmhand.outputs import Outputs
from mmhand.recipes.config_files import CONFIG_DIR
from mmhand.recipes.flags import skip_validation
from mmhand.recipes.run_identity import data_files, run_digest
from mmhand.recipes.table_rows import Row, row_config, with_test_subset
from mmhand.recipes.walking import LOADERS, datasets_in
from mmhand.reports.evaluation import separability


def load_tables(file: Path | None = None) -> dict[str, Any]:
    """The tables in one's own file, or else those of both papers."""
    files = [file] if file else sorted((CONFIG_DIR / "tables").glob("*.py"))
    return {
        name: table
        for path in files
        for name, table in Config.fromfile(path).to_dict()["tables"].items()
    }


def _prior_separability(cfg: Config, prior: str) -> dict[str, float]:
    """Over every clip of an opposite pair, in both splits; each pair's first is the positive."""
    from mmhand.recognition import MotionPriors
    from mmhand.recognition.neck import PRIORS

    sides: tuple[list[float], list[float]] = [], []
    for config in datasets_in(cfg, LOADERS[0], LOADERS[2]):
        (step,) = (s for s in config["pipeline"] if s["type"] == "mmhand.MotionPriors")
        with DefaultScope.overwrite_default_scope(cfg.default_scope):
            dataset = DATASETS.build({**config, "pipeline": [step], "test_mode": True})
        priors: MotionPriors = dataset.pipeline.transforms[0]
        side_of = {
            name: side for pair in dataset.metainfo["opposites"] for side, name in enumerate(pair)
        }
        for clip in (dataset.get_data_info(index)["clip"] for index in range(len(dataset))):
            if clip.label in side_of:
                buffers = priors.buffers(clip_poses(clip).between(clip.start_s, clip.end_s))
                sides[side_of[clip.label]].append(float(buffers[PRIORS.index(prior), -1]))
    if not all(sides):
        raise InputError("the data has no clips of an opposite pair")
    return dict(zip(("auc", "d_prime"), separability(*map(np.array, sides))))


def _run(cfg: Config, table: Mapping[str, Any], folder: Path) -> list[float]:
    """One training, and each column's figure from it."""
    cfg.work_dir = str(folder)
    skip_validation(cfg)
    if not (folder / "trained.json").exists():
        resumed, wall_s, cpu_s = run_checkpoints(cfg), time.perf_counter(), time.process_time()
        train(cfg, resume=True)
        cost = {
            "cost/seconds": time.perf_counter() - wall_s,
            "cost/cpu_seconds": time.process_time() - cpu_s,
        }
        record = {
            "checkpoint": os.path.relpath(run_checkpoints(cfg)[-1], folder),
            **({} if resumed else cost),
        }
        with Outputs(folder) as outputs, outputs.file(folder / "trained.json") as partial:
            write_json(partial, record)
        gc.collect()
    record = json.loads((folder / "trained.json").read_text())
    checkpoint, figures = folder / record["checkpoint"], []
    for column, key in table["columns"].items():
        if key.startswith(COST):
            figures.append(record.get(key, np.nan))
            continue
        subset = table.get("tests", {}).get(column)
        scored = folder / (f"test-{column}" if subset else "test")
        if not (scored / METRICS_FILE).exists():
            tested = with_test_subset(cfg, subset or {})
            tested.work_dir = str(scored)
            slide = any(key.startswith("timeline/") for key in table["columns"].values())
            test(tested, checkpoint, slide=slide)
        figures.append(json.loads((scored / METRICS_FILE).read_text()).get(key, np.nan))
    return figures


def run_table(
    table: Mapping[str, Any],
    data: Path,
    out: Path,
    *,
    seeds: Sequence[int] = (0,),
    rows: Sequence[str] = (),
    adjust: Callable[[Config], None] = lambda cfg: None,
) -> Iterator[tuple[Row, np.ndarray | InputError]]:
    """Each row with its figures (runs, columns), or with the reason that it has none.

    `rows` keeps those whose names hold any of these texts. `adjust` changes each config in place.
    """
    chosen = [
        r
        for r in table["rows"]
        if not rows or any(text.lower() in r["name"].lower() for text in rows)
    ]
    if not chosen:
        raise InputError(
            f"no row is named {list(rows)}; there are {[r['name'] for r in table['rows']]}"
        )
    for row in chosen:
        figures = []
        try:
            for fold in row.get("folds", {"": {}}).values():
                for seed in seeds[:1] if "prior" in row else seeds:
                    cfg = row_config(row, data.resolve(), fold)
                    cfg.merge_from_dict({"randomness.seed": seed})
                    adjust(cfg)
                    if "prior" in row:
                        measured = _prior_separability(cfg, row["prior"])
                        figures.append([measured[key] for key in table["columns"].values()])
                    else:
                        # Equal settings and data share a run, even between tables.
                        digest = run_digest(cfg, LOADERS[::2], data_files(cfg, LOADERS[::2]))
                        name = f"{Path(row['config']).stem}-seed{seed}-{digest[:10]}"
                        figures.append(_run(cfg, table, out / name))
        except InputError as error:
            yield row, error
        else:
            keys = table["columns"].values()
            scales = [1 if key.startswith(COST) else table.get("scale", 100) for key in keys]
            yield row, np.array(figures) * scales
