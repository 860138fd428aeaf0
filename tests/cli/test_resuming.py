"""A work folder's run is gone on with, and never lost."""

import pytest
import torch

from mmhand.engine.checkpoints import read_checkpoint
from mmhand.recognition import HandClipDataset
from tests.helpers import read_rows, write_rows


@pytest.fixture
def train(cli, workshop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*flags, epochs=2, options=(), config="bmp_pose", folder="run", data=workshop, status=0):
        options = ["default_hooks.checkpoint.interval=1", *options]
        options += [f"train_cfg.max_epochs={epochs}"] if epochs else []
        command = ["train", config, "--data", data, "--work-dir", folder, "--seed", 0, *flags]
        return cli(*command, "--cfg-options", *options, status=status)

    return run


def test_the_same_command_leaves_a_finished_run_as_it_is(train, tmp_path):
    train()
    finished = (tmp_path / "run/epoch_2.pth").read_bytes()
    assert "is this same run's" in train().err
    assert "another run's epoch_2.pth" in train(epochs=3, status=1).err
    assert "another run's epoch_2.pth" in train("--plain", status=1).err
    assert (tmp_path / "run/epoch_2.pth").read_bytes() == finished
    train("--overwrite", epochs=1)
    assert [path.name for path in tmp_path.glob("run/*.pth")] == ["epoch_1.pth"]


def test_other_labels_make_another_run(train, workshop, tmp_path):
    for name in ("videos", "poses", "val.csv"):
        (tmp_path / name).symlink_to(workshop / name)
    rows = read_rows(workshop / "train.csv")
    write_rows("train.csv", rows)
    train()
    train(data=".")
    write_rows("train.csv", rows[:-1])
    assert "another run's" in train(data=".", status=1).err


def test_a_resume_from_elsewhere_replaces_nothing(train, tmp_path):
    train(folder="other", epochs=1)
    train()
    assert "another run's" in train("--resume", "other/epoch_1.pth", status=1).err
    train("--resume", "other/epoch_1.pth", folder="third")
    assert (tmp_path / "other/epoch_1.pth").exists()


@pytest.mark.parametrize(
    ("option", "saved"),
    [
        ("filename_tmpl=model-{:03d}.pt", "run/model-003.pt"),
        ("out_dir=disk", "disk/run/epoch_3.pth"),
    ],
)
def test_resuming_finds_checkpoints_of_any_name_and_place(train, option, saved):
    options = [f"default_hooks.checkpoint.{option}"]
    train(options=options)
    assert "another run's" in train(epochs=3, options=options, status=1).err
    assert "resumed epoch: 2" in train("--resume", "--verbose", epochs=3, options=options).out
    assert read_checkpoint(saved)["meta"]["epoch"] == 3


def test_a_best_checkpoint_is_not_resumed_from(train, tmp_path):
    options = ["default_hooks.checkpoint.save_best=acc/top1", "train_cfg.val_interval=1"]
    train(epochs=6, options=options)
    (best,) = tmp_path.glob("run/best_*.pth")
    message = train("--resume", best, epochs=7, options=options, status=1).err
    assert "the learning rate would start again. Resume from run/epoch_6.pth" in message


@pytest.mark.parametrize("sampler", ["InfiniteSampler", "DefaultSampler"])
def test_an_iteration_based_resume_loads_only_the_batches_to_come(
    train, tmp_path, monkeypatch, sampler
):
    (tmp_path / "steps.py").write_text(f"""
_base_ = "mmhand::bmp/bmp_pose.py"
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=6)
train_dataloader = dict(batch_size=5, sampler=dict(type="{sampler}"))
default_hooks = dict(checkpoint=dict(by_epoch=False, max_keep_ckpts=-1))
log_processor = dict(by_epoch=False)
""")
    loaded, stock = [], HandClipDataset.prepare_data
    monkeypatch.setattr(
        HandClipDataset, "prepare_data", lambda data, i: loaded.append(i) or stock(data, i)
    )
    train("--no-validate", config="steps.py", epochs=None)
    unbroken, loaded[:] = list(loaded), []
    train("--no-validate", "--resume", "run/iter_5.pth", config="steps.py", epochs=None)
    assert loaded == unbroken[25:] and len(loaded) == 5


def test_a_saved_config_writes_into_no_earlier_folder(cli, pose_recognizer, workshop, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    cli("test", "bmp_pose", pose_recognizer, "--data", workshop, "--work-dir", first)
    before = {path: path.read_bytes() for path in first.glob("*.*") if path.is_file()}
    assert not [path for path in first.rglob("*.py") if str(first) in path.read_text()]
    options = ["--cfg-options", "test_dataloader.dataset.ann_file=train.csv"]
    cli("test", first / "bmp_pose.py", pose_recognizer, "--work-dir", second, *options)
    assert len(read_rows(second / "predictions.csv")) == 1 + 20
    assert {path: path.read_bytes() for path in before} == before


def test_a_test_leaves_the_trainings_config(cli, train, workshop, tmp_path):
    train(epochs=1)
    saved = (tmp_path / "run/bmp_pose.py").read_text()
    cli("test", "bmp_pose", "run/epoch_1.pth", "--data", workshop, "--work-dir", "run")
    assert (tmp_path / "run/bmp_pose.py").read_text() == saved


def test_resuming_runs_no_config_text(train, tmp_path):
    train(epochs=1)
    checkpoint = read_checkpoint("run/epoch_1.pth")
    checkpoint["meta"]["config"] = "open('ran', 'w')"
    torch.save(checkpoint, "odd.pth")
    train("--resume", "odd.pth", folder="next")
    assert not (tmp_path / "ran").exists()
