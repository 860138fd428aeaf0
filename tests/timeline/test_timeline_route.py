"""From a list of clips and pose files with no video, to each hand's timeline."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from mmhand import apis
from mmhand.apis import RecognitionInferencer
from mmhand.cli import main
from mmhand.media.poses import load_poses
from mmhand.motion.hand_tracks import hand_tracks
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import walk
from mmhand.results import frame_labels
from mmhand.timeline import LoadAppearance
from tests.helpers import assert_same_timeline, read_rows
from tests.timeline.reference_scores import reference_scores
from tests.timeline.sessions import session, write_sessions

PLANS = {
    "left": [("", 1), ("saw", 2), ("", 5)],
    "right": [("", 2), ("unscrew", 2), ("", 1), ("screw", 2), ("", 1)],
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline")
    prepare = ["prepare", "clips", write_sessions(folder, 4), "--background", "--val", "take3"]
    train = ["train", "timeline_pose", "--data", folder / "data", "--work-dir", folder / "run"]
    small = ["train_cfg.max_epochs=10", "model.backbone.width=48", "train_dataloader.batch_size=4"]
    small += ["train_dataloader.dataset.samples_per_minute=64"]
    assert not main([*map(str, prepare), "--out", str(folder / "data")])
    assert not main([*map(str, train), "--seed", "0", "--cfg-options", *small])
    return folder


@pytest.fixture(scope="module")
def model(run):
    return RecognitionInferencer(run / "run/epoch_10.pth", precision="fp32")


def found(model, poses):
    return model.segments(model.windows(None, poses).timeline(), poses, 0.5)


def assert_finds(model, poses, rows):
    segments = found(model, poses)
    assert [(s.label, s.hand) for s in segments] == [row[2:] for row in sorted(rows)]
    np.testing.assert_allclose([s[2:4] for s in segments], [r[:2] for r in sorted(rows)], atol=0.4)


@pytest.mark.parametrize("fps", [10, 15, 60])
def test_each_hand_gets_its_own_steps_at_any_frame_rate(model, fps):
    assert_finds(model, *session(PLANS, fps=fps, seed=9))


def test_one_hand_alone_and_short_gaps_change_nothing(model):
    poses, rows = session({"right": PLANS["right"]}, fps=30, seed=9)
    assert_finds(model, poses[np.arange(len(poses)) % 20 > 3], rows)


def test_no_segment_spans_time_for_which_the_file_has_no_rows(model):
    poses, _ = session({"right": [("", 1), ("saw", 8), ("", 1)]})
    segments = found(model, poses[(poses.timestamps_s < 4) | (poses.timestamps_s > 6)])
    before, after = segments
    assert (before.end_s, after.start_s) == pytest.approx((4, 6), abs=0.1)


def test_movement_like_nothing_in_training_stays_unlabelled(model, monkeypatch):
    poses, _ = session({"right": [("bend", 17)]})
    monkeypatch.setattr(
        model.model.cls_head,
        "forward",
        lambda x: x.new_tensor([0, 9, 0, 0]).expand(*x.shape[:-1], 4),
    )
    assert model.classes[1] == "saw" and found(model, poses) == []
    monkeypatch.setattr(model.model, "max_strangeness", None)
    assert [segment.label for segment in found(model, poses)] == ["saw"]


def test_chunks_do_not_show_in_the_scores(model, monkeypatch):
    poses, _ = session(PLANS)
    whole = model.windows(None, poses).timeline().scores
    monkeypatch.setattr(frame_labels, "_FRAMES_PER_CHUNK", 17)
    np.testing.assert_allclose(model.windows(None, poses).timeline().scores, whole, atol=1e-4)


def written_actions(folder):
    segments = json.loads(next(folder.glob("*/predictions.json")).read_text())["segments"]
    return [
        (s["start_s"], s["end_s"], s["label"], s["hand"]) for s in segments if s["kind"] == "action"
    ]


def assert_scores(scores, truth, predicted, poses, hands):
    for name, value in reference_scores(truth, predicted, poses.timestamps_s, hands).items():
        assert scores[f"timeline/{name}"] == pytest.approx(value), name


def test_test_scores_what_predict_writes(cli, run, tmp_path):
    checkpoint, poses = run / "run/epoch_10.pth", run / "take3.poses.npz"
    cli("test", "timeline_pose", checkpoint, "--data", run / "data", "--work-dir", tmp_path)
    cli("predict", poses, "--checkpoint", checkpoint, "--out", tmp_path / "answers")
    scores = json.loads((tmp_path / "metrics.json").read_text())
    truth = [
        (float(a), float(b), *rest)
        for v, a, b, *rest in read_rows(run / "clips.csv")
        if v == "take3.mp4"
    ]
    assert_scores(
        scores, truth, written_actions(tmp_path / "answers"), load_poses(poses), ["left", "right"]
    )
    assert scores["timeline/f1_50"] > 0.8
    assert [row[:2] for row in read_rows(tmp_path / "counts.csv")[1:]] == [
        [n, "4"] for n in ("saw", "screw", "unscrew")
    ]


def test_a_sliding_recogniser_is_scored_as_a_timeline_too(cli, recognizer, workshop, tmp_path):
    import torch

    from mmhand.engine.checkpoints import read_checkpoint

    sure = read_checkpoint(recognizer)  # it knows nothing, but now passes the threshold
    sure["state_dict"]["cls_head.fc_cls.weight"] *= 300
    torch.save(sure, checkpoint := tmp_path / "sure.pth")
    video, poses = workshop / "videos/synthetic_val_0.mp4", workshop / "poses"
    cli("test", "bmp_tiny", checkpoint, "--data", workshop, "--work-dir", tmp_path)
    flags = ["--poses", poses, "--no-overlay", "--out", tmp_path / "answers"]
    cli("predict", video, "--checkpoint", checkpoint, *flags)
    truth = [(float(r[1]), float(r[2]), r[3], None) for r in read_rows(workshop / "val.csv")[1:]]
    predicted = [(*row[:3], None) for row in written_actions(tmp_path / "answers")]
    scores = json.loads((tmp_path / "metrics.json").read_text())
    assert predicted and "acc/top1" in scores
    assert_scores(scores, truth, predicted, load_poses(poses / "synthetic_val_0.poses.npz"), [None])


@pytest.mark.slow
def test_the_export_gives_predicts_scores_for_any_length(cli, run, model, tmp_path):
    cli("export", run / "run/epoch_10.pth", "--out", tmp_path / "a.onnx")
    recorded = json.loads(onnx.load(tmp_path / "a.onnx").metadata_props[0].value)["preprocessing"]
    poses, _ = session({"right": PLANS["right"]})
    edges_s, expected, _ = model.windows(None, poses).timeline()
    assert np.diff(edges_s[:-1]) == pytest.approx(1 / recorded["frame_rate"])
    inputs = {"tracks": hand_tracks(poses, edges_s[:-1])}
    scores, *_ = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, inputs)
    assert recorded["timelines"] == ["left", "right"] and not scores[:, 0].any()
    np.testing.assert_allclose(scores[:, 1], expected, atol=1e-3)
    session({"right": [("bend", 17), *PLANS["right"]]})[0].save(tmp_path / "odd.poses.npz")
    for path in (run / "take3.poses.npz", tmp_path / "odd.poses.npz"):
        assert_same_timeline(tmp_path / "a.onnx", run / "run/epoch_10.pth", path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gesture_pose", "timeline_rgb"])
def test_the_other_exports_predict_as_their_checkpoints(cli, workshop, tmp_path, name):
    cfg = apis.load_config(name)
    train_from_scratch(cfg)
    cfg.merge_from_dict({"train_cfg.max_epochs": 1, "work_dir": str(tmp_path)})
    for _, part in walk(cfg._cfg_dict):
        if "encoder" in part:
            part.update(encoder="test_vit", crop_side=32, picture_rate=1)
            cfg.model.backbone.appearance_dims = 2 * 64
    apis.train(cfg, data=workshop)
    cli("export", tmp_path / "epoch_1.pth", "--out", tmp_path / "a.onnx")
    video = workshop / "videos/synthetic_val_0.mp4"
    assert_same_timeline(tmp_path / "a.onnx", tmp_path / "epoch_1.pth", video, workshop / "poses")


def test_with_nothing_held_out_it_trains_on_everything(cli, run, tmp_path):
    shutil.copytree(run / "data", data := run / "everything")
    said = cli("prepare", "clips", run / "clips.csv", "--val-share", 0, "--out", data).out
    assert "48 train clips" in said and not (data / "val.csv").exists()
    flags = ["--data", data, "--work-dir", tmp_path]
    short = ["train_cfg.max_epochs=1", "train_dataloader.dataset.indices=8"]
    cli("train", "timeline_pose", *flags, "--cfg-options", *short)
    assert (
        "holds nothing out"
        in cli("test", "timeline_pose", tmp_path / "epoch_1.pth", *flags, status=1).err
    )


def test_image_features_are_computed_once_and_kept(workshop, tmp_path, monkeypatch):
    monkeypatch.setenv("MMHAND_FEATURE_CACHE", str(tmp_path))
    cfg = apis.with_data(apis.load_config("timeline_rgb"), workshop)
    from mmhand.recipes.data import listing_of

    info = listing_of(cfg.val_dataloader.dataset, cfg).get_data_info(0)
    options = {"encoder": "test_vit", "pretrained": False, "crop_side": 32, "picture_rate": 2}
    first = LoadAppearance(15, **options)(dict(info))["tracks"]
    monkeypatch.setattr(LoadAppearance, "_computed", None)
    np.testing.assert_array_equal(
        LoadAppearance(15, **options)(dict(info))["tracks"].appearance, first.appearance
    )
    crops, frames = np.split(first.appearance, 2, axis=2)
    assert len(list(tmp_path.rglob("*.npy"))) == 1 and frames.any(2).all()
    assert (crops[1, 0] != crops[1, 1]).any() and not crops[-1].any()  # it ends with a pause
