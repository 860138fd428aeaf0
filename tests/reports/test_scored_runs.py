"""The report of `mmhand test`."""

import json
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
from PIL import Image

from mmhand.reports.evaluation import separability
from mmhand.reports.page import write_page
from mmhand.reports.run_report import run_section
from mmhand.results.segments import Segment
from tests.reports.browsing import (
    HOSTILE,
    NARROW,
    browser,
    spot,
    visit,
)


def page_of(folder, scores, details):
    write_page(folder / "report.html", "Synthetic", [run_section(scores, details, {}, [])])
    return folder / "report.html"


def test_a_detection_test_run(cli, visit, detector, prepared, tmp_path):
    printed = cli("test", "mghad_tiny", detector, "--data", prepared, "--work-dir", tmp_path).out
    assert printed.endswith(f"Open {tmp_path / 'report.html'}\n")
    page = visit(tmp_path / "report.html")
    facts = page.inner_text(".facts")
    for fact in (
        "mghad_tiny",
        "parameters, pictures of",
        str(prepared),
        "val.json, with 12 samples",
    ):
        assert fact in facts
    links = page.locator(".facts a").evaluate_all("all => all.map(each => each.href)")
    linked = [Path(unquote(urlparse(link).path)) for link in links]
    assert linked == [tmp_path / "metrics.json", tmp_path / "per_class.csv"]
    meanings = page.locator(".scores .aside").all_inner_texts()
    assert all(meanings) and len(meanings) == len(json.loads(linked[0].read_text()))

    groups = ["granularity", "training frequency", "region", "subject", "verb", "object", "class"]
    titles = ["The worst mistakes", *(f"AP by {group}" for group in groups)]
    assert page.locator("h3").all_inner_texts() == titles
    coarse = page.get_by_role("row", name="coarse").inner_text().split()[-1]
    assert coarse == page.inner_text("dt:text-is('coarse mAP') + dd")
    assert page.locator("img").count() >= 3


def test_each_box_has_its_verdict_and_tables_sort(visit, tmp_path):
    Image.new("RGB", (400, 100)).save(tmp_path / "a.png")
    classes = ["cup", "knife", HOSTILE]
    boxes = [[x, 30, x + 80, 90] for x in (10, 110, 210, 310)]
    truth = np.array([[*box, label, 0] for box, label in zip(boxes, (0, 1, 2))], float)
    found = np.array([[*boxes[0], 0.9, 0], [*boxes[1], 0.8, 0], [*boxes[3], 0.7, 1]])
    details = {
        "per_class": [("cup", 9, 0.5, 0.6), ("knife", 100, 0.1, 0.2), (HOSTILE, 10, 0.9, 1.0)],
        "classes": classes,
        "images": [(tmp_path / "a.png", truth, found)],
        "training_boxes": {},
    }
    page = visit(page_of(tmp_path, {"fha/mixed_mAP": 0.5}, details))
    assert page.locator(".mistake li").all_inner_texts() == [
        "correct cup",
        "misnamed knife → cup",
        f"missed {HOSTILE}",
        "invented knife",
    ]
    # The labels are on the left, and the prediction on the right.
    drawn = page.locator(".mistake img").evaluate(
        """(image, xs) => {
            const pen = new OffscreenCanvas(800, 100).getContext("2d");
            pen.drawImage(image, 0, 0);
            return xs.map(x => Math.max(...pen.getImageData(x + 40, 89, 1, 1).data.slice(0, 3)) > 60);
        }""",
        [side + box[0] for side in (0, 400) for box in boxes],
    )
    assert drawn == [True, True, True, False, True, True, False, True]

    table = page.get_by_role("table", name="AP by class")
    orders = [("boxes", [1, 2, 0]), ("boxes", [0, 2, 1]), ("AP50", [2, 0, 1]), ("class", [2, 0, 1])]
    for heading, order in orders:
        table.get_by_role("button", name=heading).click()
        assert table.locator("td:first-child").all_inner_texts() == [classes[i] for i in order]


def test_a_recognition_test_run(cli, visit, recognizer, workshop, tmp_path):
    everything = ["--cfg-options", "test_dataloader.dataset.ann_file=train.csv"]
    cli("test", "bmp_tiny", recognizer, "--data", workshop, "--work-dir", tmp_path, *everything)
    page = visit(tmp_path / "report.html")
    assert page.locator("h3").all_inner_texts()[:6] == [
        "The most confused pairs",
        "Confusion matrix",
        "Gates",
        "The truth beside the prediction",
        "ROC of each prior",
        "t-SNE of the gated motion embedding",
    ]
    assert all(page.locator(".scores .aside").all_inner_texts())
    assert page.locator(".pairs img").count() == page.locator(".pairs figure").count() > 0
    assert page.locator(".comparison").count() == 4
    assert "1.000" in page.get_by_role("row", name="screw / unscrew rotation").inner_text()


def many_classes():
    classes = [f"open the lid of the juice bottle {i}" for i in range(43)] + ["拧紧螺丝", HOSTILE]
    answers = [(i, i) for i in range(45)] * 12 + [(43, 44)] * 3 + [(2, 7)]
    confusion = np.zeros((45, 45), int)
    np.add.at(confusion, tuple(np.transpose(answers)), 1)
    clips = [
        {"label": true, "scores": np.eye(45)[found] * n / 1000, "name": f"clip{n}", "clip": None}
        for n, (true, found) in enumerate(answers, 1)
    ]
    details = {"clips": clips, "classes": classes, "confusion": confusion}
    return {**details, "opposites": [], "opposite_ids": [-1] * 45}


def test_45_classes_can_be_read(visit, tmp_path):
    page = visit(page_of(tmp_path, {"acc/top1": 0.99}, many_classes()))
    first, second = page.locator(".pairs figure").all_inner_texts()
    assert f"拧紧螺丝 taken for {HOSTILE}: 3 of 15 clips" in first and "clip543" in first
    assert "bottle 2 taken for" in second
    fits = "each => each.scrollWidth <= each.clientWidth"
    assert page.locator(".scroll").evaluate(fits)
    assert page.locator(".shaded tbody :is(td, th)").evaluate_all(f"all => all.every({fits})")

    page.set_viewport_size(NARROW)
    page.locator(".shaded td.wrong", has_text="3").tap()
    assert page.inner_text(".about") == f"拧紧螺丝 → {HOSTILE}: 3"
    assert page.get_by_role("rowheader", name="拧紧螺丝").bounding_box()["x"] >= 0


def test_timelines_show_the_truth_beside_the_prediction(visit, tmp_path):
    def segments(hand, *spans):
        return [Segment("action", hand, *span) for span in spans]

    truth = segments(None, (1, 3, "reach"), (3, 6, "grasp"))
    timelines = [
        {"name": "good", "duration_s": 8, "truth": truth, "predicted": truth},
        {
            "name": "videos/<b>a.mp4",
            "duration_s": 8,
            "truth": truth,
            "predicted": segments("right", (1.5, 5, "reach", 0.8), (5, 6, "grasp", 0.9)),
        },
    ]
    names = ("frame_accuracy", "f1_10", "f1_25", "f1_50", "edit", "count_error")
    scores = {f"timeline/{name}": 0.5 for name in names}
    page = visit(page_of(tmp_path, scores, {"timelines": timelines, "classes": ["reach", "grasp"]}))
    assert len(set(page.locator(".scores .aside").all_inner_texts()) - {""}) == 6
    assert page.locator("h4").all_inner_texts() == ["<b>a.mp4", "good"]
    assert page.locator(".pairs p").all_inner_texts() == [
        "grasp taken for reach: 2.0 of 6.0 s",
        "reach taken for background: 0.5 of 4.0 s",
    ]
    page.locator(".pairs button").first.click()
    worst = page.locator(".comparison").first
    about = worst.locator(".about")
    assert about.inner_text() == "At 0:03.00 the truth is grasp, and the prediction reach."
    page.mouse.click(*spot(worst, "predicted", 5.5))
    assert about.inner_text().endswith("score 0.90")


def test_separability_against_a_closed_form():
    assert separability(np.array([1.0, 3]), np.array([0.0, 2])) == (0.75, 1)
