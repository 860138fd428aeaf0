"""Boxes from CVAT and Label Studio, through `prepare` and `check`."""

import json
import zlib

import numpy as np
import pytest

from mmhand.annotations.readers.coco import read_coco
from mmhand.annotations.records import Region
from mmhand.media.images import write_image

WORDS = {"Subject": "Hand Left", "verb": "hold", "object": "cup"}
EXPECTED = (Region("L-O", "hand-left, hold, cup", (10, 20, 40, 45)),)
NAMES = [f"{video}_{frame:03d}.jpg" for video in ("ann", "bob", "cy") for frame in (1, 2)]


def write_images(folder, names=NAMES):
    """Each is a different picture."""
    for name in names:
        seed = zlib.crc32(str(folder / name).encode())
        write_image(folder / name, np.random.default_rng(seed).integers(0, 256, (50, 100, 3), "u1"))


def cvat(names=NAMES):
    box = {
        "category_id": 0,
        "bbox": [10, 20, 30, 25],
        "attributes": {**WORDS, "occluded": False, "rotation": 0.0},
    }
    return {
        "categories": [{"id": 7, "name": "R-O"}, {"id": 0, "name": "l-o"}],
        "images": [
            {"id": i, "file_name": name, "width": 100, "height": 50} for i, name in enumerate(names)
        ],
        "annotations": [{"id": i, "image_id": i, **box} for i in range(len(names))],
    }


def label_studio():
    place = {"x": 10, "y": 40, "width": 30, "height": 50, "rotation": 0}
    part = {"id": "a1", "original_width": 100, "original_height": 50}
    result = [{**part, "from_name": "region", "value": {**place, "rectanglelabels": ["L-O"]}}]
    result += [
        {**part, "from_name": k, "value": {**place, "choices": [v]}} for k, v in WORDS.items()
    ]
    tasks = [
        {
            "id": i,
            "data": {"image": f"/data/upload/1/0a1b2c3{i}-{name}"},
            "annotations": [{"result": result}],
        }
        for i, name in enumerate(NAMES)
    ]
    return [
        *tasks,
        {"id": 9, "data": {"image": "/data/upload/1/0a1b2c39-x.jpg"}, "annotations": []},
    ]


def save(path, content):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("tool", ["coco", "label-studio"])
def test_attributes_become_triplets_and_videos_stay_whole(cli, tmp_path, tool):
    write_images(tmp_path / "images" / "default")
    export = save(tmp_path / "annotations" / "a.json", cvat() if tool == "coco" else label_studio())
    printed = cli("prepare", tool, export, "--out", tmp_path / "out")
    assert ("task 9: was never annotated" in printed.err) == (tool == "label-studio")
    train, val = (
        read_coco(tmp_path / "out" / f"{split}.json").frames for split in ("train", "val")
    )
    assert [frame.regions for frame in train + val] == [EXPECTED] * 6
    assert (
        len({frame.video for frame in train}),
        len({frame.video for frame in val}),
        len(val),
    ) == (2, 1, 2)
    report = json.loads(cli("check", tmp_path / "out", "--json").out)
    assert (report["frames"], report["triplets"], report["media_checked"], report["problems"]) == (
        6,
        1,
        True,
        [],
    )


def test_tasks_with_the_same_frame_names_stay_apart(cli, tmp_path):
    names = ["frame_000000.png", "frame_000001.png"]
    for task in ("one", "two"):
        write_images(tmp_path / task / "images", names)
        save(tmp_path / task / "annotations" / "a.json", cvat(names))
    cli("prepare", "coco", tmp_path / "one", tmp_path / "two", "--out", tmp_path / "out")
    assert len(list((tmp_path / "out" / "images").rglob("*.png"))) == 4
    assert len(read_coco(tmp_path / "out" / "val.json").frames) == 2


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, "annotations[0]: its bbox is not"),
        ("annotations", {"bbox": [1, 2, None, 4]}, "annotations[0]: has null where a value"),
        ("annotations", {"category_id": 5}, "its category_id 5 is not in the file"),
        ("annotations", {"attributes": {"subject": "knife", "verb": "cut"}}, "has no object"),
        ("annotations", {"attributes": {"rotation": 30}}, "is rotated"),
        ("annotations", {"bbox": [90, 2, 80, 9]}, "outside the 100x50 frame"),
        ("images", {"id": 1}, "its id 1 is used twice"),
        ("images", {"file_name": "../../elsewhere.jpg"}, "elsewhere.jpg is not in"),
        ("images", {"width": 50, "height": 100}, "is 100x50 upright, but was annotated at 50x100"),
    ],
)
def test_check_names_each_fault(cli, tmp_path, key, change, cause):
    write_images(tmp_path / "images")
    content = cvat()
    content[key][0].update(change)
    assert cause in cli("check", save(tmp_path / "a.json", content), status=1).out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ("[" * 10**5, "nested too deeply"),
        ("{}", "not a COCO file"),
        ("[1]", "neither COCO"),
    ],
    ids=range(4),
)
def test_other_json_is_refused(cli, tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    (problem,) = json.loads(cli("check", tmp_path / "a.json", "--json", status=1).out)["problems"]
    assert cause in problem["cause"]
