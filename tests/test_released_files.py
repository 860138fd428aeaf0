"""What version 0.1.0 wrote opens whole. The files are made by that version's own code."""

import io
import json
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

from mmhand.apis import DetectionInferencer, RecognitionInferencer
from mmhand.media.poses import load_poses
from tests.helpers import ROOT, read_rows, run_python, write_rows

RELEASED = "b643012"
MAKE_FILES = """
import importlib.util, json, os, pkgutil
from pathlib import Path
del os.environ["MMHAND_NO_REPAIRS"]  # it kept today's repairs out
pkgutil.find_loader = importlib.util.find_spec  # that version is older than Python 3.14
import mmhand
from mmhand.apis import DetectionInferencer, RecognitionInferencer
from mmhand.cli import main
from mmhand.synthetic import kitchen, workshop

assert Path(mmhand.__file__).is_relative_to(Path.cwd().parent)
kitchen.render_kitchens(Path("kitchens"), train_scenes=2, val_scenes=1)
workshop.render_workshop(Path("workshop"), train_videos=2, val_videos=1, repeats=1)
short = "--no-pretrained --no-validate --seed 0 --cfg-options train_cfg.max_epochs=1"
for command in (
    "{boxes}",
    "{clips}",
    f"train mghad_tiny --data boxes --work-dir detector {{short}}",
    f"train bmp_tiny --data clips --work-dir recognizer {{short}}",
    "test mghad_tiny detector/epoch_1.pth --data boxes --work-dir detector",
    "test bmp_tiny recognizer/epoch_1.pth --data clips --work-dir recognizer",
    "motion workshop/videos/synthetic_val_0.mp4 --poses workshop/poses --out results",
):
    assert main(command.split()) == 0
(frame,) = DetectionInferencer("detector/epoch_1.pth", precision="fp32")("{image}")["predictions"]
model = RecognitionInferencer("recognizer/epoch_1.pth", precision="fp32")
(video,) = model("workshop/videos/synthetic_val_0.mp4", poses="workshop/poses")["predictions"]
scores = [frame.pred_instances.scores.tolist(), video.pred_score.tolist()]
Path("scores.json").write_text(json.dumps(scores))
"""
BOXES = "prepare fha-kitchens --train kitchens/train.csv --val kitchens/val.csv --videos kitchens/videos --out boxes"
CLIPS = "prepare clips workshop/train.csv --poses workshop/poses --out clips"
IMAGE = "boxes/images/synthetic_val/img_000000.jpg"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the commit {RELEASED}")
    root = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(root / "code")
    (root / "code/mmhand/.mim").mkdir()
    (root / "code/mmhand/.mim/configs").symlink_to(root / "code/configs")
    (root / "files").mkdir()
    code = MAKE_FILES.format(boxes=BOXES, clips=CLIPS, image=IMAGE)
    run_python("-c", code, cwd=root / "files", PYTHONPATH=str(root / "code"), MMHAND_NO_REPAIRS="1")
    return root / "files"


@pytest.fixture
def old(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "files"))
    return tmp_path / "files"


def test_a_pose_file(old):
    path = old / "results/synthetic_val_0/synthetic_val_0.poses.npz"
    poses = load_poses(path)
    with np.load(path) as stored:
        for key in stored.keys() - {"format_version"}:
            np.testing.assert_array_equal(getattr(poses, key), stored[key])


def test_both_checkpoints_answer_as_they_did(old):
    boxes, actions = json.loads((old / "scores.json").read_text())
    (frame,) = DetectionInferencer("detector/epoch_1.pth", precision="fp32")(IMAGE)["predictions"]
    np.testing.assert_allclose(frame.pred_instances.scores, boxes, atol=1e-5)
    model = RecognitionInferencer("recognizer/epoch_1.pth", precision="fp32")
    (video,) = model("workshop/videos/synthetic_val_0.mp4", poses="workshop/poses")["predictions"]
    np.testing.assert_allclose(video.pred_score, actions, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "data", "run", "prepare"),
    [("mghad_tiny", "boxes", "detector", BOXES), ("bmp_tiny", "clips", "recognizer", CLIPS)],
)
def test_a_prepared_folder_and_its_run(cli, old, config, data, run, prepare):
    scores = json.loads((old / run / "metrics.json").read_text())
    shared = ["--data", data, "--work-dir", run]
    cli("check", data)
    cli("test", f"{run}/{config}.py", f"{run}/epoch_1.pth", *shared, "--overwrite")
    today = json.loads((old / run / "metrics.json").read_text())
    assert {name: today[name] for name in scores} == pytest.approx(scores, abs=1e-3)
    resume = ["--no-pretrained", "--resume", "--cfg-options", "train_cfg.max_epochs=2"]
    assert "resumed epoch: 1" in cli("train", config, *shared, *resume, "--verbose").out
    assert (old / run / "last_checkpoint").read_text().endswith("epoch_2.pth")
    cli(*prepare.split(), "--overwrite")


def test_a_result_folder_takes_another_video_and_keeps_its_corrections(cli, old):
    rows = read_rows("results/bouts.csv")
    rows[1][3] = "corrected"
    write_rows("results/bouts.csv", rows)
    flags = ["--poses", "workshop/poses", "--out", "results"]
    cli("motion", "workshop/videos/synthetic_train_0.mp4", *flags)
    assert read_rows("results/bouts.csv")[: len(rows)] == rows != read_rows("results/bouts.csv")
    page = (old / "results/report.html").read_text()
    segments = json.loads((old / "results/synthetic_val_0/predictions.json").read_text())[
        "segments"
    ]
    assert segments and all(each["label"] in page for each in segments)
    cli("motion", "workshop/videos/synthetic_val_0.mp4", *flags, "--overwrite")
    assert not (old / "results/synthetic_val_0_2").exists()
