"""Opens reports in headless Chromium, and works them as a user would."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from mmhand.reports.page import result_sections, write_page
from mmhand.reports.video_files import write_video_results
from mmhand.results.segments import Segment
from mmhand.results.sources import Source
from tests.helpers import as_poses, read_rows, turning_hand
from tests.media.numbered import BITS

HOSTILE = "=<img src=x onerror=\"window.ran=1\"></script> --> $\\x$ &amp; '手'"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that nothing failed, ran, or reached for the network."""
    context = browser.new_context(viewport=WIDE, has_touch=True)
    context.set_default_timeout(20_000)
    page, faults, allowed = context.new_page(), [], ["file:", "data:", "blob:"]
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith(tuple(allowed)) or faults.append(r.url))

    def go(path, size=WIDE, server=None):
        allowed.extend(filter(None, [server]))
        page.set_viewport_size(size)
        page.goto(f"{server}{path}" if server else path.as_uri())
        return page

    yield go
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0) && !window.ran")
    page.set_viewport_size(NARROW)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    context.close()
    assert not faults


def report_of(out, segments, duration_s=10, fps=30, kind="action", name="take"):
    """A page for a recording with no video, and these (hand, start, end, label, score)."""
    poses = as_poses(turning_hand(np.zeros(round(duration_s * fps))), fps=fps)
    (folder := out / name).mkdir(parents=True, exist_ok=True)
    poses.save(folder / f"{name}.poses.npz")
    write_video_results(
        folder,
        Source(name, out / f"{name}.poses.npz"),
        None,
        [Segment(kind, *each) for each in segments],
        link=f"../{name}.poses.npz",
        poses_name=f"{name}.poses.npz",
        poses=poses,
        models={"recognizer" if kind == "action" else "detector": {"classes": []}},
    )
    write_page(out / "report.html", "Synthetic", result_sections(out)[0])
    return out / "report.html"


def view_of(part):
    timeline = part.locator(".timeline").first
    return [float(timeline.get_attribute(f"data-{side}")) for side in ("start", "end")]


def spot(part, lane, time_s):
    """The point of a lane's first row at that time."""
    row = part.locator(f"[data-lane='{lane}'] .row").first
    row.scroll_into_view_if_needed()
    box, (start, end) = row.bounding_box(), view_of(part)
    return box["x"] + box["width"] * (time_s - start) / (end - start), box["y"] + box["height"] / 2


def drag(part, lane, from_s, to_s):
    mouse = getattr(part, "page", part).mouse
    first, last = spot(part, lane, from_s), spot(part, lane, to_s)
    mouse.move(*first)
    mouse.down()
    mouse.move(*last, steps=2)
    mouse.up()


def swipe(page, *fingers):
    """Each finger goes from one point to another, at one height."""
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(("touchStart", "touchMove", "touchMove")):
        points = [
            {"x": a + (b - a) * step / 2, "y": y, "id": index}
            for index, ((a, y), (b, _)) in enumerate(fingers)
        ]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def click(part, name):
    part.get_by_role("button", name=name, exact=True).first.click()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def name_it(page, label):
    page.keyboard.insert_text(label)
    press(page, "Enter")


def download(page, path):
    """Saves the labels, and returns each row's start, end, label and hand."""
    with page.expect_download() as started:
        click(page, "Download labels")
    started.value.save_as(path)
    return [(float(row[1]), float(row[2]), *row[3:5]) for row in read_rows(path)[1:]]


def frame_shown(page):
    """The number that `numbered_frame` painted on the frame which is on the screen."""
    # Still for a few paints in a row, since one seek may be waiting for another.
    page.wait_for_function(
        """() => {
            const video = document.querySelector("video");
            window.still = video.readyState > 1 && !video.seeking ? (window.still ?? 0) + 1 : 0;
            return window.still > 2 && !(window.still = 0);
        }"""
    )
    bare = "video { object-fit: fill } video::-webkit-media-controls { display: none !important }"
    image = np.array(Image.open(io.BytesIO(page.locator("video").screenshot(style=bare))))
    height, width = image.shape[:2]
    stripes = image[height * 3 // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1]
    return int(((stripes > 128) << np.arange(BITS)).sum())
