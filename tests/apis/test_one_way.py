"""`test`, `predict`, the inferencers and `export` run what the checkpoint describes."""

import ctypes
import json
import shutil

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from mmhand import apis
from mmhand.apis import DetectionInferencer, RecognitionInferencer
from mmhand.detection import FHAKitchensDataset, MultiGranularityMetric
from mmhand.engine.checkpoints import read_checkpoint
from mmhand.errors import InputError
from mmhand.media.images import read_image
from mmhand.media.poses import load_poses
from mmhand.media.video import open_video
from mmhand.media.writer import video_writer
from mmhand.recipes.data import with_data_root
from mmhand.recipes.flags import skip_validation
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recognition import BidirectionalMetric, HandClipDataset
from mmhand.timeline import TimelineMetric
from tests.annotations.layouts import WRITERS
from tests.apis.small import shrink
from tests.docs import code_blocks
from tests.helpers import ROOT, read_rows, write_rows

CONFIGS = sorted(p.stem for p in ROOT.glob("configs/[!_]*/*.py") if p.parent.name != "tables")


@pytest.fixture
def scored(monkeypatch):
    """The samples that `test` hands to its metric."""
    samples = []
    for metric in (MultiGranularityMetric, BidirectionalMetric, TimelineMetric):

        def process(self, batch, found, stock=metric.process):
            samples.extend(found)
            stock(self, batch, found)

        monkeypatch.setattr(metric, "process", process)
    return samples


@pytest.fixture(scope="module")
def trimmed(workshop, tmp_path_factory):
    """The workshop, with one video of a second and a half to test on."""
    folder = shutil.copytree(workshop, tmp_path_factory.mktemp("trimmed") / "data")
    video = open_video(workshop / "videos/synthetic_val_0.mp4")
    count = round(1.5 * video.fps)
    with video_writer(folder / "one.mp4", video.size, video.fps) as write:
        for frame, time_s in zip(video.frames(range(count)), video.timestamps_s):
            write(frame, time_s)
    load_poses(workshop / "poses/synthetic_val_0.poses.npz")[:count].save(folder / "one.poses.npz")
    write_rows(folder / "val.csv", [["video", "start", "end", "label"], ["one.mp4", "", "", "saw"]])
    return folder


def assert_predicts_as_tested(cli, checkpoint, sample, out):
    if "pred_instances" in sample:
        path = sample["img_path"]
        (found,) = DetectionInferencer(checkpoint)(path)["predictions"]
        for key in ("scores", "bboxes", "labels"):
            torch.testing.assert_close(found.pred_instances[key], sample["pred_instances"][key])
        cli("predict", path, "--checkpoint", checkpoint, "--out", out, "--region-score", 0)
        (frame,) = json.loads(next(out.glob("*/predictions.json")).read_text())["frames"]
        scores = [r[k] or 0 for r in frame["regions"] for k in ("coarse_score", "fine_score")]
        expected = sample["pred_instances"]["scores"].tolist()
    else:
        video, _, _, _, poses, *_ = sample["clip"]
        model = RecognitionInferencer(checkpoint)
        (found,) = model(video, poses=poses, pred_score_thr=0)["predictions"]
        if "segments" in sample:
            np.testing.assert_allclose(found.scores, sample["scores"][:, 0], atol=1e-5)
            assert found.segments == sample["segments"]
            expected = [segment.score for segment in sample["segments"]]
        else:
            torch.testing.assert_close(found.pred_score, sample["pred_score"].float())
            expected = sample["pred_score"].tolist()
        (out / "poses").mkdir(parents=True)
        shutil.copy(poses, out / "poses" / f"{video.stem}.poses.npz")
        flags = ["--poses", out / "poses", "--action-score", 0, "--no-overlay"]
        cli("predict", video, "--checkpoint", checkpoint, "--out", out, *flags)
        segments = json.loads(next(out.glob("*/predictions.json")).read_text())["segments"]
        scores = [each["score"] for each in segments if each["kind"] == "action"]
    assert max(scores, default=0) == pytest.approx(max(expected, default=0), abs=1e-4)


def quick_training(cfg, data, folder, small=True):
    cfg = with_data_root(cfg, data)
    shrink(cfg) if small else train_from_scratch(cfg)
    cfg.train_cfg.max_epochs = 1
    skip_validation(cfg)
    cfg.work_dir, cfg.optim_wrapper = str(folder), {"optimizer": {"type": "SGD", "lr": 1e-5}}
    apis.train(cfg)
    return folder / "epoch_1.pth"


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_trains_and_predicts_what_it_tests(
    cli, prepared, trimmed, scored, tmp_path, name
):
    cfg = apis.load_config(name)
    data = prepared if cfg.default_scope == "mmdet" else trimmed
    for kind, write in WRITERS.items():
        if kind.replace("-", "") in name:
            data = write(tmp_path / "data")
    for path in data.glob("action_labels/*"):  # H2O's first clip becomes its whole video
        path.write_text(
            path.read_text().replace(" 1 5 0 11", " 0 11 0 11").replace("/0 21 6", "/0 1 6")
        )
    checkpoint = quick_training(cfg, data, tmp_path / "run")
    # The config is the shipped one, at its full size, and the checkpoint a shrunken one.
    inner = "test_dataloader.dataset"
    options = [
        f"{inner}.indices=1",
        "test_dataloader.num_workers=0",
        "test_dataloader.persistent_workers=False",
    ]
    cli(
        "test",
        name,
        checkpoint,
        "--data",
        data,
        "--work-dir",
        tmp_path / "run",
        "--cfg-options",
        *options,
    )
    (sample,) = scored
    assert_predicts_as_tested(cli, checkpoint, sample, tmp_path / "answers")
    checkpoint.unlink()


def test_test_takes_the_checkpoints_size_and_says_so(cli, detector, prepared, scored, tmp_path):
    command = ["test", "mghad_tiny", detector, "--data", prepared, "--work-dir", tmp_path]
    asked = ["--cfg-options", "test_dataloader.dataset.pipeline.1.scale=(96,72)"]
    for flags, shape, said in (
        ([], (96, 128), "pipeline.1.scale is (128, 96), not (192, 144)"),
        (asked, (72, 96), "changed as asked:\n    pipeline.1.scale is (96, 72), not (128, 96)"),
        (["--as-config"], (144, 192), "pipeline.1.scale is (192, 144), not (128, 96)"),
    ):
        assert said in cli(*command, *flags).err
        assert scored[-1]["img_shape"] == shape


def test_a_config_given_to_predict_is_applied_and_printed(cli, detector, prepared, tmp_path):
    image = prepared / "images/synthetic_val/img_000000.jpg"
    command = ["predict", image, "--out", tmp_path / "out", "--checkpoint"]
    assert "(192, 144), not (128, 96)" in cli(*command, detector, "--config", "mghad_tiny").err
    bare = read_checkpoint(detector)
    del bare["meta"]["mmhand"]
    torch.save(bare, tmp_path / "bare.pth")
    assert "--config" in cli(*command, tmp_path / "bare.pth", status=1).err
    cli(*command, tmp_path / "bare.pth", "--config", "mghad_tiny")


def test_a_crop_is_tested_predicted_and_exported_alike(cli, trimmed, scored, tmp_path):
    cfg = apis.load_config("bmp_tiny")
    cfg.test_dataloader.dataset.pipeline.insert(-2, {"type": "CenterCrop", "crop_size": 40})
    checkpoint = quick_training(cfg, trimmed, tmp_path / "run", small=False)
    cli("test", "bmp_tiny", checkpoint, "--data", trimmed, "--work-dir", tmp_path / "run")
    assert_predicts_as_tested(cli, checkpoint, scored[0], tmp_path / "answers")
    model, shapes = RecognitionInferencer(checkpoint), set()
    model.model.backbone.register_forward_pre_hook(lambda _, x: shapes.add(x[0].shape[2:]))
    model(trimmed / "videos/synthetic_val_0.mp4", poses=trimmed / "poses")
    assert shapes == {(40, 40)}
    assert "for frames of 40x40" in cli("export", checkpoint, "--out", tmp_path / "a.onnx").out


def test_an_export_has_the_shape_of_the_training_frames(cli, detector, prepared, tmp_path):
    cli("export", detector, "--out", tmp_path / "a.onnx")
    recorded = json.loads(onnx.load(tmp_path / "a.onnx").metadata_props[0].value)["preprocessing"]
    assert recorded["size"] == [128, 96]
    image = read_image(prepared / "images/synthetic_val/img_000000.jpg")
    inputs = {"image": cv2.resize(image, recorded["size"])[None]}
    _, scores = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, inputs)
    (expected,) = DetectionInferencer(detector, precision="fp32").detect([image])
    best = np.sort(scores, axis=None)[::-1][:20]
    np.testing.assert_allclose(best, expected.pred_instances.scores[:20], atol=1e-4)


def test_dinov2_goes_in_as_the_manual_says(cli, trimmed, scored, tmp_path, monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_pretrained", None)  # no download
    (block,) = (b for b in code_blocks("docs/drop-in.md", "python") if "dinov2" in b)
    assert len(block.splitlines()) == 1 + 3
    (tmp_path / "own.py").write_text(block)
    checkpoint = quick_training(apis.load_config(tmp_path / "own.py"), trimmed, tmp_path / "run")
    cli("test", tmp_path / "own.py", checkpoint, "--data", trimmed, "--work-dir", tmp_path / "run")
    assert_predicts_as_tested(cli, checkpoint, scored[0], tmp_path / "answers")


def test_an_images_detections_do_not_depend_on_its_batch(detector, prepared):
    image = read_image(prepared / "images/synthetic_val/img_000000.jpg")
    frames = [image, image[:, :100], image[:90], image[::-1]]
    model = DetectionInferencer(detector, precision="fp32")
    batch = {
        key: [model.loaded.packed_frame(frame)[key] for frame in frames]
        for key in ("inputs", "data_samples")
    }
    with torch.no_grad():
        together = model.model.test_step(batch)
    for found, alone in zip(together, model.detect(frames), strict=True):
        torch.testing.assert_close(found.pred_instances.scores, alone.pred_instances.scores)


def test_twelve_bit_pictures_are_tested_and_predicted_as_eight_bit_ones(
    cli, detector, prepared, scored, tmp_path
):
    content = json.loads((prepared / "val.json").read_text())
    (tmp_path / "images").mkdir()
    for image in content["images"]:
        pixels = cv2.imread(str(prepared / "images" / image["file_name"]))
        image["file_name"] = f"{image['id']}.png"
        cv2.imwrite(
            str(tmp_path / "images" / image["file_name"]),
            np.round(pixels / 255 * 4095).astype(np.uint16),
        )
    (tmp_path / "val.json").write_text(json.dumps(content))
    for data in (prepared, tmp_path):
        cli(
            "test",
            "mghad_tiny",
            detector,
            "--data",
            data,
            "--work-dir",
            tmp_path / "run",
            "--as-config",
        )
    torch.testing.assert_close(*(scored[i]["pred_instances"]["scores"] for i in (0, 12)))
    model = DetectionInferencer(detector)
    found = model([scored[0]["img_path"], scored[12]["img_path"]])["predictions"]
    torch.testing.assert_close(*(sample.pred_instances.scores for sample in found))


def test_the_recogniser_takes_arrays_and_gives_scores_over_time(recognizer, workshop):
    video, poses = (
        workshop / "videos/synthetic_val_0.mp4",
        workshop / "poses/synthetic_val_0.poses.npz",
    )
    frames = open_video(video)
    bgr = frames.read(range(len(frames)))[..., ::-1]
    model = RecognitionInferencer(recognizer, precision="fp32", show_progress=False)
    from_file, from_array = model([video, bgr], poses=poses, fps=frames.fps)["predictions"]
    assert from_file.scores.shape == (len(from_file.edges_s) - 1, len(model.classes))
    assert (from_file.edges_s[0], from_file.edges_s[-1]) == (0, frames.duration_s)
    assert np.ptp(from_file.scores, axis=0).max() > 1e-3
    np.testing.assert_allclose(from_array.scores, from_file.scores, atol=1e-4)


def test_building_an_inferencer_leaves_malloc_alone(detector, monkeypatch):
    DetectionInferencer(detector)  # for its imports
    monkeypatch.setattr(ctypes, "CDLL", lambda *args: pytest.fail("it reached for the C library"))
    assert DetectionInferencer(detector).classes


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py", "learns from masks"),
        (
            "mmaction::skeleton/stgcn/stgcn_8xb16-joint-u100-80e_ntu60-xsub-keypoint-2d.py",
            "stgcn_hands",
        ),
    ],
)
def test_a_model_that_needs_other_labels_gets_one_line(
    cli, prepared, workshop, tmp_path, base, cause
):
    (tmp_path / "own.py").write_text(f"_base_ = '{base}'")
    data = prepared if "mmdet" in base else workshop
    flags = ["--data", data, "--work-dir", tmp_path / "run", "--no-pretrained"]
    (line,) = cli("train", tmp_path / "own.py", *flags, status=1).err.splitlines()
    assert cause in line


def test_no_data_set_rewrites_its_pipeline(prepared, workshop):
    with pytest.raises(InputError, match="LabelAwareFlip"):
        FHAKitchensDataset(
            ann_file=str(prepared / "val.json"), pipeline=[{"type": "RandomFlip", "prob": 0.5}]
        )
    with pytest.raises(InputError, match="would mirror a clip"):
        HandClipDataset(ann_file=str(workshop / "val.csv"), pipeline=[{"type": "Flip"}])
    cfg = apis.with_data(apis.load_config("tsn_r50"), workshop)
    steps = [step["type"] for step in cfg.train_dataloader.dataset.pipeline]
    assert steps[0] == "mmhand.OpenClip" and "Flip" not in steps
    assert apis.with_data(cfg).pretty_text == cfg.pretty_text


def test_show_dir_gets_a_picture_of_each_sample(
    cli, detector, recognizer, prepared, workshop, tmp_path
):
    for config, checkpoint, data, count in (
        ("mghad_tiny", detector, prepared, 12),
        ("bmp_tiny", recognizer, workshop, 5),
    ):
        flags = ["--work-dir", tmp_path / "run", "--show-dir", tmp_path / config]
        cli("test", config, checkpoint, "--data", data, *flags)
        pictures = [read_image(path) for path in (tmp_path / config).glob("*.jpg")]
        assert len(pictures) == count and all(picture.std() > 10 for picture in pictures)
    assert len(read_rows(tmp_path / "run/predictions.csv")) == 1 + 5


def test_validation_has_the_rare_score_too(cli, prepared, tmp_path):
    options = ["train_cfg.max_epochs=1", "train_dataloader.dataset.indices=8"]
    flags = [
        "--data",
        prepared,
        "--work-dir",
        tmp_path,
        "--no-pretrained",
        "--cfg-options",
        *options,
    ]
    assert "fha/rare_mAP" in cli("train", "mghad_tiny", *flags).out
