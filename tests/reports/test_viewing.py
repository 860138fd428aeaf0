"""Reading a video's page: its timeline, its list, its player and its summary."""

import functools
import json
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from mmhand.reports.page import result_sections, write_page
from mmhand.synthetic import painting
from mmhand.written import is_page
from tests.helpers import as_poses, read_rows, turning_hand, write_rows
from tests.media.numbered import encode
from tests.reports.browsing import (
    NARROW,
    WIDE,
    browser,
    click,
    download,
    drag,
    frame_shown,
    press,
    report_of,
    spot,
    swipe,
    view_of,
    visit,
)

STEPS = ("reach", "grasp", "move", "place")
EVEN = np.arange(90) / 30


def film(cli, folder, times_s=EVEN, *flags, name="take.mp4", **options):
    """Runs `motion` on a video whose frames show their numbers."""
    (folder / "in").mkdir(parents=True)
    encode(folder / "in" / name, times_s, size=painting.SIZE, **options)
    frames = round((times_s[-1] - times_s[0]) * 30) + 1
    as_poses(turning_hand(np.zeros(frames))).save(folder / "in/take.poses.npz")
    cli("motion", folder / "in", "--out", folder / "out", *flags)
    return folder / "out/report.html"


@pytest.fixture(scope="module")
def two_hours(tmp_path_factory):
    steps = [("right", i * 0.6, (i + 1) * 0.6, STEPS[i % 4], 0.95) for i in range(12_000)]
    return report_of(tmp_path_factory.mktemp("long"), steps, duration_s=7200, fps=1)


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["wide", "narrow"])
def test_two_hours_can_be_read_zoomed_and_panned(visit, two_hours, size):
    page = visit(two_hours, size)
    bars = page.locator(".editable .segment")
    whole = "bars => bars.filter(b => b.innerText && b.scrollWidth <= b.clientWidth).length"
    assert bars.evaluate_all(whole) >= bars.count() - 2 >= 5
    colours = "all => all.map(each => getComputedStyle(each).backgroundColor)"
    assert bars.evaluate_all(colours)[:4] == page.locator(".legend i").evaluate_all(colours)
    assert len(set(bars.evaluate_all(colours))) == 4
    assert page.inner_text(".count") == "12,000 rows"

    click(page, "All")
    assert view_of(page) == [0, 7200] and page.locator(".desk *, .list *").count() < 400
    page.mouse.click(*spot(page, "right hand", 5400))
    assert page.inner_text(".time")[:4] in ("1:29", "1:30")
    row = page.locator(".list .now").bounding_box()
    box = page.locator(".list").bounding_box()
    assert box["y"] <= row["y"] <= box["y"] + box["height"] - row["height"]
    press(page, *["+"] * 9)
    start, end = view_of(page)
    assert end - start == pytest.approx(7200 / 512) and start == pytest.approx(5390, abs=20)
    middle = (start + end) // 1.2 * 0.6 + 0.3
    drag(page, "right hand", middle, middle - 3)
    assert view_of(page)[0] == pytest.approx(start + 3, abs=0.05)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "({start, end} = document.querySelector('.timeline').dataset), end - start < 10"
    )


def test_a_finger_taps_pans_and_pinches_and_labels_lead_with_the_verb(visit, tmp_path):
    regions = [
        ("left", 0, 1, "hand-left, hold, carrot", 0.8),
        (None, 0.5, 2, "knife, cut, carrot", 0.6),
        (None, 1, 3, "board, support, carrot", 0.6),
    ]
    page = visit(report_of(tmp_path, regions, kind="region"), NARROW)
    shown = ["hold carrot", "cut carrot (knife)", "support carrot (board)"]
    assert page.locator(".segment").all_inner_texts() == shown
    page.touchscreen.tap(*spot(page, "left hand", 0.5))
    about = "hand-left, hold, carrot: left hand, 0:00.00 to 0:01.00 (1.00 s), score 0.80"
    assert page.inner_text(".about") == about

    y = spot(page, "right hand", 0)[1]
    swipe(page, ((150, y), (100, y)), ((250, y), (300, y)))
    start, end = view_of(page)
    assert end - start == pytest.approx(5, abs=0.1)
    swipe(page, ((250, y), (150, y)))
    assert view_of(page)[0] > start + 1 and page.inner_text(".count") == "3 rows"


@pytest.mark.parametrize(
    ("times_s", "flags", "options"),
    [
        (EVEN, [], {}),
        (EVEN + 1, ["--no-overlay"], {"audio": "aac"}),
        (EVEN + 5, ["--no-overlay"], {"name": "take.mkv"}),
        (np.concatenate([EVEN[:50], EVEN[50::4]]), ["--no-overlay"], {}),
    ],
    ids=["overlay", "after its sound", "late", "uneven"],
)
def test_a_click_shows_that_frame_and_a_key_the_next(cli, visit, tmp_path, times_s, flags, options):
    page = visit(film(cli, tmp_path, times_s, *flags, **options))
    page.mouse.click(*spot(page, "left hand", 48.5 / 30))
    assert frame_shown(page) == 48
    press(page, *["ArrowRight"] * 5, "ArrowLeft")
    assert frame_shown(page) == 52
    assert page.inner_text(".time") == f"0:{times_s[52] - times_s[0]:05.2f}"
    press(page, "Space")
    page.wait_for_function("document.querySelector('.time').innerText > '0:02.3'")


@pytest.mark.parametrize("flags", [[], ["--no-overlay"]])
def test_a_moved_folder_keeps_its_video(cli, visit, tmp_path, flags):
    film(cli, tmp_path / "a", EVEN, *flags)

    def label_it(folder):
        page = visit(folder / "report.html")
        page.mouse.click(*spot(page, "left hand", 1.01))
        assert frame_shown(page) == 30
        click(page, "New left")
        download(page, tmp_path / "clips.csv")
        assert not cli("check", tmp_path / "clips.csv").err

    label_it(shutil.copytree(tmp_path / "a/out", tmp_path / "alone"))
    label_it((tmp_path / "a").rename(tmp_path / "together") / "out")

    page = visit(tmp_path / "alone/report.html")  # with its video in neither place
    if flags:
        page.get_by_text("cannot find or play").wait_for()
        page.get_by_label("choose the file").set_input_files(tmp_path / "together/in/take.mp4")
    page.mouse.click(*spot(page, "right hand", 2.01))
    page.wait_for_function("document.querySelector('video').currentTime > 2")
    assert frame_shown(page) == 60 and page.locator(".unplayable").is_hidden()


def test_a_server_that_cannot_seek_is_named(cli, visit, tmp_path):
    page = visit(film(cli, tmp_path))
    assert frame_shown(page) == 0 and page.locator(".unseekable").is_hidden()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "out")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        visit("report.html", server=f"http://127.0.0.1:{server.server_port}/")
        page.get_by_text("cannot seek in a video").wait_for()
        drag(page, "left hand", 1, 2)
        assert download(page, tmp_path / "clips.csv") == [(1, 2, "unnamed", "left")]
        server.shutdown()
    assert read_rows(tmp_path / "clips.csv")[1][0] == str(tmp_path / "in/take.mp4")


def test_an_irregular_cycle_is_a_click_from_its_frame(cli, visit, tmp_path):
    encode(tmp_path / "a.mp4", np.arange(150) / 30)
    order = [*STEPS, *STEPS, "reach", "move", "place", *STEPS, *STEPS]
    rows = [["a.mp4", i / 5, (i + 1) / 5, step, "right"] for i, step in enumerate(order)]
    rows += [["b.mp4", 0, 1, "grasp", "left"]]
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    write_rows(tmp_path / "own.csv", [["video", "start", "end", "label", "hand"], *rows])
    cli("summary", tmp_path / "own.csv", "--out", tmp_path / "out")
    page = visit(tmp_path / "out/report.html")
    assert "reach → grasp → move → place: 5 times, in a median of 0.80 s" in page.inner_text(
        ".cycles"
    )
    across = [row.split() for row in page.locator(".across tbody tr").all_inner_texts()]
    assert across[0] == ["a", "right", "5.0", "5", "1", "0.80", "5", "4", "5", "5"]
    page.get_by_label("Show only the 1 irregular").check()
    (row,) = page.locator(".cycles tbody tr:visible").all()
    assert "missed: grasp" in row.inner_text()
    row.click()
    page.locator("video").nth(1).evaluate("other => other.remove()")
    assert frame_shown(page) == 48


def test_a_result_without_the_newer_keys_shows_whole(cli, visit, tmp_path):
    film(cli, tmp_path)
    path = tmp_path / "out/take/predictions.json"
    result = json.loads(path.read_text())
    released = ("format_version", "source", "size", "duration_s", "video", "models", "motion")
    bout = dict(kind="motion", hand="right", start_s=1, end_s=2, label="twist, clockwise: 90°")
    action = {**bout, "kind": "action", "label": "screw", "score": 0.9}
    path.write_text(
        json.dumps(
            {**{key: result[key] for key in released}, "segments": [action, bout], "frames": []}
        )
    )
    sections, failures = result_sections(tmp_path / "out")
    write_page(tmp_path / "out/report.html", "Old", sections)
    assert not failures and is_page(tmp_path / "out/report.html")
    page = visit(tmp_path / "out/report.html")
    assert page.locator(".segment").all_inner_texts() == ["screw", bout["label"]]
    assert "seen 0%" in page.inner_text("[data-lane='left hand']")
    assert download(page, tmp_path / "clips.csv") == [(1, 2, "screw", "right")]
    assert not cli("check", tmp_path / "clips.csv").err
