"""An exported file gives its checkpoint's answers, and needs neither torch nor OpenMMLab."""

import json

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmdet.datasets.transforms import Resize as StockResize

from mmhand.apis import DetectionInferencer, RecognitionInferencer
from mmhand.apis.onnx_export import export_onnx
from mmhand.errors import InputError
from mmhand.media.images import read_image
from mmhand.pipelines.image_steps import Resize
from tests.helpers import assert_same_detections, assert_same_timeline, run_python

IMAGE, VIDEO = "images/synthetic_val/img_000000.jpg", "videos/synthetic_val_0.mp4"
SIDES = st.tuples(st.integers(16, 300), st.integers(16, 300))


@pytest.fixture(scope="module")
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")

    def export(name):
        if not (path := folder / f"{name}.onnx").exists():
            export_onnx(request.getfixturevalue(name), path)
        return path

    return export


def edited(path, out, change):
    graph = onnx.load(path)
    description = json.loads(graph.metadata_props[0].value)
    change(graph, description)
    graph.metadata_props[0].value = json.dumps(description)
    onnx.save(graph, out)
    return out


@given(SIDES, SIDES, st.booleans())
def test_resizing_is_mmdets(shape, scale, keep_ratio):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    ours, stock = (
        kind(scale=scale, keep_ratio=keep_ratio)({"img": image}) for kind in (Resize, StockResize)
    )
    np.testing.assert_array_equal(ours["img"], stock["img"])
    np.testing.assert_allclose(ours["scale_factor"], stock["scale_factor"])


def test_a_detector_takes_frames_of_any_shape(exported, detector, prepared):
    image = read_image(prepared / IMAGE)
    frames = [image, cv2.resize(image, (640, 360)), np.rot90(image).copy(), image[:, :100]]
    assert_same_detections(exported("detector"), detector, frames)


@pytest.mark.parametrize("name", ["recognizer", "pose_recognizer"])
def test_a_recogniser_slides_as_its_checkpoint(request, exported, workshop, name):
    checkpoint = request.getfixturevalue(name)
    assert_same_timeline(exported(name), checkpoint, workshop / VIDEO, workshop / "poses")
    assert bool(RecognitionInferencer(exported(name)).loaded.halves) == (name == "recognizer")


@pytest.mark.parametrize("name", ["recognizer", "pose_recognizer"])
def test_a_first_format_file_without_its_pipeline_runs(request, exported, workshop, tmp_path, name):
    def as_released(graph, description):
        del description["preprocessing"]["pipeline"], description["training_clips"]
        del graph.graph.value_info[:]

    old = edited(exported(name), tmp_path / "old.onnx", as_released)
    assert_same_timeline(old, request.getfixturevalue(name), workshop / VIDEO, workshop / "poses")


def test_predict_imports_neither_torch_nor_openmmlab(exported, workshop, tmp_path):
    models = [f"--checkpoint={exported(name)}" for name in ("detector", "recognizer")]
    command = ["predict", str(workshop / VIDEO), *models, f"--poses={workshop / 'poses'}"]
    code = f"""
import os, sys
del os.environ["ORT_DISABLE_TELEMETRY"]
from mmhand.cli import main
assert main({[*command, "--fps=2", "--action-score=0", "--region-score=0", "--out=out"]}) == 0
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
assert not sys.modules.keys() & "torch mmengine mmcv mmdet mmaction numba sklearn".split()
"""
    run_python("-c", code, cwd=tmp_path)
    answers = json.loads(next(tmp_path.glob("out/*/predictions.json")).read_text())
    assert answers["frames"][0]["regions"]
    assert "action" in {segment["kind"] for segment in answers["segments"]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, d: d.update(format_version=2), "its format is 2"),
        (lambda _, d: d.pop("classes"), "metadata is damaged"),
        (
            lambda _, d: d["preprocessing"].update(pipeline=[{"type": "os.system"}]),
            "not registered",
        ),
        (lambda g, _: setattr(g.metadata_props[0], "key", "other"), "not written by"),
    ],
)
def test_a_bad_description_is_refused(exported, tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"bad\.onnx: .*{cause}"):
        RecognitionInferencer(edited(exported("pose_recognizer"), tmp_path / "bad.onnx", change))


def test_a_file_that_is_no_graph_or_of_the_other_kind_is_refused(exported, tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    for path, cause in (
        (tmp_path / "text.onnx", "not a readable ONNX file"),
        (tmp_path / "absent.onnx", "No such file"),
        (exported("pose_recognizer"), "is a recogniser, not a detector"),
    ):
        with pytest.raises(InputError, match=cause):
            DetectionInferencer(path)
