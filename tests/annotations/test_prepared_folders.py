"""What `prepare` may replace, and what it never does."""

import shutil

import pytest

from mmhand.annotations import prepare_clips
from mmhand.annotations.readers.clip_list import read_clip_list
from tests.annotations.takes import clip_list, files_of, film, on_and_off, pose
from tests.annotations.test_boxes import NAMES, cvat, save, write_images


@pytest.fixture
def clips(tmp_path):
    for name in ("a.mp4", "b.mp4"):
        pose(film(tmp_path / name))
    return clip_list(tmp_path / "clips.csv", on_and_off("a.mp4", "b.mp4"))


@pytest.mark.parametrize("out", [".", "p"])
@pytest.mark.parametrize("given", [".", "clips.csv"])
def test_twice_over_needs_no_flag_and_reads_no_output(cli, clips, tmp_path, given, out):
    command = ["prepare", "clips", tmp_path / given, "--out", tmp_path / out]
    cli(*command, "--opposite", "on", "off")
    first = files_of(tmp_path)
    assert cli(*command, "--opposite", "on", "off").err == ""
    assert files_of(tmp_path) == first
    cli(*command)
    assert read_clip_list(tmp_path / out / "train.csv").opposites == []


@pytest.mark.parametrize("has_record", [True, False])
def test_an_edited_list_or_one_of_version_0_1_needs_overwrite(cli, clips, tmp_path, has_record):
    command, train = ["prepare", "clips", clips, "--out", tmp_path / "p"], tmp_path / "p/train.csv"
    cli(*command)
    train.write_bytes(train.read_bytes().replace(b",on,", b",mine,"))
    if not has_record:
        shutil.rmtree(tmp_path / "p" / ".mmhand")
    assert "--overwrite" in cli(*command, status=1).err and "mine" in train.read_text()
    cli(*command, "--overwrite")
    assert "mine" not in train.read_text()


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_the_users_pairs_and_foreign_files_stay(cli, clips, tmp_path, flags):
    (tmp_path / "opposites.csv").write_text("Label;Opposite;Why\nOFF;on;mine\n")
    (tmp_path / "test.csv").write_text("video,start,end,label,poses\nmine.mp4,0,1,on,\n")
    before, command = files_of(tmp_path), ["prepare", "clips", clips, "--out", tmp_path, *flags]
    cli(*command)
    assert read_clip_list(tmp_path / "train.csv").opposites == [("off", "on")]
    more = clip_list(tmp_path / "more.csv", [[f"{name}.mp4", 3, 4, "up"] for name in "ab"])
    refused = cli(*command[:3], more, *command[3:], "--opposite", "on", "up", status=1).err
    assert "opposites.csv: is an input" in refused and "--overwrite" not in refused
    assert before.items() <= files_of(tmp_path).items()
    (tmp_path / "val.csv").unlink()
    (tmp_path / "val.csv").mkdir()
    assert "is not mmhand's" in cli(*command, status=1).err


def test_a_folder_changes_whole_or_not_at_all(cli, clips, tmp_path, monkeypatch):
    command = ["prepare", "clips", clips, "--out", tmp_path / "p"]
    cli(*command)
    before = files_of(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(prepare_clips, "write_opposites", interrupt)
    cli(*command, "--background", status=130)
    assert files_of(tmp_path) == before


@pytest.mark.parametrize("out", [".", "p"])
@pytest.mark.parametrize("images", [".", "images"])
def test_old_copies_go_and_the_users_pictures_stay(cli, tmp_path, images, out):
    write_images(tmp_path / images)
    before = files_of(tmp_path)
    for names in (NAMES, NAMES, NAMES[:4]):
        save(tmp_path / "a.json", cvat(names))
        cli("prepare", "coco", tmp_path, "--out", tmp_path / out, "--overwrite")
    assert before.items() <= files_of(tmp_path).items()
    kept = NAMES if (images, out) == ("images", ".") else NAMES[:4]
    assert sorted(path.name for path in (tmp_path / out / "images").glob("*.jpg")) == kept


def test_synthetic_data_does_not_replace_the_users(cli, tmp_path):
    clip_list(tmp_path / "train.csv", on_and_off("a.mp4"))
    printed = cli("prepare", "synthetic-tools", "--out", tmp_path, "--overwrite", status=1).err
    assert "train.csv: is in the way" in printed
