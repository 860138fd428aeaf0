"""The report, in headless Chromium."""

import shutil

import numpy as np
import pytest
import torch
from playwright.sync_api import sync_playwright

from mmhand.engine.checkpoints import read_checkpoint
from mmhand.reports.evaluation import separability
from tests.helpers import read_rows

HOSTILE = "=<img src=x onerror=\"window.ran=1\"></script> --> $\\x$ &amp; '手'"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page offline, and afterwards checks that nothing failed or reached for the network."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r.url)
    )
    yield lambda path: page.goto(path.as_uri()) and page
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0) && !window.ran")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not faults


def test_a_videos_timeline_seeks_and_its_labels_stay_text(
    cli, visit, pose_recognizer, workshop, tmp_path
):
    checkpoint = read_checkpoint(pose_recognizer)
    classes = checkpoint["meta"]["dataset_meta"]["classes"]
    classes[classes.index("saw")] = HOSTILE
    torch.save(checkpoint, tmp_path / "a.pth")
    name = "take #1 <b>50%?"
    shutil.copy(workshop / "videos" / "synthetic_val_0.mp4", tmp_path / f"{name}.mp4")
    shutil.copy(workshop / "poses" / "synthetic_val_0.poses.npz", tmp_path / f"{name}.poses.npz")
    cli(
        "predict",
        tmp_path / f"{name}.mp4",
        "--checkpoint",
        tmp_path / "a.pth",
        "--out",
        tmp_path / "out",
    )

    page = visit(tmp_path / "out" / "report.html")
    assert page.inner_text("h2") == name
    page.wait_for_function("document.querySelector('video').readyState >= 2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(14, abs=0.1)
    rows = read_rows(tmp_path / "out" / name / "segments.csv")
    start_s = next(float(row[2]) for row in rows if row[4] == "'" + HOSTILE)
    page.get_by_role("button", name=HOSTILE, exact=True).first.click()
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(
        start_s, abs=0.01
    )
    page.locator("svg").first.click()
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(7, abs=0.1)
    assert page.locator(".unseen").count() >= 10

    subtitles = (tmp_path / "out" / name / "subtitles.vtt").read_text(encoding="utf-8")
    cues = page.evaluate(
        """text => new Promise(done => {
            const track = document.querySelector("video").appendChild(document.createElement("track"));
            track.onload = () => done([...track.track.cues].map(cue => cue.getCueAsHTML().textContent));
            track.src = URL.createObjectURL(new Blob([text], {type: "text/vtt"}));
            track.track.mode = "hidden";
        })""",
        subtitles,
    )
    assert len(cues) == len(rows) - 1
    assert any(cue.endswith(HOSTILE) for cue in cues)


def test_a_detection_test_run(cli, visit, detector, prepared, tmp_path):
    cli("test", "mghad_tiny", detector, "--data", prepared, "--work-dir", tmp_path)
    page = visit(tmp_path / "report.html")
    groups = ["granularity", "training frequency", "region", "subject", "verb", "object"]
    assert page.locator("h3").all_inner_texts() == [
        *(f"AP by {group}" for group in groups),
        "The worst mistakes",
    ]
    coarse = page.get_by_role("row", name="coarse").inner_text().split()[-1]
    assert coarse == page.inner_text("dt:text-is('coarse mAP') + dd")
    assert page.locator("img").count() >= 3


def test_a_recognition_test_run(cli, visit, recognizer, workshop, tmp_path):
    everything = "test_dataloader.dataset.ann_file=train.csv"
    cli(
        "test",
        "bmp_tiny",
        recognizer,
        "--data",
        workshop,
        "--work-dir",
        tmp_path,
        "--cfg-options",
        everything,
    )
    page = visit(tmp_path / "report.html")
    titles = [image.get_attribute("alt") for image in page.locator("img").all()]
    assert titles[:4] == [
        "Confusion matrix",
        "ROC of each prior",
        "Gates",
        "t-SNE of the gated motion embedding",
    ]
    assert len(titles) > 4
    assert "1.000" in page.get_by_role("row", name="screw / unscrew rotation").inner_text()


def test_separability_against_a_closed_form():
    assert separability(np.array([1.0, 3]), np.array([0.0, 2])) == (0.75, 1)
