"""Clip lists, ELAN and Label Studio, through `prepare` and `check`."""

import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.readers.clip_list import read_clip_list, write_clip_list
from mmhand.annotations.readers.elan import read_elan
from mmhand.annotations.records import Clip
from mmhand.annotations.splits import choose_validation
from mmhand.errors import InputError
from tests.annotations.exports import eaf, label_studio_task
from tests.helpers import read_rows, write_rows
from tests.media.numbered import encode

HEADER = ["video", "start", "end", "label"]
RANGES = [(1.0, 2.0, "on"), (2.25, 3.25, "off")]


def spans(clips):
    return [(clip.start_s, clip.end_s, clip.label) for clip in clips]


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end,label\na.mp4,61.5,62,on\n",
        "My clips\n\nLabel;Video;Start (s);End (s);Notes\r\n on ;a.mp4;61,5;62;fine\r\n;;;;\r\n",
        "sep=;\nvideo;start;end;label\na.mp4;1:01.5;00:01:02,000;on",
    ],
)
def test_a_clip_list_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    annotations = read_clip_list(tmp_path / "a.csv")
    assert (spans(annotations.clips), annotations.problems) == ([(61.5, 62, "on")], [])
    assert annotations.clips[0].video == tmp_path / "a.mp4"


@pytest.mark.parametrize("typed", ["Vissé", "visse\u0301", "vissé.", "\uff56issé"])
def test_one_label_typed_two_ways_is_one_class(tmp_path, typed):
    rows = [["a.mp4", n, n + 1, label] for n, label in enumerate(["vissé", typed, "vissé"])]
    write_rows(tmp_path / "a.csv", [HEADER, *rows])
    annotations = read_clip_list(tmp_path / "a.csv")
    assert annotations.classes == ["vissé"] and len(annotations.problems) == 1


def test_a_clip_list_in_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for cells in (["Week 1"], HEADER, ["a.mp4", 1, 2.5, "on"]):
        workbook.active.append(cells)
    workbook.save(tmp_path / "a.xlsx")
    assert spans(read_clip_list(tmp_path / "a.xlsx").clips) == [(1, 2.5, "on")]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (["a.mp4", "1,234", "2000", "on"], "'1,234' is not a number"),
        (["a.mp4", "3", "2", "on"], "no span of time"),
        (["a.mp4", "3", "", "on"], "needs both start and end"),
        (["a.mp4", "3", "inf", "on"], "not a number"),
        (["a.mp4", "3", "4", ""], "has no label"),
        (["a.mp4", "0", "1", "off"], "labels the clip of row 2 differently"),
    ],
)
def test_a_broken_clip_is_named_with_its_cause(tmp_path, bad, cause):
    path = write_rows(tmp_path / "a.csv", [HEADER, ["a.mp4", 0, 1, "on"], bad])
    with pytest.raises(InputError, match=rf"a\.csv, row 3: .*{cause}"):
        read_clip_list(path).problems.raise_errors()


def test_a_quote_left_open_does_not_swallow_rows(tmp_path):
    (tmp_path / "a.csv").write_text('video,start,end,label\na.mp4,0,1,"on\na.mp4,1,2,off\n')
    with pytest.raises(InputError, match="quote left open"):
        read_clip_list(tmp_path / "a.csv")


def test_labels_that_differ_in_case_are_one_class(tmp_path):
    rows = [["a.mp4", i, i + 1, label] for i, label in enumerate(["on", "ON", "on"])]
    annotations = read_clip_list(write_rows(tmp_path / "a.csv", [HEADER, *rows]))
    assert annotations.classes == ["on"]
    assert [problem.row for problem in annotations.problems] == [3]


@given(st.text("=+-@'\";,|aé<\\", min_size=1, max_size=8))
def test_any_label_is_text_in_a_spreadsheet_and_comes_back(tmp_path_factory, label):
    folder = tmp_path_factory.mktemp("list")
    write_clip_list(folder / "a.csv", [Clip(folder / "-a.mp4", 0, 1, label, folder / "p.npz")])
    assert not any(cell.startswith(tuple("=+-@")) for cell in read_rows(folder / "a.csv")[1])
    (clip,) = read_clip_list(folder / "a.csv").clips
    assert (clip.label, clip.video.name) == (label, "-a.mp4")


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    for take in (1, 2, 3):  # of three sizes, so that none is a copy
        path = tmp_path / "videos" / f"take {take}.MOV"
        encode(path, np.arange(50) / 10, fps=10, size=(160 + 2 * take, 96))
    return tmp_path / "videos"


def prepared_clips(cli, tool, source, videos, *flags):
    out = videos.parent / "out"
    cli("prepare", tool, source, "--videos", videos, "--out", out, "--no-poses", *flags)
    return [read_clip_list(out / f"{split}.csv") for split in ("train", "val")]


def test_elan_files_become_clips_split_by_subject(cli, tmp_path, videos):
    for take, who in ((1, "ann"), (2, "bob"), (3, "ann")):
        (tmp_path / f"{take}.eaf").write_text(
            eaf(f"take%20{take}.MOV", RANGES, participant=who, origin_ms=500)
        )
    train, val = prepared_clips(cli, "elan", tmp_path, videos, "--opposite", "ON", "off")
    assert ({c.subject for c in train.clips}, {c.subject for c in val.clips}) == ({"ann"}, {"bob"})
    gaps = [(0, 1, "background"), (3.25, 4.125, "background"), (4.125, 5, "background")]
    assert spans(val.clips) == sorted(RANGES + gaps)
    assert train.opposites == [("on", "off")]


def test_elan_tiers_are_never_guessed(tmp_path):
    reference = '<REF_ANNOTATION ANNOTATION_ID="r" ANNOTATION_REF="a1"><ANNOTATION_VALUE>key</ANNOTATION_VALUE></REF_ANNOTATION>'
    path = tmp_path / "a.eaf"
    path.write_text(
        eaf(
            "a.mp4",
            RANGES,
            more=f'<TIER TIER_ID="Tool"><ANNOTATION>{reference}</ANNOTATION></TIER>',
        )
    )
    with pytest.raises(InputError, match=r"\['Action', 'Tool'\].*--tier"):
        read_elan(path)
    assert spans(read_elan(path, ["tool"]).clips) == [(2.25, 3.25, "key")]


def test_elan_entities_are_refused(tmp_path):
    (tmp_path / "a.eaf").write_text('<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT/>')
    with pytest.raises(InputError, match="DOCTYPE"):
        read_elan(tmp_path / "a.eaf")


def test_label_studio_frames_and_seconds_agree(cli, tmp_path, videos):
    frames = [
        {"ranges": [{"start": a, "end": b}], "timelinelabels": [n]}
        for a, b, n in ((25, 48, "on"), (55, 78, "off"))
    ]
    seconds = [{"start": a, "end": b, "labels": [n]} for a, b, n in RANGES]
    export = tmp_path / "export.json"
    export.write_text(
        json.dumps(
            [label_studio_task("take_1.MOV", frames), label_studio_task("take_2.MOV", seconds)]
        )
    )
    assert "--frame-rate" in cli("check", export, status=1).out
    flags = ["--frame-rate", 24, "--no-background", "--val", "take 2"]
    train, val = prepared_clips(cli, "label-studio", export, videos, *flags)
    assert spans(train.clips) == spans(val.clips) == RANGES
    assert val.clips[0].video.name == "take 2.MOV"


def test_frame_numbers_in_place_of_seconds_are_caught(cli, videos):
    path = write_rows(
        videos / "a.csv", [HEADER, ["take 1.MOV", 10, 40, "on"], ["gone.mp4", 0, 1, "off"]]
    )
    printed = cli("check", path, status=1).out
    assert "row 2: the clip runs from 10 to 40 s" in printed
    assert "row 3: " in printed and "gone.mp4 is not in" in printed


@given(
    st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from("xyz")), min_size=2, max_size=30)
)
def test_a_split_keeps_every_class_in_training_where_it_can(items):
    groups = [group for group, _ in items]
    if len(set(groups)) < 2:
        return
    held = choose_validation(groups, [[label] for _, label in items], 0.01)
    assert held and held < set(groups)

    def lost(held):
        return {label for _, label in items} - {
            label for group, label in items if group not in held
        }

    assert len(lost(held)) == min(len(lost({group})) for group in groups)
