"""Labelling and correcting on the page."""

import shutil

import pytest

from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.engine.checkpoints import read_checkpoint
from tests.helpers import read_rows
from tests.reports.browsing import (
    HOSTILE,
    browser,
    click,
    download,
    drag,
    name_it,
    press,
    report_of,
    spot,
    swipe,
    visit,
)

FOUND = [
    ("right", 1, 3, "reach", 0.95),
    ("right", 3, 5, "grasp", 0.55),
    ("right", 7, 8, "move", 0.7),
    ("left", 2, 6, "hold", 0.99),
]
AS_FOUND = [(1, 3, "reach", "right"), (2, 6, "hold", "left"), (3, 5, "grasp", "right")]
AS_FOUND += [(7, 8, "move", "right")]


def test_by_mouse_with_undo(visit, tmp_path):
    page, saved = visit(report_of(tmp_path, FOUND)), tmp_path / "clips.csv"
    drag(page, "right hand", 3, 3.5)  # a shared edge takes both with it
    drag(page, "right hand", 7, 4.5)  # and one that runs into a neighbour shortens it
    drag(page, "left hand", 9, 8)
    page.keyboard.insert_text("wait")  # taken without Enter
    drag(page, "left hand", 9, 9.5)
    page.mouse.click(*spot(page, "left hand", 4.01))
    click(page, "Split")
    click(page, "Delete")
    page.mouse.click(*spot(page, "right hand", 2))
    page.get_by_label("Label").fill("  fetch  part ")
    press(page, "Enter")
    corrected = [
        (1, 3.5, "fetch part", "right"),
        (2, 4, "hold", "left"),
        (3.5, 4.5, "grasp", "right"),
        (4.5, 8, "move", "right"),
        (8, 9.5, "wait", "left"),
    ]
    assert download(page, saved) == corrected
    assert page.inner_text(".count") == "5 rows"
    assert page.get_by_text("from before your edits").is_visible()
    press(page, *["Control+z"] * 8)
    assert download(page, saved) == AS_FOUND
    assert page.get_by_role("button", name="Undo").is_disabled()
    press(page, *["Control+Shift+z"] * 8)
    assert download(page, saved) == corrected


def test_drawing_over_others_leaving_a_gap_and_a_fingers_drag(visit, tmp_path):
    page = visit(report_of(tmp_path, FOUND))
    for key, lane, span in (("Alt", "right hand", (3.01, 3.5)), ("Shift", "left hand", (3, 4))):
        page.keyboard.down(key)
        drag(page, lane, *span)
        page.keyboard.up(key)
    name_it(page, "turn")
    page.touchscreen.tap(*spot(page, "right hand", 7.5))
    swipe(page, (spot(page, "right hand", 8), spot(page, "right hand", 9)))
    assert download(page, tmp_path / "clips.csv") == [
        (1, 3, "reach", "right"),
        (2, 3, "hold", "left"),
        (3, 4, "turn", "left"),
        (3.5, 5, "grasp", "right"),
        (4, 6, "hold", "left"),
        (7, 9, "move", "right"),
    ]


def test_by_keyboard_alone(visit, tmp_path):
    page = visit(report_of(tmp_path, FOUND))
    page.locator(".timeline").focus()
    press(page, "l", *["ArrowRight"] * 3, "i", "Shift+ArrowRight", "o")
    name_it(page, "steady")
    press(page, "ArrowDown", "Shift+ArrowRight", "s", "Enter")  # reach, at 2 s
    name_it(page, "aim")
    press(page, *["ArrowLeft"] * 3, "[", "ArrowDown", "Delete")  # the next is hold
    press(page, "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight", "]")
    assert download(page, tmp_path / "clips.csv") == [
        (0.1, 1.1, "steady", "left"),
        (1, 1.9, "reach", "right"),
        (1.9, 3, "aim", "right"),
        (3, 3.1, "grasp", "right"),
        (7, 8, "move", "right"),
    ]


def test_the_least_sure_come_first_and_bad_edits_are_refused(visit, tmp_path):
    page = visit(report_of(tmp_path, FOUND))
    assert page.locator(".doubts button").all_inner_texts() == [
        "0.55 grasp at 0:03.0",
        "0.70 move at 0:07.0",
    ]
    page.get_by_label("Order of the list").select_option("Least sure first")
    assert page.locator(".list button > :last-child").all_inner_texts()[:2] == ["0.55", "0.70"]
    page.locator(".doubts button").first.click()
    assert page.inner_text(".time") == "0:03.00"
    for field, text, refusal in (("To", "2", "must end after"), ("Label", " ", "needs a label")):
        page.get_by_label(field, exact=True).fill(text)
        page.locator("h1").click()
        assert refusal in page.inner_text(".about")
    press(page, "s")
    assert "inside the segment" in page.inner_text(".about")
    press(page, "c", "n")
    assert page.inner_text(".time") == "0:07.00"
    press(page, "c")
    assert page.inner_text(".doubts") == "No doubtful segment is left."
    assert download(page, tmp_path / "clips.csv") == AS_FOUND


def test_edits_outlast_a_reload_a_second_tab_and_a_new_prediction(visit, tmp_path):
    page, saved = visit(report_of(tmp_path, FOUND)), tmp_path / "clips.csv"
    (tab := page.context.new_page()).goto(page.url)
    page.mouse.click(*spot(page, "left hand", 4))
    press(page, "Delete")
    tab.get_by_text("3 rows").wait_for()
    tab.close()
    corrected = download(page, saved)
    page.reload()
    assert download(page, saved) == corrected != AS_FOUND

    visit(report_of(tmp_path, FOUND[:1]))
    assert page.inner_text(".count") == "1 row"
    click(page, "Use those labels")
    assert download(page, saved) == corrected
    click(page, "Drop my edits")
    page.reload()
    assert page.inner_text(".count") == "1 row"


def test_a_full_browser_says_that_it_keeps_nothing(visit, tmp_path):
    page = visit(report_of(tmp_path, FOUND))
    page.evaluate(
        """() => { for (let size = 2 ** 23; size >= 1; size /= 2)
            try { localStorage.setItem(size, "x".repeat(size)) } catch {} }"""
    )
    click(page, "New left")
    assert page.get_by_text("would not keep your edits").is_visible()


@pytest.mark.parametrize("label", [HOSTILE, '\'+1, "a"; b', "__proto__"])
def test_users_text_stays_text(visit, tmp_path, label):
    page = visit(report_of(tmp_path, [("left", 1, 9, label, 0.5)], name="=a #1 <b>50%?"))
    drag(page, "right hand", 1, 9)
    name_it(page, label)
    page.reload()
    assert page.locator(".segment").all_inner_texts() == [label, label]
    assert page.inner_text(".legend") == page.inner_text(".actions td:nth-child(2)") == label
    download(page, tmp_path / "clips.csv")
    for path in (tmp_path / "clips.csv", tmp_path / "=a #1 <b>50%?/segments.csv"):
        assert not [cell for row in read_rows(path) for cell in row if cell[:1] in set("=+-@")]
        clips = read_clip_list(path).clips
        assert {clip.label for clip in clips} == {label} and clips[0].poses.is_file()


def test_a_motion_report_is_labelled_downloaded_prepared_and_trained_on(
    cli, visit, workshop, tmp_path
):
    for name in ("ann", "bob", "cy"):
        index = ("ann", "bob", "cy").index(name)
        shutil.copy(workshop / f"videos/synthetic_train_{index}.mp4", tmp_path / f"{name}.mp4")
        shutil.copy(
            workshop / f"poses/synthetic_train_{index}.poses.npz", tmp_path / f"{name}.poses.npz"
        )
    cli("motion", tmp_path, "--out", tmp_path / "out", "--no-overlay")
    cli("check", tmp_path / "out/ann/segments.csv")
    page = visit(tmp_path / "out/report.html")
    for index in range(2):
        study = page.locator(".study").nth(index)
        click(study, "Delete all segments")
        for hand, from_s, label in (("right", 1, "tighten"), ("left", 5, "拧松")):
            drag(study, f"{hand} hand", from_s, from_s + 2)
            name_it(page, label)
    saved = tmp_path / "elsewhere/downloads/clips.csv"
    assert download(page, saved) == [(1, 3, "tighten", "right"), (5, 7, "拧松", "left")] * 2
    page.get_by_text("4 clips of 2 actions, from 2 videos").wait_for()

    assert not cli("check", saved).err
    cli("prepare", "clips", saved, "--out", tmp_path / "prepared")
    short = ["--no-validate", "--cfg-options", "train_cfg.max_epochs=1"]
    cli(
        "train", "bmp_pose", "--data", tmp_path / "prepared", "--work-dir", tmp_path / "run", *short
    )
    learnt = read_checkpoint(tmp_path / "run/epoch_1.pth")["meta"]["dataset_meta"]["classes"]
    assert sorted(learnt) == ["tighten", "拧松"]
