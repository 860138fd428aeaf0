"""Two ranks on the CPU, through the shell scripts."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from tests.helpers import ROOT, read_rows

pytestmark = pytest.mark.slow


def two_ranks(script, *inputs, flags, cwd):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {
        **os.environ,
        "PYTHON": sys.executable,
        "PORT": str(port),
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [ROOT / "tools" / script, *inputs, 2, *flags]
    done = subprocess.run(
        [*map(str, command)], env=environment, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr[-4000:]


def assert_same_scores(cli, config, checkpoint, flags, tmp_path, table):
    flags = [*flags, "test_dataloader.batch_size=1"]
    two_ranks(
        "dist_test.sh",
        config,
        checkpoint,
        flags=[*flags, "--work-dir", tmp_path / "two"],
        cwd=tmp_path,
    )
    cli("test", config, checkpoint, *flags, "--work-dir", tmp_path / "one")
    one, two = (json.loads((tmp_path / run / "metrics.json").read_text()) for run in ("one", "two"))
    assert one == pytest.approx(two)
    assert any(one.values())
    assert [row[:3] for row in read_rows(tmp_path / "one" / table)] == [
        row[:3] for row in read_rows(tmp_path / "two" / table)
    ]


def test_the_detector_where_one_rank_has_only_empty_images(cli, prepared, tmp_path):
    data = shutil.copytree(prepared, tmp_path / "data")
    content = json.loads((data / "train.json").read_text())
    content["images"] = content["images"][:7]
    # Unshuffled, rank 1 gets the second, fourth and sixth image.
    content["annotations"] = [a for a in content["annotations"] if a["image_id"] in (1, 3, 5, 7)]
    for split in ("train", "val"):
        (data / f"{split}.json").write_text(json.dumps(content))
    flags = [
        "--data",
        data,
        "--cfg-options",
        *(
            f"{s}_dataloader.dataset.pipeline.{i}.scale=(96,72)"
            for s, i in (("train", 2), ("test", 1))
        ),
    ]
    training = [
        "train_dataloader.sampler.shuffle=False",
        "train_dataloader.batch_size=3",
        "train_cfg.max_epochs=30",
        "default_hooks.checkpoint.interval=30",
    ]
    two_ranks(
        "dist_train.sh",
        "mghad_tiny",
        flags=[
            *flags,
            *training,
            "--no-pretrained",
            "--no-validate",
            "--seed",
            0,
            "--work-dir",
            tmp_path / "run",
        ],
        cwd=tmp_path,
    )
    assert_same_scores(
        cli, "mghad_tiny", tmp_path / "run" / "epoch_30.pth", flags, tmp_path, "per_class.csv"
    )


def test_the_recogniser_on_five_clips(cli, workshop, tmp_path):
    flags = ["--data", workshop, "--cfg-options", "train_cfg.max_epochs=2"]
    two_ranks(
        "dist_train.sh",
        "bmp_tiny",
        flags=[*flags, "--no-pretrained", "--work-dir", tmp_path / "run"],
        cwd=tmp_path,
    )
    assert_same_scores(
        cli, "bmp_tiny", tmp_path / "run" / "epoch_2.pth", flags, tmp_path, "predictions.csv"
    )
    assert len(read_rows(tmp_path / "two" / "predictions.csv")) == 1 + 5
