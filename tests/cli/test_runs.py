"""`train` and `test`."""

import errno
import json
import shutil
from dataclasses import replace

import pytest
import torch
from mmengine.fileio import LocalBackend

from mmhand.detection.metric import long_tail_scores
from mmhand.engine.checkpoints import read_checkpoint
from mmhand.media.poses import load_poses
from tests.annotations.layouts import WRITERS
from tests.helpers import ROOT, read_rows, run_python


def weights(path):
    return read_checkpoint(path)["state_dict"]


def train_resume_test(cli, config, data, folder, *options, epochs=(1, 2)):
    """Returns the metrics after training to the first of `epochs`, and resuming to the second."""
    shared = ["--data", data, "--work-dir", folder, "--cfg-options", *options]
    train = ["train", config, "--no-pretrained", "--no-validate", "--resume", "--seed", 0, *shared]
    for last in epochs:
        cli(*train, f"train_cfg.max_epochs={last}", "default_hooks.checkpoint.interval=99")
    first, second = (read_checkpoint(folder / f"epoch_{epoch}.pth") for epoch in epochs)
    assert second["meta"]["iter"] == epochs[1] * first["meta"]["iter"] > 0
    assert any(
        not weight.equal(second["state_dict"][name]) for name, weight in first["state_dict"].items()
    )
    cli("test", config, folder / f"epoch_{epochs[1]}.pth", *shared)
    for checkpoint in folder.glob("*.pth"):
        checkpoint.unlink()  # Swin-L's take 2.6 GB each
    return json.loads((folder / "metrics.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["r50_12e", "r50_24e", "swinl_12e", "plus_r50_12e"])
def test_each_detection_paper_config_trains_resumes_and_tests(cli, prepared, tmp_path, name):
    options = [
        "train_dataloader.dataset.indices=2",
        "train_dataloader.dataset.pipeline.3.transforms.0.0.scales=[(256,192)]",
        "train_dataloader.dataset.pipeline.3.transforms.1.1.crop_type=relative",
        "train_dataloader.dataset.pipeline.3.transforms.1.1.crop_size=(0.9,0.9)",
        "train_dataloader.dataset.pipeline.3.transforms.1.2.scales=[(256,192)]",
        "test_dataloader.dataset.indices=1",
        "test_dataloader.dataset.pipeline.1.scale=(256,192)",
    ]
    metrics = train_resume_test(
        cli, ROOT / f"configs/mghad/mghad_{name}.py", prepared, tmp_path, *options
    )
    assert metrics.keys() == {"fha/rare_mAP"} | {
        f"fha/{g}_mAP{at}" for g in ("mixed", "coarse", "fine") for at in ("", "_50")
    }


@pytest.mark.parametrize("name", WRITERS)
def test_each_recognition_paper_config_trains_resumes_and_tests(cli, tmp_path, name):
    data, config = WRITERS[name](tmp_path / "data"), f"bmp_{name.replace('-', '')}_45e"
    options = [f"{split}_dataloader.dataset.pipeline.2.size=(48,27)" for split in ("train", "test")]
    options += [f"{split}_dataloader.num_workers=0" for split in ("train", "test")]
    if name == "fpha":
        options.append("train_dataloader.dataset.poses=measured")
    if name == "h2o":  # its two clips share a video, whose hand now turns back in the second
        (path,) = data.glob("poses/*.npz")
        poses = load_poses(path)
        there_and_back = poses.keypoints_3d[[*range(0, 12, 2), *range(11, 0, -2)]]
        replace(poses, keypoints_3d=there_and_back).save(path)
    # Narrower and faster, so that it learns in seconds.
    options += ["model.backbone.num_stages=1", "model.backbone.strides=(1,)", "model.embed_dims=64"]
    options += [
        "model.backbone.dilations=(1,)",
        "model.backbone.out_indices=(0,)",
        "model.ffn_dims=64",
    ]
    options += ["optim_wrapper.optimizer.lr=1e-3", "param_scheduler.0.step_size=99"]
    train_resume_test(cli, config, data, tmp_path / "run", *options, epochs=(1, 50))
    rows = read_rows(tmp_path / "run" / "predictions.csv")[1:]
    assert len({label for _, label, *_ in rows}) == 2
    assert all(label == predicted and float(score) > 0.7 for _, label, predicted, score in rows)


def test_rare_and_unseen_scores_are_means_over_triplets_by_their_training_boxes():
    trained = {"L-O": 5, "a, b, one": 1, "a, b, nine": 9, "a, b, ten": 10, "a, b, none": 0}
    names = [*trained, "a, b, unknown"]
    rows = [(name, 1, ap, 1.0) for name, ap in zip(names, (0.9, 0.2, 0.4, 0.8, 0.1, 0.0))]
    expected = {"rare_mAP": 0.3, "unseen_mAP": 0.05}
    assert long_tail_scores(rows, trained) == pytest.approx(expected)
    assert long_tail_scores(rows, {}) == {}


def test_the_tools_are_the_same_commands(detector, prepared, tmp_path):
    run_python(
        ROOT / "tools/test.py",
        ROOT / "configs/mghad/mghad_tiny.py",
        detector,
        "--data",
        prepared,
        "--work-dir",
        tmp_path,
        "--amp",
        "--launcher",
        "none",
        "--cfg-options",
        "default_hooks.cpu_memory=None",
    )
    assert "fha/mixed_mAP" in json.loads((tmp_path / "metrics.json").read_text())
    assert "--resume" in run_python(ROOT / "tools/train.py", "--help").stdout


def test_help_loads_nothing_heavy():
    code = "import sys; from mmhand.cli import build_parser; build_parser(); print(*sys.modules)"
    assert {"numpy", "torch", "rich"}.isdisjoint(run_python("-c", code).stdout.split())


def test_the_pose_recogniser_learns(cli, pose_recognizer, workshop, tmp_path):
    test = ["test", "bmp_pose", pose_recognizer, "--data", workshop, "--work-dir", tmp_path]
    for split in ("train", "val"):  # 16 clips with an opposite, and 4 of a person it has not seen
        cli(*test, "--cfg-options", f"test_dataloader.dataset.ann_file={split}.csv")
        assert json.loads((tmp_path / "metrics.json").read_text())["acc/opposite_top1"] == 1


def test_the_order_and_ids_of_categories_change_no_score(cli, detector, prepared, tmp_path):
    # The truth is what the untrained model finds, so that a mix-up has a score to spoil.
    data = shutil.copytree(prepared, tmp_path / "data")
    cli(
        "predict",
        data / "images/synthetic_val",
        "--checkpoint",
        detector,
        "--out",
        tmp_path / "found",
        "--no-overlay",
    )
    found = json.loads((tmp_path / "found/synthetic_val/coco_results.json").read_text())
    content = json.loads((data / "val.json").read_text())
    content["annotations"] = [{**each, "id": i} for i, each in enumerate(found[::7])]
    (data / "val.json").write_text(json.dumps(content))
    prepared = shutil.copytree(data, tmp_path / "original")
    used = {annotation["category_id"] for annotation in content["annotations"]}
    content["categories"] = [
        {**c, "id": 50 - c["id"]} for c in content["categories"][::-1] if c["id"] in used
    ]
    for annotation in content["annotations"]:
        annotation["category_id"] = 50 - annotation["category_id"]
    (data / "val.json").write_text(json.dumps(content))
    for folder in (prepared, data):
        cli(
            "test",
            "mghad_tiny",
            detector,
            "--data",
            folder,
            "--work-dir",
            tmp_path / f"of-{folder.name}",
        )
    original, changed = (
        read_rows(tmp_path / f"of-{f.name}" / "per_class.csv") for f in (prepared, data)
    )
    assert original == changed
    assert any(float(row[3]) > 0 for row in original[1:])


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (["train", "mghad_tiny"], "data/fha_kitchens/train.json: no such file. `mmhand prepare`"),
        (["train", "bmp_egobi_45e"], "action_info.txt: is missing. Unpack Ego-Bi in data/ego_bi"),
        (["train", "bmp_tiny"], "data/clips/train.csv: No such file"),
        (["train", "mghad_tiny", "--data", "nowhere"], "nowhere: no such folder"),
        (["train", "mghad_huge"], "no such config. Ours are bmp_egobi_45e"),
        (["test", "mghad_tiny", "gone.pth"], "gone.pth: cannot be read as a checkpoint"),
        (["test", "mghad_tiny", ROOT / "README.md"], "README.md: is not a checkpoint"),
    ],
)
def test_what_is_missing_gets_one_line(cli, tmp_path, monkeypatch, command, advice):
    monkeypatch.chdir(tmp_path)
    (line,) = cli(*command, status=1).err.splitlines()
    assert advice in line
    assert not list(tmp_path.iterdir())


def test_weights_that_cannot_be_downloaded_get_one_line(cli, prepared, tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    line = cli(
        "train", "mghad_r50_12e", "--data", prepared, "--work-dir", tmp_path, status=1
    ).err.splitlines()[-1]
    assert f"save it as {tmp_path}/hub/checkpoints/dino-4scale_r50" in line
    assert "--no-pretrained" in line


def test_a_checkpoint_that_does_not_fit_is_never_scored(cli, detector, prepared, tmp_path):
    test = ["test", "mghad_tiny", "--data", prepared, "--work-dir", tmp_path]
    printed = cli(*test, detector, "--cfg-options", "model.num_queries=21", status=1)
    assert "is (20, 128), not (21, 128)" in printed.err
    torch.save(weights(detector), tmp_path / "bare.pth")
    assert "has no class names" in cli(*test, tmp_path / "bare.pth", status=1).err


@pytest.fixture
def short_run(cli, workshop, tmp_path):
    def run(folder, *flags, status=0):
        options = [
            "train_cfg.max_epochs=3",
            "default_hooks.checkpoint.interval=1",
            "train_dataloader.num_workers=1",
        ]
        command = [
            "train",
            "bmp_pose",
            "--data",
            workshop,
            "--work-dir",
            tmp_path / folder,
            "--seed",
            5,
        ]
        return cli(*command, "--no-validate", "--cfg-options", *options, *flags, status=status)

    return run


def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_ends_as_an_unbroken_one(
    short_run, tmp_path, monkeypatch
):
    short_run("unbroken")
    stock_put = LocalBackend.put

    def put(self, content, path):
        if "epoch_2" not in str(path):
            return stock_put(self, content, path)
        stock_put(self, content[:1000], path)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "put", put)
        assert "epoch_2.pth: cannot be saved: No space left" in short_run("broken", status=1).err
    assert [path.name for path in (tmp_path / "broken").glob("*.pth")] == ["epoch_1.pth"]
    assert "holds another run's epoch_1.pth" in short_run("broken", "--seed", 6, status=1).err
    assert "goes on from it" in short_run("broken").err
    torch.testing.assert_close(
        *(weights(tmp_path / run / "epoch_3.pth") for run in ("broken", "unbroken")), rtol=0, atol=0
    )


def test_a_run_killed_while_saving_ends_as_an_unbroken_one(prepared, tmp_path):
    def command(folder):
        options = [
            "train_cfg.max_epochs=3",
            "train_dataloader.dataset.indices=4",
            "train_dataloader.dataset.pipeline.2.scale=(96,72)",
        ]
        flags = [
            "--no-pretrained",
            "--no-validate",
            "--seed",
            1,
            "--cfg-options",
            *options,
        ]
        return ["train", "mghad_tiny", "--data", prepared, "--work-dir", tmp_path / folder, *flags]

    dying = """
import os, signal, sys
from mmengine.fileio import LocalBackend
from mmhand.cli import main
put = LocalBackend.put
def half(self, content, path):
    put(self, content[: len(content) // (1 + ("epoch_2" in str(path)))], path)
    if "epoch_2" in str(path):
        os.kill(os.getpid(), signal.SIGKILL)
LocalBackend.put = half
main(sys.argv[1:])
"""
    assert run_python("-c", dying, *command("killed"), check=False).returncode == -9
    # Each in a fresh process, as the killed one was: the last bits depend on a process's state.
    for folder in ("killed", "unbroken"):
        run_python("-m", "mmhand", *command(folder))
    torch.testing.assert_close(
        *(weights(tmp_path / run / "epoch_3.pth") for run in ("killed", "unbroken")), rtol=0, atol=0
    )


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_nan_stops_with_the_step_and_the_samples(cli, prepared, tmp_path, flags):
    flags = [*flags, "--no-pretrained", "--cfg-options", "optim_wrapper.optimizer.lr=1e30"]
    printed = cli(
        "train", "mghad_tiny", "--data", prepared, "--work-dir", tmp_path, *flags, status=1
    )
    assert " is nan at step 2 (epoch 1), on " in printed.err
    assert printed.err.count("synthetic_train/img_") == 4
    assert not list(tmp_path.glob("*.pth"))


@pytest.mark.parametrize("kept_bytes", [0, 700])
def test_an_unreadable_frame_is_named(cli, prepared, tmp_path, kept_bytes):
    frame = shutil.copytree(prepared, tmp_path / "data") / "images/synthetic_train/img_000003.jpg"
    frame.write_bytes(frame.read_bytes()[:kept_bytes])
    flags = [
        "--no-pretrained",
        "--cfg-options",
        "train_dataloader.num_workers=1",
        "train_cfg.max_epochs=1",
    ]
    printed = cli(
        "train", "mghad_tiny", "--data", tmp_path / "data", "--work-dir", tmp_path, *flags, status=1
    )
    assert "img_000003.jpg" in printed.err
    assert "Traceback" not in printed.err
