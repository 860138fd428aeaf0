"""No command loses anything of the user's, and a result folder grows."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmhand.apis import video_inputs
from mmhand.cli import main
from mmhand.media.poses import load_poses
from mmhand.media.video import open_video
from mmhand.outputs import Outputs
from mmhand.synthetic import painting
from tests.helpers import as_poses, read_rows, turning_hand, write_rows
from tests.media.numbered import encode

TIMES = np.arange(60) / 30


def turn(sign):
    return as_poses(turning_hand(sign * np.clip(np.arange(60) - 10, 0, 30) * 0.06))


def film(path, take=0):
    """Each take has other content, at the same size and length."""
    path.parent.mkdir(parents=True, exist_ok=True)
    encode(path, TIMES, size=painting.SIZE)
    with path.open("ab") as file:
        file.write(b"\0\0\0\x0cfree" + take.to_bytes(4, "big"))
    return path


def poses_of(video, sign, estimator="mmhand test"):
    return replace(turn(sign), estimator=estimator, video_fingerprint=open_video(video).fingerprint)


@pytest.fixture
def estimated(monkeypatch):
    """Stands in for the estimator with a counter-clockwise turn, and lists the videos it was given."""
    videos = []

    class Estimator:
        def __init__(self, *args, **options):
            pass

        def estimate(self, video, on_frame):
            videos.append(video.path.name)
            return poses_of(video.path, -1)

    monkeypatch.setattr(video_inputs, "PoseEstimator", Estimator)
    return videos


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labels(path="o/bouts.csv", **options):
    return [(row[0], row[3]) for row in read_rows(path, **options)[1:]]


def test_a_video_and_a_note_in_a_result_folder_stay(cli, tmp_path):
    poses_of(film(tmp_path / "take.mp4"), 1).save("take.poses.npz")
    cli("motion", "take.mp4", "--out", ".")
    shutil.move("take.mp4", "take")
    (tmp_path / "take/note.txt").write_text("mine")
    cli("motion", "take/take.mp4", "--out", ".", "--overwrite")
    assert len(open_video("take/take.mp4")) == 60
    assert (tmp_path / "take/note.txt").read_text() == "mine"
    assert labels("bouts.csv") == [("take/take.mp4", "clockwise")]


@pytest.mark.parametrize("name", ["report.html", "bouts.csv"])
def test_anothers_file_stays_and_no_flag_is_advised(cli, tmp_path, name):
    turn(1).save("a.poses.npz")
    (tmp_path / name).write_text("mine")
    for flags in ([], ["--overwrite"]):
        message = cli("motion", "a.poses.npz", "--out", ".", *flags, status=1).err
        assert f"{name}: is in the way" in message and "--overwrite" not in message
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.poses.npz", name]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_adding_a_video_keeps_the_others_rows_as_corrected(cli, flags, separator):
    for name, sign in (("a", 1), ("b", -1), ("c", 1)):
        turn(sign).save(f"{name}.poses.npz")
    cli("motion", "a.poses.npz", "c.poses.npz", "--out", "o")
    header, first, _ = read_rows("o/bouts.csv")
    first[3] = "tighten"  # and c's row is deleted
    write_rows("o/bouts.csv", [[*header, "who"], [*first, "Åsa"]], delimiter=separator)
    cli("motion", "b.poses.npz", "--out", "o", *flags)
    cli("motion", "a.poses.npz", "c.poses.npz", "--out", "o")
    rows = read_rows("o/bouts.csv", delimiter=separator)[1:]
    assert [(row[3], row[-1]) for row in rows] == [("tighten", "Åsa"), ("counter-clockwise", "")]


def test_new_bouts_replace_only_rows_that_were_not_corrected(cli):
    for name in "ab":
        turn(1).save(f"{name}.poses.npz")
    command = ["motion", "a.poses.npz", "b.poses.npz", "--out", "o"]
    cli(*command)
    rows = read_rows("o/bouts.csv")
    rows[1][3] = "tighten"
    write_rows("o/bouts.csv", rows)
    for name in "ab":
        turn(-1).save(f"{name}.poses.npz")
    assert "the rows of a were corrected" in cli(*command, status=1).err
    assert labels() == [("../a.mp4", "tighten"), ("../b.mp4", "counter-clockwise")]
    cli(*command, "--overwrite")
    assert {label for _, label in labels()} == {"counter-clockwise"}


def test_a_changed_result_stays_until_it_is_overwritten(cli, tmp_path):
    turn(1).save("a.poses.npz")
    command = ["motion", "a.poses.npz", "--out", "o"]
    cli(*command)
    (tmp_path / "o/a/segments.csv").write_text("corrected")
    assert "finished earlier" in cli(*command).out
    assert "segments.csv: may have been changed" in cli(*command, "--min-twist", 9, status=1).err
    assert (tmp_path / "o/a/segments.csv").read_text() == "corrected"
    cli(*command, "--overwrite")
    assert "clockwise" in (tmp_path / "o/a/segments.csv").read_text()


def test_namesakes_keep_their_own_results_in_any_order(cli, tmp_path):
    for take, (who, sign) in enumerate((("ann", 1), ("bob", -1))):
        poses_of(film(tmp_path / who / "IMG.mp4", take), sign).save(f"{who}/IMG.poses.npz")
        cli("motion", who, "--out", "o")
    assert cli("motion", "bob", "ann", "--out", "o").out.count("finished earlier") == 2
    assert labels() == [("../ann/IMG.mp4", "clockwise"), ("../bob/IMG.mp4", "counter-clockwise")]


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_goes_on(cli, signal):
    for name, sign in (("a", 1), ("b", -1)):
        turn(sign).save(f"{name}.poses.npz")
    code = f"""
import os, signal, sys
from mmhand.cli import main
from mmhand.reports import video_files
stock = video_files.write_subtitles
def dying(folder, segments):
    if folder.name == "b":
        os.kill(os.getpid(), signal.{signal})
    stock(folder, segments)
video_files.write_subtitles = dying
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(sys.argv[1:]))
"""
    command = ["motion", "a.poses.npz", "b.poses.npz", "--out", "o"]
    assert subprocess.run([sys.executable, "-c", code, *command]).returncode in (-9, 130)
    assert cli(*command).out.count("finished earlier") == 1
    assert labels() == [("../a.mp4", "clockwise"), ("../b.mp4", "counter-clockwise")]


def test_a_second_writer_waits_and_a_second_training_is_refused(workshop):
    turn(1).save("a.poses.npz")
    program = [sys.executable, "-m", "mmhand"]
    with Outputs("o"):
        motion = subprocess.Popen(
            [*program, "motion", "a.poses.npz", "--out", "o"], stderr=subprocess.PIPE, text=True
        )
        assert "waiting for another mmhand" in motion.stderr.readline()
        train = [*program, "train", "bmp_pose", "--data", workshop, "--work-dir", "o"]
        refused = subprocess.run(train, capture_output=True, text=True)
        assert refused.returncode == 1 and "another mmhand command is writing" in refused.stderr
    motion.communicate()
    assert labels() == [("../a.mp4", "clockwise")]


def test_stray_json_does_not_stop_the_report_which_names_what_failed(cli, tmp_path):
    for name, text in (("a", "[1]"), ("x", '{"format_version": 1}'), ("y", "{")):
        (tmp_path / "o" / name).mkdir(parents=True)
        (tmp_path / "o" / name / "predictions.json").write_text(text)
    turn(1).save("a.poses.npz")
    (tmp_path / "<b>.mp4").write_text("broken")
    cli("motion", "<b>.mp4", "--out", "o", status=1)
    cli("motion", "a.poses.npz", "--out", "o")
    page = (tmp_path / "o/report.html").read_text()
    assert "<h2>a_2</h2>" in page and "&lt;b&gt;.mp4: not a readable video" in page
    assert (tmp_path / "o/a/predictions.json").read_text() == "[1]"


def test_another_videos_poses_are_estimated_again_or_refused(cli, tmp_path, estimated):
    ann, _ = film(tmp_path / "ann/IMG.mp4", 0), film(tmp_path / "bob/IMG.mp4", 1)
    command = ["motion", "bob", "--poses", "poses", "--out", "o"]
    poses_of(ann, 1, "wilor").save("poses/IMG.poses.npz")
    assert "not this video's poses: they were made from other" in cli(*command, status=1).err
    poses_of(ann, 1).save("poses/IMG.poses.npz")
    assert "they are estimated again" in cli(*command).err
    cli(*command, "--min-twist", 50)
    assert (labels(), estimated) == ([("../bob/IMG.mp4", "counter-clockwise")], ["IMG.mp4"])
    assert load_poses("poses/IMG.poses.npz").video_fingerprint == open_video(ann).fingerprint


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p, None),
        (lambda p: p[:45], "they last 1.50 s"),
        (lambda p: replace(p, image_size=(9, 9)), "9x9"),
    ],
)
def test_poses_with_no_fingerprint_are_checked_by_size_and_length(cli, tmp_path, change, cause):
    film(tmp_path / "take.mp4")
    change(turn(1)).save("take.poses.npz")
    assert (cause or "") in cli("motion", "take.mp4", "--out", "o", status=int(bool(cause))).err


def test_poses_are_found_in_their_folder_and_after_a_rename(cli, tmp_path, estimated):
    for take, (who, sign) in enumerate((("ann", -1), ("bob", 1))):
        poses_of(film(tmp_path / "videos" / who / "IMG.mp4", take), sign).save(
            f"poses/{who}/IMG.poses.npz"
        )
    cli("motion", "videos/bob/IMG.mp4", "--poses", "poses", "--out", "o")
    shutil.move("videos/bob/IMG.mp4", "lid.mp4")
    cli("motion", "lid.mp4", "--poses", "poses", "--out", "o")
    assert ([label for _, label in labels()], estimated) == (["clockwise"] * 2, [])
    assert (
        "gone: no such folder"
        in cli("motion", "lid.mp4", "--poses", "gone", "--out", "o", status=1).err
    )


def test_pose_replaces_a_namesakes_poses_but_not_anothers_file(cli, tmp_path, hand_model):
    videos = [encode(tmp_path / f"{who}.mp4", TIMES[: 3 + i]) for i, who in enumerate("ab")]
    command = ["pose", "IMG.mp4", "--out", "poses", "--model", hand_model]
    for video in videos:
        shutil.copy(video, "IMG.mp4")
        cli(*command)
        assert load_poses("poses/IMG.poses.npz").video_fingerprint == open_video(video).fingerprint
    shutil.rmtree("poses")
    turn(1).save("poses/IMG.poses.npz")
    assert "--overwrite" not in cli(*command, "--overwrite", status=1).err


# Every name under which some command writes.
NAMES = [
    *("report.html", "bouts.csv", "train.csv", "val.csv", "opposites.csv", "train.json", "take"),
    *("take.poses.npz", "poses/take.poses.npz", "take/motion.png", "take/predictions.json"),
    *("take/take.poses.npz", "take/overlay.mp4", "metrics.json", "predictions.csv", "a.onnx"),
    *("bmp_pose.py", "last_checkpoint", "epoch_1.pth", "images/a.png", "own.md", "000001_take.jpg"),
]
COMMANDS = {
    "motion": "motion {in}/take.mp4 --overlay --out {out}",
    "motion on a folder": "motion {in} --out {out}",
    "predict": "predict {in}/take.mp4 --checkpoint {in}/model.pth --out {out}",
    "pose": "pose {in}/take.mp4 --import wilor {in}/wilor.json --out {out}",
    "prepare clips": "prepare clips {in}/train.csv --no-poses --out {out}",
    "prepare coco": "prepare coco {in}/train.json --out {out}",
    "train": "train {in}/bmp_pose.py --data {in} --no-validate --work-dir {out}",
    "test": "test {in}/bmp_pose.py {in}/model.pth --data {in} --work-dir {out} --show-dir {out}",
    "export": "export {in}/model.pth --out {out}/model.pth",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, pose_recognizer):
    from mmhand.media.images import write_image

    folder = tmp_path_factory.mktemp("inputs")
    poses_of(film(folder / "take.mp4"), 1).save(folder / "take.poses.npz")
    shutil.copy(pose_recognizer, folder / "model.pth")
    (folder / "wilor.json").write_text(json.dumps([[]] * 60))
    (folder / "bmp_pose.py").write_text(
        "_base_ = 'mmhand::bmp/bmp_pose.py'\ntrain_cfg = dict(max_epochs=1)"
    )
    rows = [["take.mp4", i / 2, i / 2 + 0.5, ("screw", "unscrew")[i % 2]] for i in range(4)]
    for name in ("train.csv", "val.csv"):
        write_rows(folder / name, [["video", "start", "end", "label"], *rows])
    for shade, name in enumerate("ab"):
        write_image(folder / f"images/{name}.png", np.full((9, 9, 3), 99 * shade, np.uint8))
    coco = {
        "categories": [{"id": 1, "name": "L-O"}],
        "images": [{"id": name, "file_name": f"{name}.png"} for name in "ab"],
        "annotations": [
            {"image_id": name, "category_id": 1, "bbox": [1, 1, 5, 5]} for name in "ab"
        ],
    }
    (folder / "train.json").write_text(json.dumps(coco))
    return folder


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    out=st.sampled_from(["out", "in", "."]),
    foreign=st.lists(st.sampled_from(NAMES), unique=True, max_size=12),
    flags=st.lists(st.sampled_from([["--overwrite"], []]), min_size=1, max_size=2),
)
def test_no_command_changes_an_input_or_anothers_file(
    tmp_path_factory, inputs, hand_model, monkeypatch, command, out, foreign, flags
):
    monkeypatch.setenv("MMHAND_HAND_MODEL", str(hand_model))
    root = tmp_path_factory.mktemp("world")
    shutil.copytree(inputs, root / "in")
    for path in (root / out / name for name in foreign):
        if not path.exists() and not path.parent.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("someone's own")
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    words = COMMANDS[command].format_map({"in": root / "in", "out": root / out}).split()
    statuses = {main([*words, *each]) for each in flags}
    assert statuses == {0} or foreign or out == "in"
    assert {path: path.read_bytes() for path in before} == before


def test_a_folder_that_is_its_own_output_never_reads_its_results(cli, tmp_path):
    turn(1).save("a.poses.npz")
    cli("motion", ".", "--out", ".")
    for path in tmp_path.glob("a/[!.a]*"):  # as a kill after the poses would leave it
        path.unlink()
    for _ in range(2):
        assert "Finished 1 of 1" in cli("motion", ".", "--out", ".").out
    assert labels("bouts.csv") == [("a.mp4", "clockwise")]


def test_a_name_that_is_not_utf8(cli, tmp_path):
    for name in ("caf\udce9", "b"):
        turn(1).save(f"{name}.poses.npz")
        cli("motion", f"{name}.poses.npz", "--out", "o")
    assert [label for _, label in labels()] == ["clockwise"] * 2
