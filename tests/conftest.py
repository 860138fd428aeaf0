import ctypes
import gc
import os
import platform
import subprocess
import sys
import zipfile

import pytest
from hypothesis import settings

from mmhand.annotations.prepare_fha import prepare_fha_kitchens
from mmhand.cli import main
from mmhand.files import atomic_path
from mmhand.synthetic.kitchen import render_kitchens
from mmhand.synthetic.workshop import render_workshop

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime before mmhand can
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"  # a mirror may be slow; weeks overflow the hub's client
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no GPU")


def pytest_runtest_teardown(item):
    """Training keeps freed memory, and two workers' largest models would fill the machine."""
    if item.get_closest_marker("slow") and platform.libc_ver()[0] == "glibc":
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)


@pytest.fixture(scope="session", autouse=True)
def _own_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMHAND_FEATURE_CACHE", str(tmp_path_factory.mktemp("features")))
        yield


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its exit status, and returns what it printed."""

    def run(*args, status=0):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        printed = capsys.readouterr()
        assert code == status, printed.out[-2000:] + printed.err[-2000:]
        return printed

    return run


@pytest.fixture(scope="session")
def kitchens(tmp_path_factory):
    """Synthetic videos with annotations in FHA-Kitchens' CSV format."""
    folder = tmp_path_factory.mktemp("kitchens")
    render_kitchens(folder, train_scenes=12, val_scenes=3)
    return folder


@pytest.fixture(scope="session")
def prepared(kitchens, tmp_path_factory):
    out = tmp_path_factory.mktemp("prepared")
    splits = {name: kitchens / f"{name}.csv" for name in ("train", "val")}
    prepare_fha_kitchens(splits, kitchens / "videos", out)
    return out


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Synthetic clips with poses, ready to train on."""
    folder = tmp_path_factory.mktemp("workshop")
    render_workshop(folder, train_videos=4, val_videos=1, repeats=1)
    return folder


@pytest.fixture(scope="session")
def hand_model(request, tmp_path_factory):
    """A hand landmarker, assembled from the two networks in its makers' 0.10.21 wheel."""
    model = request.config.cache.mkdir("mediapipe") / "hand_landmarker.task"
    if not model.exists():
        folder = tmp_path_factory.mktemp("wheel")
        download = "pip download -q --no-deps --only-binary :all: --python-version 3.11 -d"
        command = [sys.executable, "-m", *download.split(), folder, "mediapipe==0.10.21"]
        subprocess.run(command, check=True, capture_output=True)
        networks = {
            "hand_detector": "palm_detection/palm_detection_full",
            "hand_landmarks_detector": "hand_landmark/hand_landmark_full",
        }
        with (
            zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel,
            atomic_path(model) as partial,
            zipfile.ZipFile(partial, "w") as task,
        ):
            for name, source in networks.items():
                task.writestr(f"{name}.tflite", wheel.read(f"mediapipe/modules/{source}.tflite"))
    return model


def _trained(tmp_path_factory, config, data, *options):
    folder = tmp_path_factory.mktemp(config)
    command = [
        "train",
        config,
        "--data",
        data,
        "--work-dir",
        folder,
        "--no-pretrained",
        "--seed",
        0,
    ]
    assert main([*map(str, command), "--no-validate", "--cfg-options", *options]) == 0
    return max(folder.glob("*.pth"))


@pytest.fixture(scope="session")
def detector(tmp_path_factory, prepared):
    """A checkpoint that has taken a few steps, and knows nothing yet."""
    small = "test_dataloader.dataset.pipeline.1.scale=(128,96)"
    return _trained(tmp_path_factory, "mghad_tiny", prepared, "train_cfg.max_epochs=1", small)


@pytest.fixture(scope="session")
def region_detector(tmp_path_factory, prepared):
    """Likewise."""
    small = "test_dataloader.dataset.pipeline.1.scale=(128,96)"
    return _trained(tmp_path_factory, "mghad_plus_tiny", prepared, "train_cfg.max_epochs=1", small)


@pytest.fixture(scope="session")
def recognizer(tmp_path_factory, workshop):
    """Likewise."""
    return _trained(tmp_path_factory, "bmp_tiny", workshop, "train_cfg.max_epochs=1")


@pytest.fixture(scope="session")
def pose_recognizer(tmp_path_factory, workshop):
    """A checkpoint that has learned the synthetic workshop."""
    return _trained(tmp_path_factory, "bmp_pose", workshop, "train_cfg.max_epochs=30")
