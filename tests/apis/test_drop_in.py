"""The examples of docs/drop-in.md."""

import json
import sys
from pathlib import Path

import mmaction
import mmdet
import pytest

from mmhand.apis import load_config, with_data
from mmhand.engine.checkpoints import read_checkpoint
from mmhand.recipes.walking import walk
from tests.apis.small import shrink
from tests.docs import code_blocks
from tests.helpers import run_python


@pytest.fixture
def examples(tmp_path):
    for block in code_blocks("docs/drop-in.md", "python"):
        (tmp_path / block.split()[1]).write_text(block)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "host", "weight"),
    [
        ("mghad_from_dino", mmdet, "decoder.dimension_tables.2.weight"),
        ("bmp_in_tsn", mmaction, "cls_head.loss_proxy.proxies"),
        ("bmp_in_slowfast", mmaction, "cls_head.neck.gates.1.weight"),
    ],
)
def test_each_example_trains_and_tests_through_the_hosts_own_tools(
    examples, prepared, workshop, name, host, weight
):
    assert len((examples / f"{name}.py").read_text().splitlines()) <= 10
    config, tools = examples / "run.py", Path(host.__file__).parent / ".mim" / "tools"
    run_python(
        examples / "for_the_host.py",
        examples / f"{name}.py",
        prepared if host is mmdet else workshop,
        config,
    )
    cfg = load_config(config)
    shrink(cfg)
    cfg.log_level, cfg.default_hooks.checkpoint.save_best = "INFO", None
    cfg.dump(config)
    run_python(tools / "train.py", config, "--work-dir", examples / "run")
    assert weight in read_checkpoint(examples / "run" / "epoch_1.pth")["state_dict"]
    log = run_python(
        tools / "test.py", config, examples / "run" / "epoch_1.pth", "--work-dir", examples / "run"
    ).stdout
    assert ("fha/mixed_mAP" if host is mmdet else "acc/macro_f1") in log
    assert "do not match" not in log


def test_ones_own_prior_head_and_loss(cli, examples, workshop, monkeypatch):
    monkeypatch.syspath_prepend(examples)
    shared = ["--data", workshop, "--work-dir", examples / "run"]
    cli(
        "train",
        examples / "my_recognizer.py",
        *shared,
        "--seed",
        0,
        "--no-validate",
        "--cfg-options",
        "train_cfg.max_epochs=30",
    )
    # On the 20 clips that it learned from, where guessing among five classes scores 0.2.
    shared += ["--cfg-options", "test_dataloader.dataset.ann_file=train.csv"]
    cli("test", examples / "my_recognizer.py", examples / "run" / "epoch_30.pth", *shared)
    assert json.loads((examples / "run" / "metrics.json").read_text())["acc/top1"] >= 0.75

    from mmhand.apis import RecognitionInferencer

    parts, loaded = (
        sys.modules["my_parts"],
        RecognitionInferencer(examples / "run" / "epoch_30.pth"),
    )
    assert isinstance(loaded.model.loss_proxy, parts.CosineProxyLoss)
    assert isinstance(loaded.model.frame_heads["objects"], parts.SquaredObjectHead)
    assert isinstance(loaded.loaded.pipeline.transforms[-2], parts.PinchPrior)


def test_no_flip_of_a_stock_detector_keeps_its_labels(prepared):
    cfg = with_data(load_config("yolox_s"), prepared)
    steps = {part.get("type"): part for _, part in walk(cfg.train_dataloader)}
    assert "RandomFlip" not in steps
    assert (steps["mmhand.LabelAwareFlip"]["prob"], steps["MixUp"]["flip_ratio"]) == (0.5, 0)
    assert cfg.model.bbox_head.num_classes == len(
        json.loads((prepared / "train.json").read_text())["categories"]
    )
