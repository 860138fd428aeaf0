"""What the docs tell a user to run."""

import re
import shlex
import shutil

import pytest
from mmengine import load

from mmhand.experiments.paper_tables import load_tables
from tests.docs import code_blocks
from tests.helpers import ROOT, read_rows, write_rows


def test_from_phone_videos_to_a_trained_model(cli, workshop, hand_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MMHAND_HAND_MODEL", str(hand_model))
    for folder in ("videos", "more"):
        (tmp_path / folder).mkdir()
    names = {
        "videos/synthetic_train_0.mp4": "videos/ann.mov",
        "videos/synthetic_train_1.mp4": "videos/bob.mov",
        "videos/synthetic_train_2.mp4": "more/cy.mov",
    }
    for source, name in names.items():
        shutil.copy(workshop / source, name)
    (example,) = code_blocks("docs/your-videos.md", "csv")
    (tmp_path / "clips.csv").write_text(example)
    cli("check", "clips.csv")
    rows = [
        [names[row[0]], *row[1:4]] for row in read_rows(workshop / "train.csv") if row[0] in names
    ]
    for name, folder in (("clips.csv", "videos"), ("corrections.csv", "more")):
        own = [row for row in rows if row[0].startswith(folder)]
        write_rows(name, [example.splitlines()[0].split(","), *own])

    for line in "".join(code_blocks("docs/your-videos.md", "bash")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "mmhand"
        cli(*arguments)
    assert "unscrew" in (tmp_path / "run" / "counts.csv").read_text()
    assert "<h2>cy</h2>" in (tmp_path / "answers" / "report.html").read_text()
    assert "cy.mov" in "".join(path.read_text() for path in tmp_path.glob("prepared/*.csv"))


def test_the_readmes_python(
    detector, pose_recognizer, prepared, workshop, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for source, name in (
        (detector, "detector.pth"),
        (pose_recognizer, "recognizer.pth"),
        (prepared / "images/synthetic_val/img_000000.jpg", "kitchen.jpg"),
        (workshop / "videos/synthetic_val_0.mp4", "workshop.mp4"),
        (workshop / "poses/synthetic_val_0.poses.npz", "workshop.poses.npz"),
    ):
        shutil.copy(source, name)
    (code,) = code_blocks("README.md", "python")
    capsys.readouterr()
    exec(code, {})
    assert len(code.strip().splitlines()) <= 10
    assert "unscrew" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("d*/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_table_has_its_command():
    page = (ROOT / "docs/experiments.md").read_text()
    assert [name for name in load_tables() if f"{name}`" not in page] == []


def test_the_metafiles_list_every_config_and_claim_no_score():
    models = [
        m for path in load(ROOT / "model-index.yml")["Import"] for m in load(ROOT / path)["Models"]
    ]
    configs = {path for path in ROOT.glob("configs/[!_]*/*.py") if path.parent.name != "tables"}
    assert {ROOT / model["Config"] for model in models} == configs
    assert not any("Results" in model for model in models)
