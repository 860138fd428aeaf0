"""YOLO's folders and CVAT's XML, with the tables that name triplets and people."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.readers.coco import read_coco
from mmhand.annotations.readers.cvat import read_cvat
from mmhand.annotations.readers.yolo import read_yolo
from mmhand.media.images import read_image, write_image
from mmhand.media.writer import video_writer

ROW = "0 0.5 0.25 0.25 0.25\n"
BOX = (24, 6, 40, 18)  # that row's, in a 64x48 picture
NAMES = "names:\n  0: Right_Scissors\n  1: no\n"
RF = "_jpg.rf.0123456789abcdef0123456789abcde"


def pictures(root, names, row=ROW):
    rng = np.random.default_rng(0)
    for name in names:
        write_image(root / f"{name}.jpg", rng.integers(0, 256, (48, 64, 3), np.uint8))
        label = root / f"{name.replace('images/', 'labels/')}.txt"
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text(row)


def ultralytics(root, train, val):
    pictures(root, [f"images/train/{n}" for n in train] + [f"images/val/{n}" for n in val])
    paths = "path: ../datasets/elsewhere\ntrain: images/train\nval: images/val\ntest:\n"
    (root / "data.yaml").write_text(paths + NAMES)


def sides(out):
    frames = (read_coco(out / f"{side}.json").frames for side in ("train", "val"))
    return [sorted(frame.image.rpartition("/")[2][:-4] for frame in own) for own in frames]


def test_a_split_that_does_not_leak_is_kept(cli, tmp_path):
    ultralytics(tmp_path / "in", ["ann_1", "ann_2"], ["bob_1", "bob_2", "cy_1"])
    said = cli("prepare", "yolo", tmp_path / "in", "--out", tmp_path / "out")
    assert "split as the data is" in said.out and not said.err
    assert sides(tmp_path / "out") == [["ann_1", "ann_2"], ["bob_1", "bob_2", "cy_1"]]
    found = read_coco(tmp_path / "out/val.json")
    assert found.classes == ["Right_Scissors", "no"] and found.frames[0].regions[0].box == BOX
    assert "5 frames" in cli("check", tmp_path / "in/data.yaml").out


@pytest.mark.parametrize("name", ["frame", "take"])
def test_one_videos_frames_in_both_folders_are_split_again(cli, tmp_path, name):
    ultralytics(tmp_path / "in", [f"{name}_{n}" for n in (1, 2, 4, 5)], [f"{name}_3"])
    said = cli("prepare", "yolo", tmp_path / "in", "--out", tmp_path / "out")
    assert "own split is not kept" in said.err and sides(tmp_path / "out")[1] == [f"{name}_5"]


def test_roboflows_layout_and_its_leak(cli, tmp_path):
    names = ["train/images/ann_1", "valid/images/ann_2", "train/images/bob_1", "test/images/bob_2"]
    pictures(tmp_path / "in", [f"{name}{RF}{n}" for n, name in enumerate(names)])
    pictures(tmp_path, ["train/images/stranger_1"])  # where ../train really leads
    lines = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['a']\n"
    (tmp_path / "in/data.yaml").write_text(lines)
    said = cli("prepare", "yolo", tmp_path / "in/data.yaml", "--out", tmp_path / "out")
    assert "2 of its 2 held-out" in said.err
    people = sorted([name[:3] for name in side] for side in sides(tmp_path / "out"))
    assert people == [["ann", "ann"], ["bob", "bob"]]


@pytest.mark.parametrize("by_table", [False, True])
def test_people_are_held_out_whole(cli, tmp_path, by_table):
    ultralytics(tmp_path / "in", ["P1_cut_1", "P2_cut_1"], ["P1_sew_1", "P2_sew_1"])
    rows = [f"P{n}_{task};P{n}" for n in (1, 2) for task in ("cut", "sew_1.png")]
    (tmp_path / "who.csv").write_text("\n".join(["Image;Person", *rows]))
    flags = ["--subjects", tmp_path / "who.csv"] if by_table else ["--subject-pattern", r"^P\d"]
    command = ["prepare", "yolo", tmp_path / "in", "--out", tmp_path / "out"]
    assert "seem to share a subject" in cli(*command, *flags).err
    assert [len({name[:2] for name in side}) for side in sides(tmp_path / "out")] == [1, 1]
    cli(*command, *flags, "--val", "p2")
    assert sides(tmp_path / "out")[1] == ["P2_cut_1", "P2_sew_1"]
    assert "nobody for 2 pictures" in cli(*command, "--subject-pattern", "P1", status=1).err
    assert "nothing of other people" in cli(*command, "--subject-pattern", "P").err


def test_a_table_gives_plain_classes_their_triplets(cli, tmp_path):
    ultralytics(tmp_path / "in", ["ann_1"], ["bob_1"])
    table, header = tmp_path / "t.csv", "Class,Subject,Verb,Object\n"
    table.write_text(header + "right scissors,Hand Right,hold,scissors\n")
    flags = ["--triplets", table, "--out"]
    assert "['no']" in cli("prepare", "yolo", tmp_path / "in", *flags, tmp_path / "out").err
    cli("prepare", "yolo", tmp_path / "in", "--out", tmp_path / "plain")
    cli("prepare", "coco", tmp_path / "plain", *flags, tmp_path / "coco")
    for out in ("out", "coco"):
        found = read_coco(tmp_path / out / "train.json")
        assert found.frames[0].regions == (("R-O", "hand-right, hold, scissors", BOX, False),)
        assert found.classes == ["R-O", "hand-right, hold, scissors", "no"]
    for row, cause in (("right sissors,a,b,c", "misspelt"), ("no,a,,c", "no verb")):
        table.write_text(header + row)
        said = cli("prepare", "yolo", tmp_path / "in", *flags, tmp_path / "bad", status=1)
        assert cause in said.err and not (tmp_path / "bad").exists()


def test_darknets_layout_with_an_outline_and_an_unlabelled_picture(tmp_path):
    pictures(tmp_path, ["obj/a"], "0 0.375 0.125 0.625 0.2 0.5 0.375\r\n\r\n" + ROW)
    pictures(tmp_path, ["obj/b"], "")
    (tmp_path / "obj.names").write_text("hand\n")
    found = read_yolo(tmp_path)
    assert [[r.box for r in frame.regions] for frame in found.frames] == [[BOX]]
    assert "unlabelled" in found.problems[0].cause
    assert [len(f.regions) for f in read_yolo(tmp_path, empty_is_background=True).frames] == [1, 0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2 .5 .5 .1 .1", "one of the 2 classes"),
        ("0 32 24 10 10", "pixels"),
        ("0 0,5 0,5 0,1 0,1", "not numbers"),
        ("0 .5 .5 .1 .1 .93", "has 5 numbers"),
        ("0 .5 .5 0 .1", "no area"),
        ("0 nan .5 .1 .1", "from 0 to 1"),
    ],
)
def test_a_bad_row_is_named(cli, tmp_path, row, cause):
    ultralytics(tmp_path, ["ann_1"], ["bob_1"])
    (tmp_path / "labels/val/bob_1.txt").write_text(ROW + row)
    said = cli("prepare", "yolo", tmp_path, "--out", tmp_path / "out", status=1).err
    assert "bob_1.txt, line 2" in said and cause in said


@given(row=st.text("01.-e nai,\t\n", max_size=24))
def test_any_row_gives_a_box_or_a_problem(tmp_path_factory, row):
    root = tmp_path_factory.mktemp("yolo")
    pictures(root, ["a"], f"0 {row}")
    (root / "classes.txt").write_text("hand")
    found = read_yolo(root)
    assert found.problems.errors or found.frames[0].regions[0].box


def cvat_video(source="ann.mp4", last=7, size=(64, 48)):
    def box(frame, keyframe, outside=0, more=""):
        place = f'xtl="{frame}.00" ytl="6.00" xbr="{frame + 20}.00" ybr="18.00"'
        flags = f'frame="{frame}" keyframe="{keyframe}" outside="{outside}" occluded="0"'
        return f"<box {flags} {place}>{more}</box>"

    words = {"subject": "hand_left", "verb": "hold", "object": "cup"}
    named = "".join(f'<attribute name="{k}">{v}</attribute>' for k, v in words.items())
    hand = "".join(box(n, int(n in (1, last)), more=named) for n in range(1, last + 1))
    return f"""<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>
    <meta><task><mode>interpolation</mode><labels><label><name>L-O</name></label></labels>
    <original_size><width>{size[0]}</width><height>{size[1]}</height></original_size>
    <source>{source}</source></task></meta><track id="0" label="L-O">{hand}</track>
    <track id="1" label="lid">{box(3, 1)}{box(4, 1, outside=1)}</track></annotations>"""


def film(path, start):
    with video_writer(path, (64, 48), 10) as write:
        for n in range(10):
            write(np.full((48, 64, 3), start + 12 * n, np.uint8), n / 10)


def test_cvats_tracks_give_their_keyframes_from_the_video(cli, tmp_path):
    for name, start in (("ann", 20), ("bob", 125)):
        film(tmp_path / f"{name}.mp4", start)
        (tmp_path / f"{name}.xml").write_text(cvat_video(f"{name}.mp4"))
    command = ["prepare", "cvat", tmp_path, "--out", tmp_path / "out", "--val", "bob"]
    cli(*command)
    frames = read_coco(tmp_path / "out/val.json").frames
    assert [len(frame.regions) for frame in frames] == [1, 2, 1]
    for frame, n in zip(frames, (1, 3, 7), strict=True):
        assert frame.regions[0][:3] == ("L-O", "hand-left, hold, cup", (n, 6, n + 20, 18))
        shade = read_image(tmp_path / "out/images" / frame.image).mean()
        assert shade == pytest.approx(125 + 12 * n, abs=5)
    said = cli(*command[:-1], "b", "--every", 2, "--subject-pattern", "^[a-z]")
    assert "by subject" in said.out
    assert sides(tmp_path / "out")[0] == [f"frame_{n:06d}" for n in (1, 3, 5, 7)]


def test_cvats_saved_frames_stand_in_for_the_video(cli, tmp_path):
    (tmp_path / "annotations.xml").write_text(cvat_video(source=""))
    command = ["prepare", "cvat", tmp_path / "annotations.xml", "--out", tmp_path / "out"]
    assert "does not name its video" in cli(*command, status=1).err
    for n in range(8):
        write_image(tmp_path / f"images/frame_{n:06d}.png", np.full((48, 64, 3), n, np.uint8))
    cli(*command)
    assert sides(tmp_path / "out") == [["frame_000001", "frame_000003"], ["frame_000007"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (cvat_video(last=12), "has 10 frames"),
        (cvat_video(size=(128, 96)), "drawn at 128x96"),
        (cvat_video("gone.mp4"), "gone.mp4"),
        (cvat_video().replace("task>", "project>"), "each task by itself"),
        (cvat_video().replace('xtl="3.00"', 'xtl="3,00"'), "track 0, frame 3"),
        (cvat_video()[:400], "not a CVAT file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_cvat_file_is_refused(cli, tmp_path, text, cause):
    film(tmp_path / "ann.mp4", 20)
    (tmp_path / "a.xml").write_text(text)
    said = cli("prepare", "cvat", tmp_path / "a.xml", "--out", tmp_path / "out", status=1)
    assert cause in said.err and not (tmp_path / "out").exists()


def test_cvats_shapes_on_images_become_upright_boxes(tmp_path):
    (tmp_path / "a.xml").write_text(
        """<annotations><image id="0" name="a.jpg" width="64" height="48">
        <box label="a" xtl="26" ytl="4" xbr="38" ybr="20" rotation="90"/>
        <polygon label="a" points="24,6;40,9;30,18"/><points label="a" points="1,1"/>
        <ellipse label="a" cx="32" cy="12" rx="8" ry="6"/>
        <mask label="a" rle="0, 192" left="24" top="6" width="16" height="12"/></image></annotations>"""
    )
    found = read_cvat(tmp_path / "a.xml")
    np.testing.assert_allclose([region.box for region in found.frames[0].regions], [BOX] * 4)
    assert "points" in found.problems[0].cause


def test_predicted_regions_go_to_cvat_and_come_back(cli, detector, prepared, tmp_path):
    images = prepared / "images/synthetic_val"
    film(tmp_path / "ann.mp4", 20)
    flags = ["--cvat", "--region-score", 0.01, "--no-overlay", "--out", tmp_path / "out"]
    cli("predict", images, tmp_path / "ann.mp4", "--checkpoint", detector, *flags)
    folder = tmp_path / "out/synthetic_val"
    cli(
        "prepare", "coco", folder / "cvat_regions.json", "--images", images, "--out", tmp_path / "p"
    )
    back = [f for s in ("train", "val") for f in read_coco(tmp_path / f"p/{s}.json").frames]
    predicted = json.loads((folder / "predictions.json").read_text())["frames"]
    expected = {
        (frame["image"], region["coarse"], region["fine"]): region["box"]
        for frame in predicted
        for region in frame["regions"]
    }
    labels = {(f.image, name) for f in back for r in f.regions for name in r.labels}
    assert labels == {(image, name) for image, *names in expected for name in names if name}
    written = read_coco(folder / "cvat_regions.json").frames
    found = {(f.image, r.coarse, r.fine): r.box for f in written for r in f.regions}
    assert found.keys() == expected.keys() and any(fine for *_, fine in found)
    np.testing.assert_allclose([found[key] for key in expected], [*expected.values()], atol=0.02)
    offered = json.loads((folder / "cvat_labels.json").read_text())[0]["attributes"]
    for *_, fine in filter(all, found):
        assert all(word in own["values"] for word, own in zip(fine.split(", "), offered))
    filmed = json.loads((tmp_path / "out/ann/cvat_regions.json").read_text())["images"]
    assert filmed[9] == {"id": 10, "file_name": "frame_000009.PNG", "width": 64, "height": 48}
