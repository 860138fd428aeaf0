"""`motion`, `predict` and `export`."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from pycocotools.coco import COCO

from mmhand.apis import DetectionInferencer, RecognitionInferencer
from mmhand.engine.checkpoints import read_checkpoint
from mmhand.errors import InputError
from mmhand.media.images import read_image
from mmhand.media.poses import load_poses
from mmhand.media.video import open_video
from mmhand.recognition import HandClipDataset, MotionPriors, OpenClip, SampleClip
from mmhand.synthetic import painting
from tests.helpers import (
    as_poses,
    assert_same_detections,
    read_rows,
    real,
    run_python,
    turning_hand,
)
from tests.media.numbered import encode


def result(folder):
    return json.loads((folder / "predictions.json").read_text())


def test_motion_on_a_real_hand_invents_no_turn(cli, tmp_path, hand_model):
    cli("motion", real("hand_video/human_hand_video.mp4"), "--out", tmp_path, "--model", hand_model)
    (bout,) = result(tmp_path / "human_hand_video")["motion"]["bouts"]
    assert bout["start_s"] >= 494 / 30
    assert (bout["motion"], bout["strokes"], bout["direction"]) == ("twist", 2, "unsure")


def test_motion_over_a_folder_gives_a_clip_list_to_train_on(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name, sign in (("a", 1), ("b", -1)):
        keypoints = turning_hand(sign * np.clip(np.arange(60) - 10, 0, 30) * 0.06)
        keypoints[50:] = np.nan
        as_poses(keypoints).save(tmp_path / "in" / f"{name}.poses.npz")
    encode(tmp_path / "in" / "a.mp4", np.arange(60) / 30, size=painting.SIZE)
    (tmp_path / "in" / "c.poses.npz").write_text("broken")
    command = ["motion", tmp_path / "in", "--out", tmp_path / "out", "--overlay"]
    assert "c.poses.npz: not a usable pose file" in cli(*command, status=1).err
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "a",
        "b",
        "bouts.csv",
        "report.html",
        "summary.csv",
    ]
    assert len(open_video(tmp_path / "out" / "a" / "overlay.mp4")) == 60
    curves = read_rows(tmp_path / "out" / "a" / "motion.csv")
    assert (curves[46][1:3], curves[51][1:]) == (["", ""], [""] * 4)
    assert float(curves[46][3]) == pytest.approx(np.degrees(30 * 0.06), abs=0.5)

    data = HandClipDataset(
        ann_file=str(tmp_path / "out" / "bouts.csv"),
        pipeline=[OpenClip("poses"), SampleClip(), MotionPriors()],
    )
    assert data.metainfo["opposites"] == [["clockwise", "counter-clockwise"]]
    assert [data[i]["motion_buffers"][0, 0, -1].item() for i in (0, 1)] == pytest.approx(
        [1.8, -1.8], abs=0.07
    )
    assert cli(*command, status=1).out.count("finished earlier") == 2
    assert "c.poses.npz: not a usable" in (tmp_path / "out" / "report.html").read_text()


def test_motion_starts_without_torch(tmp_path):
    as_poses(turning_hand(np.zeros(9))).save(tmp_path / "a.poses.npz")
    code = "import sys; from mmhand.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    run_python("-c", code, "motion", tmp_path / "a.poses.npz", "--out", tmp_path / "out")


def test_the_recogniser_finds_each_action_of_a_long_video(cli, pose_recognizer, workshop, tmp_path):
    video = workshop / "videos" / "synthetic_val_0.mp4"
    cli(
        "predict",
        video,
        "--checkpoint",
        pose_recognizer,
        "--poses",
        workshop / "poses",
        "--out",
        tmp_path,
    )
    found = [s for s in result(tmp_path / video.stem)["segments"] if s["kind"] == "action"]
    for _, start, end, label, *_ in read_rows(workshop / "val.csv")[1:]:
        overlaps = [
            min(s["end_s"], float(end)) - max(s["start_s"], float(start))
            for s in found
            if s["label"] == label
        ]
        assert max(overlaps) > 1.4
        assert not [s for s in found if s["start_s"] < float(end) + 0.4 < s["end_s"]]
    cues = (tmp_path / video.stem / "subtitles.vtt").read_text()
    assert cues.startswith("WEBVTT\n\n00:00:00.") and ": unscrew\n" in cues


def test_sliding_computes_each_frame_once_and_scores_as_testing_does(recognizer, workshop):
    model, frames_seen = RecognitionInferencer(recognizer, precision="fp32"), []
    video = open_video(workshop / "videos" / "synthetic_val_0.mp4")
    poses = load_poses(workshop / "poses" / "synthetic_val_0.poses.npz")
    model.model.backbone.register_forward_pre_hook(
        lambda _, inputs: frames_seen.append(len(inputs[0]))
    )
    timeline = model.windows(video, poses).timeline()
    assert sum(frames_seen) == len(video.timestamps_s[::4])

    # The first step is covered by the first window alone, which is the first clip.
    data = HandClipDataset(
        ann_file=str(workshop / "val.csv"), pipeline=model.loaded.steps, test_mode=True
    )
    with torch.no_grad():
        (sample,) = model.model.test_step({key: [value] for key, value in data[0].items()})
    np.testing.assert_allclose(timeline.scores[0], sample.pred_score, atol=1e-5)


def test_both_models_over_a_folder_with_a_bad_file_and_namesakes(
    cli, detector, recognizer, tmp_path, hand_model
):
    (tmp_path / "in").mkdir()
    for name in ("take.mp4", "take.mov"):
        encode(tmp_path / "in" / name, np.arange(12) / 30, turn=90)
    (tmp_path / "in" / "bad.mp4").write_text("nothing")
    out = tmp_path / "out"
    command = [
        "predict",
        tmp_path / "in",
        "--checkpoint",
        detector,
        "--checkpoint",
        recognizer,
        "--out",
        out,
        "--model",
        hand_model,
        "--region-score",
        0,
    ]
    assert "bad.mp4: not a readable video" in cli(*command, "--fps", 15, status=1).err
    assert sorted(path.name for path in out.glob("[!.]*")) == [
        "report.html",
        "summary.csv",
        "take",
        "take_2",
    ]

    answers = result(out / "take")
    assert (answers["format_version"], answers["size"]) == (1, [160, 96])
    assert [frame["frame"] for frame in answers["frames"]] == [0, 2, 4, 6, 8, 10]
    assert not [s for s in answers["segments"] if s["kind"] == "action"]  # no hand is in view
    regions = [region for frame in answers["frames"] for region in frame["regions"]]
    assert len(read_rows(out / "take" / "regions.csv")) == 1 + len(regions) > 6
    assert open_video(out / "take" / "overlay.mp4").size == (160, 96)

    assert cli(*command, "--fps", 15, status=1).out.count("finished earlier") == 2
    assert result(out / "take") == answers


def test_images_give_coco_results(cli, detector, prepared, tmp_path, monkeypatch):
    # This detector knows nothing yet, and may have no score that high.
    monkeypatch.setattr("mmhand.results.result_files._COCO_MIN_SCORE", 0.0)
    images = shutil.copytree(prepared / "images" / "synthetic_val", tmp_path / "photos")
    (images / "z.jpg").write_text("broken")
    assert (
        "z.jpg: not a readable image"
        in cli("predict", images, "--checkpoint", detector, "--out", tmp_path / "out", status=1).err
    )
    frames = result(tmp_path / "out" / "photos")["frames"]
    assert [frame["image"] for frame in frames] == [f"img_{index:06d}.jpg" for index in range(12)]
    assert (tmp_path / "out" / "photos" / frames[0]["overlay"]).is_file()

    loaded = COCO(prepared / "val.json").loadRes(
        str(tmp_path / "out" / "photos" / "coco_results.json")
    )
    model = DetectionInferencer(weights=detector)
    best, (sample,) = loaded.imgToAnns[1][0], model(images / "img_000000.jpg")["predictions"]
    assert (
        loaded.cats[best["category_id"]]["name"] == model.classes[sample.pred_instances.labels[0]]
    )
    assert best["bbox"][:2] == pytest.approx(sample.pred_instances.bboxes[0, :2].tolist(), abs=0.01)


def test_the_inferencer_agrees_with_mmdets(detector, prepared, tmp_path):
    from mmdet.apis import DetInferencer

    image = prepared / "images" / "synthetic_val" / "img_000000.jpg"
    stock = DetInferencer(
        str(detector.parent / "mghad_tiny.py"), str(detector), "cpu", show_progress=False
    )
    (expected,) = stock(str(image), return_datasamples=True)["predictions"]
    ours = DetectionInferencer(
        weights=detector, device="cpu", precision="fp32", show_progress=False
    )
    bgr = np.ascontiguousarray(read_image(image)[..., ::-1])
    found = ours(
        [image, bgr, image], batch_size=2, return_vis=True, out_dir=tmp_path, no_save_pred=False
    )
    for sample in found["predictions"]:
        assert type(sample) is type(expected)
        torch.testing.assert_close(sample.pred_instances.scores, expected.pred_instances.scores)
        torch.testing.assert_close(
            sample.pred_instances.bboxes[:3], expected.pred_instances.bboxes[:3], atol=0.01, rtol=0
        )
    assert [len(list((tmp_path / name).glob("[!.]*"))) for name in ("vis", "preds")] == [3, 3]
    assert found["visualization"][0].shape == bgr.shape


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("neck", {"type": "os.mkdir", "path": "ran"}),
        ("neck", {"type": "ChannelMapper", "_scope_": "this"}),
        ("dn_cfg", {"type": "mmhand.files.write_text", "path": "ran", "text": ""}),
        (
            "train_cfg",
            {"assigner": {"type": "CameraMotionCompensation", "warp_mode": "open('ran', 'w')"}},
        ),
        ("pipeline", [{"type": "os.mkdir", "path": "ran"}]),
        ("pipeline", [{"type": "RandomChoiceResize", "scales": [], "resize_type": "os.mkdir"}]),
        ("backbone", {"type": "timm.local-dir:."}),
    ],
)
def test_a_checkpoints_description_builds_registered_types_alone(
    cli, detector, tmp_path, monkeypatch, part, change
):
    monkeypatch.chdir(tmp_path)
    checkpoint = read_checkpoint(detector)
    description = checkpoint["meta"]["mmhand"]
    (description if part == "pipeline" else description["model"])[part] = change
    torch.save(checkpoint, "odd.pth")
    assert (
        "odd.pth: its "
        in cli("predict", ".", "--checkpoint", "odd.pth", "--out", "out", status=1).err
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["detector", "region_detector"])
def test_an_exported_detector_finds_what_the_inferencer_does(
    cli, request, name, prepared, tmp_path
):
    detector = request.getfixturevalue(name)
    cli("export", detector, "--out", tmp_path / "a.onnx", "--size", 128, 96)
    model = DetectionInferencer(detector, precision="fp32")
    recorded = json.loads(onnx.load(tmp_path / "a.onnx").metadata_props[0].value)
    assert (recorded["classes"], recorded["preprocessing"]["size"]) == (model.classes, [128, 96])
    assert b"site-packages" not in (tmp_path / "a.onnx").read_bytes()

    image = read_image(prepared / "images" / "synthetic_val" / "img_000000.jpg", size=(128, 96))
    boxes, scores = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(
        None, {"image": image[None]}
    )
    best = model.detections(next(model.detect([image])))[0]
    query, label = np.unravel_index(scores.argmax(), scores.shape[1:])
    np.testing.assert_allclose(
        [*boxes[0, query].clip(0, [128, 96] * 2), scores.max(), label], best, atol=0.01
    )
    assert_same_detections(tmp_path / "a.onnx", detector, [image])
    with pytest.raises(InputError, match="only frames of the shape 128x96"):
        DetectionInferencer(tmp_path / "a.onnx")(image[:, :90])


@pytest.mark.parametrize("name", ["recognizer", "pose_recognizer"])
def test_a_recogniser_exports(cli, request, tmp_path, name):
    cli("export", request.getfixturevalue(name), "--out", tmp_path / "a.onnx")
    graph = onnx.load(tmp_path / "a.onnx")
    assert [each.name for each in graph.graph.input][1:] == ["real", "motion_buffers"]
    assert ["screw", "unscrew"] in json.loads(graph.metadata_props[0].value)["opposites"]
