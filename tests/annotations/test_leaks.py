"""Nothing is on both sides of a split, and what nobody labelled is not background."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.formats import read_frames
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.splits import Item, Rule, split
from mmhand.errors import InputError
from tests.annotations.takes import clip_list, film, on_and_off, splits_of
from tests.annotations.test_boxes import NAMES, cvat, save, write_images


def prepared_names(cli, folder, content, *flags):
    printed = cli(
        "prepare", "coco", save(folder / "a.json", content), "--out", folder / "p", *flags
    )
    sides = (read_frames(folder / "p" / f"{name}.json").frames for name in ("train", "val"))
    return printed, *({frame.image for frame in side} for side in sides)


def roboflow(video, frame, copy):
    return f"{video}_mp4-{frame:04d}_jpg.rf.{copy * 7919 + frame:032x}.jpg"


@pytest.mark.parametrize(("videos", "held"), [(["a"], 3), (["a", "b"], 12)])
def test_roboflows_copies_and_frames_stay_together(cli, tmp_path, videos, held):
    names = [roboflow(v, frame, copy) for v in videos for frame in range(4) for copy in range(3)]
    write_images(tmp_path, names)
    content = cvat(names)
    content["categories"] = [
        {"id": 5, "name": "hands", "supercategory": "none"},
        {"id": 0, "name": "L-O", "supercategory": "hands"},
    ]
    printed, train, val = prepared_names(cli, tmp_path, content, "--val-share", 0.3)
    origin = 1 if len(videos) > 1 else 10
    assert len(val) == held and not {n[:origin] for n in train} & {n[:origin] for n in val}
    assert ("split by video" if len(videos) > 1 else "split by time") in printed.out
    assert read_frames(tmp_path / "p/val.json").classes == ["L-O", "hand-left, hold, cup"]


@pytest.mark.parametrize(
    "copy",
    ["{} copy", "{} copy 2", "{} (1)", "{} - Copy (2)", "Copy of {}", "val/{}", "other_9"],
)
def test_a_copy_follows_its_original(cli, tmp_path, copy):
    name = copy.format("ann_001") + ".jpg"
    write_images(tmp_path, [*NAMES, name])
    if "{}" not in copy:
        shutil.copy(tmp_path / NAMES[0], tmp_path / name)
    _, _, val = prepared_names(cli, tmp_path, cvat([*NAMES, name]), "--val", "ann")
    assert val == {*NAMES[:2], name}


def test_frames_that_nobody_labelled_are_not_negatives(cli, tmp_path):
    write_images(tmp_path)
    content = cvat()
    del content["annotations"][1::2]
    printed, train, val = prepared_names(cli, tmp_path, content)
    assert train | val == set(NAMES[::2]) and "3 frames have no box" in printed.err
    assert len(read_frames(tmp_path / "a.json").frames) == 3
    _, train, val = prepared_names(cli, tmp_path, content, "--empty-is-background")
    assert train | val == set(NAMES)


@pytest.mark.parametrize("flags", [[], ["--val", "A"], ["--val", "0"]])
def test_a_blank_subject_puts_nobody_on_both_sides(cli, tmp_path, flags):
    rows = [
        [*row, "ABC"[take % 3]]
        for take in range(6)
        for row in on_and_off(film(tmp_path / f"{take}.mp4").name)
    ]
    rows[1][-1] = ""
    clips = clip_list(tmp_path / "c.csv", rows, "subject")
    printed = cli("prepare", "clips", clips, "--out", tmp_path / "p", "--no-poses", *flags).out
    train, val = (
        {"ABC"[int(c.video.stem) % 3] for c in side} for side in splits_of(tmp_path / "p")
    )
    assert len(val) == 1 and not train & val and (val == {"A"} or not flags)
    assert f"split by subject; held out: {min(val)}\n" in printed


def test_copies_of_a_video_stay_together(cli, tmp_path):
    shutil.copy(film(tmp_path / "a.mp4"), tmp_path / "renamed.mp4")
    names = [film(tmp_path / name).name for name in ("a (1).mp4", "b.mp4")]
    clips = clip_list(tmp_path / "c.csv", on_and_off("a.mp4", "renamed.mp4", *names))
    cli("prepare", "clips", clips, "--out", tmp_path / "p", "--no-poses", "--val", "a")
    assert {clip.video.name for clip in splits_of(tmp_path / "p")[0]} == {"b.mp4"}


def test_one_video_is_cut_where_no_clip_runs(cli, tmp_path):
    film(tmp_path / "a.mp4")
    spans = [
        (0, 1, "on", ""),
        (1, 2, "off", "R"),
        (2, 4, "on", "Left hand"),
        (2, 4, "unon", "right"),
    ]
    clips = clip_list(tmp_path / "c.csv", [["a.mp4", *span] for span in spans], "hand")
    cli("prepare", "clips", clips, "--out", tmp_path / "p", "--no-poses")
    sides = [[(clip.start_s, clip.hand) for clip in side] for side in splits_of(tmp_path / "p")]
    assert sides == [[(0, ""), (1, "right")], [(2, "left"), (2, "right")]]


@pytest.mark.parametrize(("start", "severity"), [(0.1, "error"), (3.9, "warning")])
def test_opposites_at_one_time_are_named_with_both_rows(cli, tmp_path, start, severity):
    rows = [["a.mp4", 0, 4, "screw"], ["a.mp4", start, 8, "unscrew"], ["a.mp4", 1, 3, "saw"]]
    clips = clip_list(tmp_path / "c.csv", rows)
    printed = cli("check", clips, "--json", status=int(severity == "error")).out
    (problem,) = json.loads(printed)["problems"]
    assert (problem["row"], problem["severity"]) == (3, severity)
    assert "'screw' of row 2" in problem["cause"]


def test_a_hand_column_that_means_something_else_only_warns(tmp_path):
    path = clip_list(tmp_path / "c.csv", [["a.mp4", 0, 1, "on", "dominant"]], "hand")
    annotations = read_clip_list(path)
    assert [clip.hand for clip in annotations.clips] == [""]
    assert [problem.severity for problem in annotations.problems] == ["warning"]


@given(st.lists(st.tuples(st.sampled_from(["", *"ABCDE"]), st.integers(1, 9)), max_size=12))
def test_no_subject_and_no_video_is_on_both_sides(rows):
    items = [Item(["x"], {"subject": subject, "video": video}, {}) for subject, video in rows]
    try:
        held = split(items, [Rule("subject", ("subject", "video"))], 0.2).held
    except InputError:
        reached = set(rows[0]) - {""} if rows else set()
        for _ in rows:
            reached |= {value for row in rows if reached & set(row) for value in row if value}
        assert all(video in reached for _, video in rows)
        return
    train, val = ({v for row, h in zip(rows, held) if h == s for v in row if v} for s in (0, 1))
    assert train and val and not train & val
