"""mmhand as pip installs it, away from the checkout."""

import json
import shutil
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.helpers import ROOT, run_python

pytestmark = pytest.mark.slow


def install(source, folder):
    """A new environment with mmhand alone, which borrows this one's dependencies."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    run_python("-m", "pip", "--python", python, "install", "--no-deps", source)
    (site_packages,) = folder.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    # Setuptools, which torch requires, supplies the distutils that MMEngine imports.
    shutil.copy(Path(sysconfig.get_path("purelib"), "distutils-precedence.pth"), site_packages)
    return python


def assert_stands_alone(python, cwd):
    (cwd / "own.py").write_text("_base_ = 'mmhand::mghad/mghad_swinl_12e.py'")
    code = "import mmcv.ops, mmengine; mmengine.Config.fromfile('own.py'); import mmhand; print(mmhand.__file__)"
    assert Path(run_python("-c", code, python=python, cwd=cwd).stdout.strip()).is_relative_to(
        python.parents[1]
    )


def test_a_wheel_runs_the_demo_with_no_download(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "work_dirs", "data", "build", "*.egg-info"),
    )
    run_python("-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
    shutil.rmtree(source)
    python = install(next(tmp_path.glob("*.whl")), tmp_path / "env")
    assert_stands_alone(python, tmp_path)

    caches = dict.fromkeys(("HF_HOME", "TORCH_HOME", "XDG_CACHE_HOME"), str(tmp_path / "cache"))
    printed = run_python(
        python.with_name("mmhand"),
        "demo",
        "--out",
        "demo",
        python=python,
        cwd=tmp_path,
        HF_HUB_OFFLINE="1",
        **caches,
    )
    assert "synthetic" in printed.stdout
    scores = json.loads((tmp_path / "demo" / "scores.json").read_text())
    assert scores["detection"]["fha/mixed_mAP_50"] >= 0.6
    assert scores["recognition"]["acc/opposite_top1"] >= 0.9
    assert "synthetic" in (tmp_path / "demo" / "report.html").read_text()
    assert not [
        path
        for path in (tmp_path / "cache").rglob("*")
        if path.suffix in (".pth", ".safetensors", ".task")
    ]


def test_a_git_url_carries_the_configs(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    python = install(f"git+{ROOT.as_uri()}", tmp_path / "env")
    assert_stands_alone(python, tmp_path)
    printed = run_python("-m", "mmhand", "env", python=python, cwd=tmp_path).stdout
    assert "Deformable attention kernel: " in printed
    assert "mmengine.runner.checkpoint: also loads the plain data" in printed
