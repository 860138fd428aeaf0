import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.readers.coco import read_coco
from mmhand.annotations.readers.fha_kitchens import parse_box, read_fha_csv
from mmhand.annotations.records import Region
from mmhand.errors import InputError
from mmhand.media.images import read_image
from tests.helpers import read_rows, real, write_rows
from tests.media.numbered import encode, number_on

HEADER = ["video_name", "frame_name", "timestamp"] + [
    f"{region}_{part}" for region in ("L-O", "R-O", "O-O") for part in ("triplet", "action_bbox")
]
BOX = "{'x': 1.5, 'y': 2, 'width': 30, 'height': 40}"
HOLD = "['hand-left', 'hold', 'cup']"


def row(frame=3, triplet=HOLD, box=BOX, video="k_1"):
    return [video, f"img_{frame:06d}.jpg", str(frame / 30), triplet, box, *["none"] * 4]


def read(tmp_path, *rows, **options):
    return read_fha_csv(write_rows(tmp_path / "a.csv", rows, **options))


SAVED_AS = {
    "semicolons": lambda rows: (rows, {"delimiter": ";"}),
    "tabs": lambda rows: (rows, {"delimiter": "\t", "lineterminator": "\r"}),
    "byte-order mark": lambda rows: ([["\ufeff" + HEADER[0], *HEADER[1:]], *rows[1:]], {}),
    "letter case": lambda rows: ([[c.upper().replace("_", " ") for c in HEADER], *rows[1:]], {}),
    "empty rows": lambda rows: ([[], rows[0], [""] * 9, rows[1], [], rows[2], [" "] * 9], {}),
    "title": lambda rows: ([["Kitchen, week 2; checked"], [], *rows], {"delimiter": ";"}),
    "None": lambda rows: ([[c.replace("none", "None") for c in r] for r in rows], {}),
    "empty for none": lambda rows: ([[c.replace("none", "") for c in r] for r in rows], {}),
    "other order": lambda rows: ([[*r[::-1], ""] for r in rows], {}),
    "joined files": lambda rows: ([*rows[:2], HEADER, rows[2]], {}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_from_a_spreadsheet_reads_as_the_clean_one(tmp_path, form):
    rows, options = SAVED_AS[form]([HEADER, row(3), row(3, video="k_2")])
    annotations = read(tmp_path, *rows, **options)
    region = Region("L-O", "hand-left, hold, cup", (1.5, 2, 31.5, 42))
    assert [frame[:2] for frame in annotations.frames] == [
        (f"{video}/img_000003.jpg", (region,)) for video in ("k_1", "k_2")
    ]
    assert not annotations.problems


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(triplet="['hand-left', 'hold']"), "L-O_triplet: .* is not one triplet"),
        (row(triplet="__import__('os').getcwd()"), "is not one triplet"),
        (row(box="{'x': 1, 'y': 2}"), "L-O_action_bbox: .* is not a box"),
        (row(box="{'x': 1, 'y': 2, 'width': -3, 'height': 4}"), "has no area"),
        (row(box="{'x': nan, 'y': 2, 'width': 3, 'height': 4}"), "not finite"),
        (row(box="{" * 50_000), "is not a box"),
        (row(triplet="none"), "has a box, but L-O_triplet is empty"),
        (row()[:5], "has 5 cells where the header has 9"),
        ([*row(), "spilt"], "has 10 cells"),
        (row(video=".."), "not a video's and a frame's name"),
        (row(1, triplet="['hand-left', 'grab', 'cup']"), "differently from row 2"),
    ],
)
def test_a_broken_row_is_named_with_its_cause(tmp_path, bad, cause):
    with pytest.raises(InputError, match=rf"a\.csv, row 3: .*{cause}"):
        read(tmp_path, HEADER, row(1), bad).problems.raise_errors()


def test_repeats_and_missing_boxes_are_reported(tmp_path):
    annotations = read(tmp_path, HEADER, row(1), row(1), row(2, box=""))
    assert [frame.regions[0].box for frame in annotations.frames] == [(1.5, 2, 31.5, 42), None]
    assert [(p.row, p.severity) for p in annotations.problems] == [(3, "warning"), (4, "warning")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (",".join(HEADER).encode("utf-16"), "is not UTF-8"),
        (",".join(HEADER[:-1]).encode(), "no header row has the columns O-O_action_bbox"),
        (",".join([*HEADER, "Video Name"]).encode(), "two columns are named"),
        (b"x" * 10**6, "past the limit"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}"):
        read_fha_csv(tmp_path / "a.csv")


@given(
    st.permutations(["x", "y", "width", "height"]),
    st.lists(st.floats(1e-6, 1e5), min_size=4, max_size=4),
)
def test_boxes_are_read_by_key(keys, values):
    box = dict(zip(keys, values))
    expected = box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]
    assert parse_box(str(box)) == parse_box(json.dumps(box, separators=(",", ":"))) == expected


@given(st.text("{}[]'\":,. xywidtheg0123456789-", max_size=60))
def test_any_cell_is_a_box_or_a_clear_error(cell):
    try:
        assert parse_box(cell) is None or parse_box(cell)[2] > parse_box(cell)[0]
    except ValueError as error:
        assert "box" in str(error)


def test_check_counts_the_real_validation_file(cli):
    report = json.loads(cli("check", real("fha_kitchens/val_data.csv"), "--json").out)
    counts = [report[key] for key in ("frames", "regions", "boxed_regions", "triplets")]
    assert counts == [2948, 6794, 6605, 252]
    assert len(report["problems"]) == 189


@pytest.fixture
def prepare(cli, tmp_path):
    encode(tmp_path / "k_1.mp4", np.arange(40) / 30)

    def run(*rows, flags=(), status=0):
        train = write_rows(tmp_path / "in.csv", [HEADER, *rows])
        return cli(
            "prepare",
            "fha-kitchens",
            "--train",
            train,
            "--videos",
            tmp_path,
            "--out",
            tmp_path / "out",
            *flags,
            status=status,
        )

    return run


def test_prepare_extracts_the_very_frames(prepare, tmp_path):
    prepare(row(37), row(0), row(21, box=""))
    frames = read_coco(tmp_path / "out" / "train.json").frames
    assert [number_on(read_image(tmp_path / "out" / "images" / f.image)) for f in frames] == [
        37,
        0,
        21,
    ]
    assert [f.regions for f in frames] == [
        f.regions for f in read_fha_csv(tmp_path / "in.csv").frames
    ]
    prepare(row(1))
    assert [path.name for path in (tmp_path / "out" / "images").rglob("*.jpg")] == [
        "img_000001.jpg"
    ]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_the_tables_that_it_reads_are_never_replaced(cli, kitchens, tmp_path, flags):
    table = shutil.copy(kitchens / "val.csv", tmp_path)
    command = ["prepare", "fha-kitchens", "--val", table, "--videos", kitchens / "videos"]
    printed = cli(*command, "--out", tmp_path, *flags, status=1).err
    assert "val.csv: is an input" in printed and "--overwrite" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["val.csv"]
    assert read_rows(table) == read_rows(kitchens / "val.csv")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(40), "has 40 frames"),
        (row(video="k_2"), "need the video k_2"),
        (row(box="{'x': 100, 'y': 2, 'width': 300, 'height': 40}"), "another resolution"),
        ([*row(30)[:2], "2.0", *row(30)[3:]], "another frame rate"),
    ],
)
def test_prepare_writes_nothing_for_the_wrong_video(prepare, tmp_path, bad, cause):
    assert cause in prepare(row(1), bad, status=1).err
    assert not (tmp_path / "out").exists()


def test_check_holds_frames_against_their_video_too(cli, prepare, tmp_path):
    assert "has 40 frames" in prepare(row(40), status=1).err
    assert "has 40 frames" in cli("check", tmp_path / "in.csv", "--videos", tmp_path, status=1).out


def test_prepare_can_skip_absent_videos(prepare):
    assert (
        "1 frames need the video k_2"
        in prepare(row(), row(video="k_2"), flags=["--skip-missing"]).err
    )


def test_prepare_writes_hands_objects_and_clips(kitchens, prepared):
    header, first, *_ = read_rows(kitchens / "val.csv")
    cells = dict(zip(header, first))
    boxes = {
        region.fine: region.box
        for region in read_coco(prepared / "objects_val.json").frames[0].regions
    }
    assert boxes["hand-right"] == pytest.approx(parse_box(cells["right_hand_bbox"]))
    clips = read_rows(prepared / "val.csv")[1:]
    assert [clip[1:3] for clip in clips] == [["0.0", "0.4"], ["0.4", "0.8"], ["0.8", "1.2"]]
    assert str(clips[0][3].split(", ")) == cells["action_verb triplet"]
