"""Cycles, movement, and the tables that hold them."""

import csv
import statistics
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.motion.skeleton import palm_length
from mmhand.results.activity import hand_activity
from mmhand.results.clip_tables import write_tables
from mmhand.results.cycles import find_cycles
from mmhand.results.segments import Segment
from mmhand.results.work_summary import summarise
from tests.helpers import as_poses, read_rows, real, turning_hand, write_rows


def steps(letters, hand="right"):
    """Each lasts half a second, and starts on its own second."""
    return [Segment("action", hand, i, i + 0.5, x) for i, x in enumerate(letters.replace(" ", ""))]


def result_of(segments):
    return {"models": {}, "duration_s": 99, "segments": [each._asdict() for each in segments]}


def table(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("cycle", "missed", "added", "out_of_order"),
    [
        ("abcde", "", "", ""),
        ("abde", "c", "", ""),
        ("bcde", "a", "", ""),
        ("abcxde", "", "x", ""),
        ("abcade", "", "a", ""),
        ("acbde", "", "", "c"),
        ("bacde", "", "", "b"),
        ("acdbe", "", "", "b"),
    ],
)
def test_a_fault_is_named_and_stays_in_its_cycle(cycle, missed, added, out_of_order):
    order, cycles = find_cycles(steps(f"abcde abcde {cycle} abcde abcde ab"))
    assert order == tuple("abcde")
    assert [each.end_s - each.start_s for each in cycles] == [5, 5, len(cycle), 5, 5]
    assert cycles[2][3:] == (list(missed), list(added), list(out_of_order))
    assert sum(each.is_regular for each in cycles) == 4 + (cycle == "abcde")


@given(st.permutations("abcdef"), st.integers(2, 6), st.integers(3, 9), st.integers(0, 5))
def test_any_order_is_found_from_any_start(letters, length, rounds, first):
    order, first = letters[:length], first % length
    segments = steps("".join(order) * rounds)
    found, cycles = find_cycles(segments)
    assert (list(found), len(cycles)) == (order, rounds)
    assert [each.timed for each in cycles] == [True] * (rounds - 1) + [False]
    found, cycles = find_cycles(segments, order[first])
    assert list(found) == order[first:] + order[:first]
    assert [c.start_s for c in cycles] == [first + length * i for i in range(rounds - bool(first))]


@pytest.mark.parametrize("order", ["abac", "abacbc", "a"])
def test_steps_that_come_twice_in_a_cycle(order):
    found, cycles = find_cycles(steps(order * 5))
    assert ("".join(found), len(cycles)) == (order, 5)


def test_steps_in_no_order_have_no_cycles():
    for seed in range(10):
        assert find_cycles(steps("".join(np.random.default_rng(seed).choice([*"abcde"], 60)))) == (
            (),
            [],
        )
    assert find_cycles([]) == find_cycles(steps("abc")) == find_cycles(steps("abcdeee")) == ((), [])


def test_hands_that_take_turns_share_a_cycle_and_others_have_their_own():
    turns = [s._replace(hand="left") if s.label == "a" else s for s in steps("abc" * 4)]
    assert [c[:2] for c in summarise("", result_of(turns)).cycles] == [("both", tuple("abc"))]
    at_once = steps("ab" * 6, "left") + steps("xyz" * 4)
    found = [(c.hand, len(c.cycles)) for c in summarise("", result_of(at_once)).cycles]
    assert found == [("left", 6), ("right", 4)]


@pytest.mark.parametrize(("fps", "hertz", "zoom"), [(30, 0.5, 1), (120, 0.5, 4), (60, 3, 1)])
def test_movement_against_a_known_track(fps, hertz, zoom):
    """Still for 5 s, to and fro over two palm lengths for 10 s, and unseen for 5 s."""
    times = np.arange(20 * fps) / fps
    keypoints = turning_hand(np.zeros(len(times)))
    keypoints[times >= 15] = np.nan
    poses = as_poses(keypoints, fps=fps, zoom=zoom)
    palm, pixels = palm_length(poses.keypoints_2d[:, 1]), poses.keypoints_2d.copy()
    pixels[..., 0] -= palm * np.cos(2 * np.pi * hertz * (times - 5).clip(0))[:, None, None]
    pixels += np.random.default_rng(0).normal(0, 0.015 * palm, pixels.shape)
    found = hand_activity(replace(poses, keypoints_2d=pixels), 1)
    assert found[:3] == pytest.approx((10, 5, 5), abs=0.5)  # it rests as it turns
    assert found.path_palms == pytest.approx(4 * hertz * 10, rel=0.05 if hertz < 1 else 0.25)
    assert (found.repetitions, found.per_minute) == (
        10 * hertz,
        pytest.approx(60 * hertz, rel=0.03),
    )
    assert hand_activity(poses, 1)[:5] == pytest.approx((0, 15, 5, 0, 0))
    assert hand_activity(poses, 0)[:5] == pytest.approx((0, 0, 20, 0, 0))


def test_segments_are_a_clip_list_of_one_kind_with_the_released_columns(tmp_path):
    bout = Segment("motion", "left", 0, 2, "twist, clockwise: 90° in 1 stroke")
    twins = [Segment("action", "left", 0, 2, "a", 0.9), Segment("action", "left", 0, 2, "b", 0.6)]
    places = {"clip_list": {"video": "../frames", "poses": None, "fps": 12}}
    for segments, label in (([bout], "twist, clockwise"), ([bout, *twins], "a")):
        write_tables(tmp_path, {**result_of(segments), **places})
        clips = read_clip_list(tmp_path / "segments.csv")
        assert not clips.problems
        assert [(*c[1:4], c.hand, c.folder_fps) for c in clips.clips] == [(0, 2, label, "left", 12)]
    released = ["kind", "hand", "start_s", "end_s", "label", "score", "track"]
    assert read_rows(tmp_path / "segments.csv")[0][:7] == released
    assert [row["label"] for row in table(tmp_path / "other_segments.csv")] == [bout.label, "b"]


def test_a_runs_table_covers_its_videos_and_spares_a_changed_one(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, step in zip("abc", (0.06, -0.06, 0.07)):
        as_poses(turning_hand(np.clip(np.arange(60) - 10, 0, 30) * step)).save(f"{name}.poses.npz")
    for name in "ab":
        cli("motion", f"{name}.poses.npz", "--out", "o")
    assert table("o/summary.csv") == table("o/a/summary.csv") + table("o/b/summary.csv")
    cli("prepare", "clips", "o/a/segments.csv", "o/b/segments.csv", "--out", "p", "--val", "b")
    cli("prepare", "clips", "o", "--out", "p")  # its other tables are passed over
    assert "earlier" not in cli("motion", "a.poses.npz", "--out", "o", "--cycle-start", "x").out
    (tmp_path / "o/summary.csv").write_text("my sums")
    assert "move it" in cli("motion", "c.poses.npz", "--out", "o", status=1).err
    assert (tmp_path / "o/summary.csv").read_text() == "my sums"
    assert "<h2>c</h2>" in (tmp_path / "o/report.html").read_text()
    assert "holds results" in cli("summary", "o/bouts.csv", "--out", "o", status=1).err


def test_the_summary_of_a_list_with_no_media(cli, tmp_path):
    spans = [(0, 1, "Pick"), (1, 2, "fit"), (3, 5, "Pick"), (5.1, 6, "Pick"), (6, 7, "fit")]
    spans += [(7, 8, "background"), (8, 12, "Pick"), (12, 13, "fit")]
    own = write_rows(
        tmp_path / "own.csv", [["video", "start", "end", "label"], *(["a.mp4", *s] for s in spans)]
    )
    command = ["summary", own, "--out", tmp_path]
    cli(*command)
    columns = ("name", "count", "runs", "total_s", "median_s", "spread_s")
    assert [[row[key] for key in columns] for row in table(tmp_path / "summary.csv")] == [
        ["Pick", "4", "3", "7.9", "1.5", "1.525"],
        ["fit", "3", "3", "3.0", "1.0", "0.0"],
        ["Pick > fit", "3", "", "8.0", "4.0", "1.0"],
    ]
    cli(*command, "--cycle-start", "FIT")
    assert [row["cycle_s"] for row in table(tmp_path / "cycles.csv")] == ["5.0", "6.0"]
    assert "none of the labels: 'Pick'" in cli(*command, "--cycle-start", "x", status=1).err


def test_real_assembly_labels_give_exact_figures(cli, tmp_path):
    labels = real("assembly_mtm/clips.csv")
    cli("summary", labels, "--out", tmp_path)
    seconds = {}
    for row in table(labels):
        key = row["video"].removesuffix(".mp4"), row["label"]
        seconds.setdefault(key, []).append(float(row["end"]) - float(row["start"]))
    found = {(row["recording"], row["name"]): row for row in table(tmp_path / "summary.csv")}
    for key, own in seconds.items():
        low, median, high = statistics.quantiles(own, method="inclusive")
        figures = [float(found[key][name]) for name in ("count", "total_s", "median_s", "spread_s")]
        assert figures == pytest.approx([len(own), sum(own), median, high - low], abs=1e-4)
    # In these two, every cycle has its one Position, in one piece.
    cycles = [row["recording"] for row in table(tmp_path / "cycles.csv")]
    for name in ("r0", "r23"):
        assert cycles.count(name) == len(seconds[name, "Position"])
