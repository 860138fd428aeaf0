import functools
import json
import shutil

import numpy as np
import pytest
import torch
from mmengine import DATASETS
from mmengine.runner import Runner

from mmhand.apis import with_data
from mmhand.engine.weight_sources import published_url
from mmhand.experiments.paper_tables import load_tables
from mmhand.experiments.table_markdown import format_table, generalisation_gaps
from mmhand.media.poses import load_poses
from mmhand.recipes.table_rows import row_config
from tests.annotations.layouts import WRITERS, write_ego_bi
from tests.apis.small import shrink

TABLES = load_tables()
# Rows that differ only in their name and their paper's figure are one run.
ROWS = {
    json.dumps({k: v for k, v in row.items() if k not in ("name", "paper")}): pytest.param(
        name, row, id=f"{name} {row['name']}"
    )
    for name, table in reversed(TABLES.items())
    for row in table["rows"]
    if "prior" not in row
}


@pytest.fixture(scope="module")
def data_for(prepared, workshop, tmp_path_factory):
    @functools.cache
    def folder(kind):
        from mmhand.cli import main

        root = tmp_path_factory.mktemp(kind)
        if kind == "verbs":
            # One frame for each verb of the generalisation tables.
            content = json.loads((prepared / "train.json").read_text())
            verbs = ["cut-slice", "cut-off", "hold-up", "hold-in", "grab", "catch"]
            content["categories"] = [
                {"id": i, "name": name}
                for i, name in enumerate(["O-O", *(f"a, {v}, b" for v in verbs)])
            ]
            box = {"bbox": [50, 50, 99, 99]}
            content["annotations"] = [
                {"image_id": i, "category_id": c, **box} for i in range(1, 7) for c in (0, i)
            ]
            for split in ("train", "val"):
                (root / f"{split}.json").write_text(json.dumps(content))
            (root / "images").symlink_to(prepared / "images")
            return root
        assert main(["prepare", kind, str(WRITERS[kind](root)), "--out", str(root)]) == 0
        for estimator in ("wilor", "wildhands"):
            shutil.copytree(root / "poses", root / f"poses_{estimator}")
        return root

    def choose(name):
        if name.startswith("egobi"):
            return folder(next((kind for kind in ("fpha", "h2o") if name.endswith(kind)), "ego-bi"))
        if name in ("fha-6", "fha-7", "plus-direction", "timelines") or "shrec17" in name:
            return workshop
        return folder("verbs") if "tests" in TABLES[name] else prepared

    return choose


@pytest.mark.slow
@pytest.mark.parametrize(("name", "row"), ROWS.values())
def test_every_row_builds_and_takes_a_step(name, row, data_for, tmp_path):
    cfg = row_config(row, data_for(name), next(iter(row.get("folds", {"": {}}).values())))
    assert not cfg.load_from or published_url(cfg.load_from).startswith("https://")
    shrink(cfg)
    cfg = with_data(cfg)
    cfg.work_dir = str(tmp_path)
    # One step of plain SGD: Adam's state for ViT-H alone would take 5 GB.
    cfg.optim_wrapper = {"optimizer": {"type": "SGD", "lr": 1e-4}}
    runner = Runner.from_cfg(cfg)
    runner.model.init_weights()
    losses = runner.model.train().train_step(
        next(iter(runner.train_dataloader)), runner.build_optim_wrapper(cfg.optim_wrapper)
    )
    assert torch.as_tensor(losses["loss"]).isfinite() and losses["loss"] != 0
    with torch.no_grad():
        (sample,) = runner.model.eval().test_step(next(iter(runner.test_dataloader)))
    if "pred_instances" not in sample:
        scores = sample.scores if name == "timelines" else sample.pred_score
        assert scores.shape[-1] == len(runner.train_dataloader.dataset.metainfo["classes"])


def test_the_papers_own_figures_give_the_papers_own_deltas():
    def gaps(name):
        return generalisation_gaps(
            np.array([row["paper"] for row in TABLES[name]["rows"]]), TABLES[name]["deltas"]
        )

    np.testing.assert_allclose(
        gaps("fha-8"), [[24, 16.77, 15.2, 21.3], [27.33, 10.23, 20.43, 19.27]], atol=0.01
    )
    np.testing.assert_allclose(gaps("fha-11"), [[6.05, 30.95, 5.7], [8.05, 7.05, 27.6]], atol=0.01)


def test_a_table_shows_mean_spread_and_deltas_beside_the_papers():
    table = TABLES["fha-11"]
    results = [(row, np.array([row["paper"]] * 2) + np.array([[1], [3]])) for row in table["rows"]]
    lines = format_table(table, results).splitlines()
    assert lines[4].startswith("| Cut | 39.4 ± 1.4 (paper: 37.4) | 31.5 ± 1.4 (paper: 29.5) |")
    assert lines[6].endswith("| 27.6 ± 0.0 (paper: 27.6) | 2 |")
    assert lines[7].endswith("| 5.7 ± 0.0 (paper: 5.7) |  |  |")


def test_a_held_out_verb_is_never_trained_on(data_for):
    cfg = with_data(row_config(TABLES["fha-9"]["rows"][0], data_for("fha-9")))
    dataset = DATASETS.build({**cfg.train_dataloader.dataset, "pipeline": []})
    assert [dataset.get_data_info(i)["img_id"] for i in range(len(dataset))] == [4]
    assert dataset.metainfo["classes"] == ("O-O",)


def test_a_table_runs_its_folds_and_seeds_once(cli, workshop, tmp_path):
    (tmp_path / "own.py").write_text("""
_row = dict(config="bmp_pose", options={"train_cfg.max_epochs": 1})
tables = dict(own=dict(title="Mine", columns={"top-5": "acc/top5"}, rows=[
    dict(_row, name="folded", paper=[12.5], folds=dict(a=dict(indices=4), b=dict(indices=5))),
    dict(_row, name="broken", data=dict(ann_file="gone.csv")),
]))
""")
    command = [
        "table",
        "own",
        "--file",
        tmp_path / "own.py",
        "--data",
        workshop,
        "--out",
        tmp_path / "out",
        "--seeds",
        0,
        1,
    ]
    printed = cli(*command, status=1)
    assert "| folded | 100.0 ± 0.0 (paper: 12.5) | 4 |\n| broken | not run | 0 |" in printed.out
    files = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("*/**/*")}
    assert cli(*command, status=1).out == printed.out
    assert files == {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("*/**/*")}


def test_a_cost_column_holds_seconds(cli, workshop, tmp_path):
    (tmp_path / "own.py").write_text("""
tables = dict(own=dict(title="Mine", columns={"top-5": "acc/top5", "s": "cost/seconds"}, rows=[
    dict(name="row", config="bmp_plus_tiny", options={"train_cfg.max_epochs": 1}),
]))
""")
    flags = [
        "--file",
        tmp_path / "own.py",
        "--data",
        workshop,
        "--out",
        tmp_path,
        "--no-pretrained",
    ]
    printed = cli("table", "own", *flags).out
    (record,) = tmp_path.glob("*/trained.json")
    assert f"| row | 100.0 | {json.loads(record.read_text())['cost/seconds']:.0f} | 1 |" in printed


def test_the_priors_separability_needs_no_training(cli, tmp_path):
    printed = cli("table", "egobi-6", "--data", write_ego_bi(tmp_path), "--out", tmp_path / "out")
    assert "| rotation, paper | 1.000 (paper: 0.822) |" in printed.out


def test_31_hand_types(data_for):
    cfg = with_data(row_config(TABLES["egobi-4"]["rows"][0], data_for("egobi-4")))
    assert len(cfg.model.hand_type_head.names) == 1 + 31


def test_other_poses_or_another_precision_are_another_run(cli, workshop, tmp_path):
    (tmp_path / "own.py").write_text("""
_row = dict(name="row", config="bmp_pose", options={"train_cfg.max_epochs": 1})
tables = dict(own=dict(title="Mine", columns={"top-5": "acc/top5"}, rows=[_row]))
""")
    data = shutil.copytree(workshop, tmp_path / "data")

    def runs_after(precision):
        flags = ["--file", tmp_path / "own.py", "--data", data, "--out", tmp_path / "out"]
        cli(
            "table",
            "own",
            *flags,
            "--cfg-options",
            f"default_hooks.precision.precision={precision}",
        )
        return len(list(tmp_path.glob("out/*/trained.json")))

    assert [runs_after(each) for each in ("fp32", "fp32", "bf16")] == [1, 1, 2]
    path = data / "poses/synthetic_val_0.poses.npz"
    load_poses(path).reversed().save(path)
    assert runs_after("fp32") == 3
