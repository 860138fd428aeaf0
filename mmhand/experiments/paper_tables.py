"""Runs a table of a paper: every row, fold and seed, skipping those that are finished."""

import gc
import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config, DefaultScope
from mmengine.registry import DATASETS

from mmhand.annotations.measured_poses import clip_poses
from mmhand.apis.runs import test, train
from mmhand.engine.checkpoints import saved_checkpoints
from mmhand.errors import InputError
from mmhand.experiments.table_markdown import COST
from mmhand.files import write_json
from mmhand.recipes.data import CONFIG_DIR, LOADERS, datasets_in, load_config, with_data_root
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import walk
from mmhand.reports.evaluation import separability

Row = Mapping[str, Any]


def load_tables(file: Path | None = None) -> dict[str, Any]:
    """The tables in one's own file, or else those of both papers."""
    files = [file] if file else sorted((CONFIG_DIR / "tables").glob("*.py"))
    return {
        name: table
        for path in files
        for name, table in Config.fromfile(path).to_dict()["tables"].items()
    }


def row_config(row: Row, data: Path, fold: Mapping[str, Any] | None = None) -> Config:
    """The row's config with all of its settings, reading from `data`."""
    cfg = load_config(row["config"])
    cfg.merge_from_dict(row.get("options", {}))
    for dotted in row.get("drop", ()):
        parent, _, key = dotted.rpartition(".")
        dict(walk(cfg.model, "model"))[parent].pop(key)
    for _, part in walk(cfg._cfg_dict):
        part.update(row.get("parts", {}).get(str(part.get("type")), {}))
    if row.get("from_scratch"):
        train_from_scratch(cfg)
    cfg = with_data_root(cfg, data)
    for dataset in datasets_in(cfg):
        dataset.update({**row.get("data", {}), **(fold or {})})
    for dataset in datasets_in(cfg, LOADERS[0]):
        dataset.update(row.get("train_data", {}))
    return cfg


def _fingerprint(cfg: Config, data: Path) -> str:
    """Equal settings share a run, even between tables, and changed ones never reuse it."""
    parts = (
        "model",
        "optim_wrapper",
        "param_scheduler",
        "train_cfg",
        "load_from",
        "randomness",
        *LOADERS,
    )
    settings = json.dumps({key: cfg.get(key) for key in parts}, sort_keys=True, default=repr)
    digest = hashlib.sha256(settings.encode())
    if hooks := cfg.get("custom_hooks"):
        digest.update(json.dumps(hooks, sort_keys=True, default=repr).encode())
    for path in sorted(data.glob("*.[cj]s[vo]*")):  # the prepared lists, which people correct
        digest.update(path.read_bytes())
    return digest.hexdigest()[:10]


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
    cfg.work_dir, cfg.val_cfg, cfg.val_dataloader, cfg.val_evaluator = str(folder), None, None, None
    if not (folder / "trained.json").exists():
        resumed, wall_s, cpu_s = saved_checkpoints(folder), time.perf_counter(), time.process_time()
        train(cfg, resume=True)
        cost = {
            "cost/seconds": time.perf_counter() - wall_s,
            "cost/cpu_seconds": time.process_time() - cpu_s,
        }
        record = {"checkpoint": saved_checkpoints(folder)[-1].name, **({} if resumed else cost)}
        write_json(folder / "trained.json", record)
        gc.collect()
    record = json.loads((folder / "trained.json").read_text())
    checkpoint, figures = folder / record["checkpoint"], []
    for column, key in table["columns"].items():
        if key.startswith(COST):
            figures.append(record.get(key, np.nan))
            continue
        subset = table.get("tests", {}).get(column)
        scored = folder / (f"test-{column}" if subset else "test")
        if not (scored / "metrics.json").exists():
            tested = with_data_root(cfg, None)
            tested.work_dir = str(scored)
            for dataset in datasets_in(tested, LOADERS[2]):
                dataset.update(subset or {})
            test(tested, checkpoint)
        figures.append(json.loads((scored / "metrics.json").read_text()).get(key, np.nan))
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
                        name = f"{Path(row['config']).stem}-seed{seed}-{_fingerprint(cfg, data)}"
                        figures.append(_run(cfg, table, out / name))
        except InputError as error:
            yield row, error
        else:
            keys = table["columns"].values()
            scales = [1 if key.startswith(COST) else table.get("scale", 100) for key in keys]
            yield row, np.array(figures) * scales
