"""Workbooks, ELAN files and shapes, as their tools save them."""

import datetime
import itertools
import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from mmhand.annotations.formats import ReadOptions, read_annotations
from mmhand.annotations.readers.elan import read_elan
from mmhand.annotations.readers.shapes import brush_box, coco_mask_box
from mmhand.errors import InputError
from tests.annotations.takes import clip_list, film
from tests.annotations.test_boxes import cvat, save
from tests.annotations.test_clips import HEADER, spans


def workbook(path, sheets, number_format=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "old" else "visible"
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["C2"].number_format = number_format
    book.active = len(sheets) - 1
    book.save(path)
    return read_annotations(path)


def test_every_visible_sheet_is_read(tmp_path):
    sheets = {
        "old": [HEADER, ["a.mp4", 0, 1, "wrong"]],
        "Notes": [["Filmed on Monday"]],
        "Ann": [HEADER, ["a.mp4", 0, 1, "on"]],
        "Bob": [["Bob's"], HEADER[::-1], ["off", 3, 2, "b.mp4", "a note"], ["on", 1, 2, "b.mp4"]],
        "Empty": [],
        "Cy": [HEADER[:3], ["c.mp4", 0, 1]],
    }
    annotations = workbook(tmp_path / "a.xlsx", sheets)
    assert spans(annotations.clips) == [(0, 1, "on"), (2, 3, "off")]
    assert [(problem.row, problem.severity) for problem in annotations.problems] == [
        ("sheet 'old'", "warning"),
        ("sheet 'Notes'", "warning"),
        ("sheet 'Cy'", "error"),
        ("sheet 'Bob', row 4", "error"),
    ]


@pytest.mark.parametrize(
    ("stored", "number_format", "seconds"),
    [
        (datetime.time(0, 5), "h:mm", 5),  # typed 0:05
        (datetime.time(1, 30), "hh:mm;@", 90),
        (datetime.timedelta(hours=25, minutes=30), "[h]:mm:ss", 1530),  # typed 25:30
        (datetime.time(0, 1, 5, 500000), "mm:ss.0", 65.5),
        (datetime.time(0, 1, 5), "h:mm:ss", 65),
        (datetime.time(0, 2), "[$-F400]h:mm:ss\\ AM/PM", 120),
    ],
)
def test_times_that_excel_retyped(tmp_path, stored, number_format, seconds):
    sheets = {"s": [HEADER, ["a.mp4", 0, stored, "on"]]}
    assert spans(workbook(tmp_path / "a.xlsx", sheets, number_format).clips) == [(0, seconds, "on")]


def test_times_that_may_be_minutes_or_seconds_are_refused(cli, tmp_path):
    rows = [["a.mp4", "00:05:00", "00:07:00", "on"], ["a.mp4", "00:12:00", "00:15:00", "off"]]
    assert "whole minutes" in cli("check", clip_list(tmp_path / "a.csv", rows), status=1).out


def elan(path, tiers, media='<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v/take.mp4"/>'):
    slots = {"t0": 'TIME_VALUE="0"', "u1": "", "u2": "", "t3": 'TIME_VALUE="3000"'}
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="{name}" {time}/>' for name, time in slots.items())
    body = "".join(f'<TIER TIER_ID="{name}">{"".join(own)}</TIER>' for name, own in tiers.items())
    path.write_text(
        f"<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER>{order}</TIME_ORDER>{body}"
        "</ANNOTATION_DOCUMENT>"
    )
    return path


def annotation(kind, name, attributes):
    value = f"<ANNOTATION_VALUE>{name}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><{kind} ANNOTATION_ID="{name}" {attributes}>{value}</{kind}></ANNOTATION>'


def timed(name, first="t0", last="t3"):
    slots = f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
    return annotation("ALIGNABLE_ANNOTATION", name, slots)


def part_of(parent, name, previous=""):
    order = f'PREVIOUS_ANNOTATION="{previous}"' * bool(previous)
    return annotation("REF_ANNOTATION", name, f'ANNOTATION_REF="{parent}" {order}')


def test_elan_subdivisions_share_their_parents_span(tmp_path):
    tiers = {
        "task": [timed("fix")],
        "steps": [timed("a", "t0", "u1"), timed("b", "u1", "u2"), timed("c", "u2", "t3")],
        "parts": [part_of("b", "second", "first"), part_of("b", "first")],
    }
    path = elan(tmp_path / "a.eaf", tiers)
    assert spans(read_elan(path, ["steps"]).clips) == [(0, 1, "a"), (1, 2, "b"), (2, 3, "c")]
    assert sorted(spans(read_elan(path, ["parts"]).clips)) == [
        (1, 1.5, "first"),
        (1.5, 2, "second"),
    ]
    (problem,) = read_elan(elan(path, {"a": [timed("loose", "u1", "t3")]})).problems
    assert "is not aligned to the video" in problem.cause


def test_elan_uses_the_camera_that_is_there(cli, tmp_path):
    media = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v/{name}.mp4" TIME_ORIGIN="{origin}"/>'
        for name, origin in (("room", 9000), ("take", 500))
    )
    film(tmp_path / "videos" / "take.mp4")
    path = elan(tmp_path / "a.eaf", {"act": [timed("on")]}, media)
    (clip,) = read_elan(path).clips
    assert (clip.video.name, clip.start_s, clip.end_s) == ("take.mp4", 0.5, 3.5)
    assert json.loads(cli("check", path, "--json").out)["media_checked"]


@pytest.mark.parametrize("names", [("left", "right"), ("LH_act", "RH_act"), ("LeftHand", "R hand")])
def test_elan_has_a_tier_for_each_hand(cli, tmp_path, names):
    tiers = {names[0]: [timed("screw")], names[1]: [timed("unscrew")], "notes": [timed("dark")]}
    path = elan(tmp_path / "a.eaf", tiers)
    hands = [(clip.hand, clip.label) for clip in read_elan(path).clips]
    assert hands == [("left", "screw"), ("right", "unscrew")]
    assert "not ['notes']" in cli("check", path).out
    with pytest.raises(InputError, match="--tier"):
        read_elan(elan(path, {**tiers, "left object": [timed("cup")]}))


def label_studio(path, name, parts):
    results = [{"id": "a", "original_width": 200, "original_height": 100, **p} for p in parts]
    task = {"id": 1, "data": {"x": f"/data/upload/1/1a2b3c4d-{name}"}}
    save(path, [{**task, "annotations": [{"result": results}]}])
    return read_annotations(path, ReadOptions(frame_rate=25))


def test_label_studios_choice_for_a_range_gives_its_hand(cli, tmp_path):
    ranges = {"ranges": [{"start": 1, "end": 25}]}
    parts = [
        {"from_name": "hand", "value": {**ranges, "choices": ["Left"]}},
        {"from_name": "t", "value": {**ranges, "timelinelabels": ["screw"]}},
    ]
    (clip,) = label_studio(tmp_path / "a.json", "take_1.mp4", parts).clips
    assert (*clip[1:4], clip.hand) == (0, 1, "screw", "left")
    film(tmp_path / "videos" / "take (1).mp4")
    cli("check", tmp_path / "a.json", "--frame-rate", 25, "--videos", tmp_path / "videos")


@pytest.mark.parametrize(
    ("kind", "shape", "box"),
    [
        ("polygon", {"points": [[10, 10], [50, 20], [30, 60]]}, (20, 10, 100, 60)),
        ("ellipse", {"x": 50, "y": 50, "radiusX": 10, "radiusY": 5}, (80, 45, 120, 55)),
        ("ellipse", dict(x=50, y=50, radiusX=10, radiusY=5, rotation=90), (95, 30, 105, 70)),
        ("keypoint", {"x": 50, "y": 50, "width": 0.5}, None),
    ],
)
def test_label_studios_shapes_give_their_boxes(tmp_path, kind, shape, box):
    parts = [{"value": {**shape, f"{kind}labels": ["L-O"]}}]
    annotations = label_studio(tmp_path / "a.json", "a.jpg", parts)
    ((region,),) = (frame.regions for frame in annotations.frames)
    assert region.box == (box and pytest.approx(box))
    assert len(annotations.problems) == (box is None)


def test_only_a_submitted_empty_task_is_a_negative(tmp_path):
    assert [f.regions for f in label_studio(tmp_path / "a.json", "a.jpg", []).frames] == [()]
    point = {"value": {"x": 5, "y": 5, "width": 1, "keypointlabels": ["thumb"]}}
    annotations = label_studio(tmp_path / "a.json", "a.jpg", [point])
    assert not annotations.frames and "thumb" in annotations.problems[0].cause


@pytest.mark.parametrize(
    "shape",
    [
        {"segmentation": [[10, 20, 40, 20, 15, 30], [12, 45, 20, 40, 21, 41]]},
        {"bbox": [0, 0, 0, 0], "keypoints": [10, 45, 2, 0, 0, 0, 40, 20, 1]},
        {"bbox": [], "segmentation": {"size": [50, 100], "counts": [520, 1, 1473, 1, 3005]}},
    ],
)
def test_coco_shapes_without_a_bbox_give_theirs(tmp_path, shape):
    content = cvat(["a.jpg"])
    content["annotations"] = [{"image_id": 0, "category_id": 0, **shape}]
    (frame,) = read_annotations(save(tmp_path / "a.json", content)).frames
    assert frame.regions[0].box == (10, 20, 40, 45)


def brush(mask):
    """In Label Studio's packing, with runs of one value written out in full."""
    values = np.repeat(mask.ravel() * 255, 4).tolist()
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for value, run in itertools.groupby(values):
        length = len(list(run))
        repeats = length > 4
        bits += f"{repeats:b}11{length - 1:016b}" + f"{value:08b}" * (1 if repeats else length)
    bits += "0" * (-len(bits) % 8)
    return [int(bits[i : i + 8], 2) for i in range(0, len(bits), 8)]


@given(arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6))))
def test_masks_give_the_box_of_their_pixels(mask):
    rows, columns = np.nonzero(mask)
    box = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if mask.any() else None
    assert brush_box(brush(mask), *mask.shape[::-1]) == box
    packed = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    assert coco_mask_box({**packed, "counts": packed["counts"].decode()}) == box
