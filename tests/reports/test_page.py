"""The report of `mmhand predict`."""

import shutil

import pytest
import torch

from mmhand.engine.checkpoints import read_checkpoint
from tests.helpers import read_rows
from tests.reports.browsing import (
    HOSTILE,
    browser,
    visit,
)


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
    page.locator(".list button", has_text=HOSTILE).first.click()
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(
        start_s, abs=0.01
    )
    page.get_by_role("button", name="All", exact=True).click()
    page.locator(".curve").first.click()
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(7, abs=0.1)
    assert not cli("check", tmp_path / "out" / name / "segments.csv").err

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
    assert f"{len(cues)} rows" == page.inner_text(".count")
    assert any(cue.endswith(HOSTILE) for cue in cues)
