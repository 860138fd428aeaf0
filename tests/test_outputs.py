"""The one writer."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhand.errors import InputError
from mmhand.outputs import Outputs

NAMES = ["a", "b", "in/c"]


def write(root, files, **options):
    with Outputs(root, **options) as outputs, outputs.staged() as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def contents(root):
    return {name: (root / name).read_text() for name in NAMES if (root / name).exists()}


names = st.lists(st.sampled_from(NAMES), unique=True)
steps = st.tuples(
    st.sampled_from(["user", "mmhand", "mmhand", "remove"]), names, names, st.booleans()
)


@given(st.lists(steps, max_size=12))
def test_any_history_of_writers_matches_the_rule(tmp_path_factory, history):
    root, expected, last_writer, ever_ours = tmp_path_factory.mktemp("out"), {}, {}, set()
    for number, (who, chosen, inputs, overwrite) in enumerate(history):
        files = dict.fromkeys(chosen, f"version {number}")
        options = {"inputs": [root / name for name in inputs], "overwrite": overwrite}
        free = {
            name
            for name in chosen
            if name not in expected
            or (
                name not in inputs
                and (last_writer[name] == "mmhand" or (overwrite and name in ever_ours))
            )
        }
        if who == "remove":
            with Outputs(root, **options) as outputs:
                outputs.remove(*(root / name for name in chosen))
            ever_ours -= free & expected.keys()
            expected = {name: text for name, text in expected.items() if name not in free}
            files = {}
        elif who == "user":
            for name, text in files.items():
                (root / name).parent.mkdir(exist_ok=True)
                (root / name).write_text(text)
        elif free == set(chosen):
            write(root, files, **options)
            ever_ours |= free
        else:
            with pytest.raises(InputError) as refusal:
                write(root, files, **options)
            flag_helps = all(
                name in ever_ours and name not in inputs for name in set(chosen) - free
            )
            assert ("--overwrite" in str(refusal.value)) == flag_helps
            files = {}
        expected |= files
        last_writer |= dict.fromkeys(files, who)
        assert contents(root) == expected


def test_an_input_is_known_under_any_name_and_a_link_is_never_followed(tmp_path):
    write(tmp_path, {"a": "ours"})
    os.link(tmp_path / "a", tmp_path / "hard")
    (tmp_path / "b").symlink_to("a")
    with pytest.raises(InputError, match="a: is an input"):
        write(tmp_path, {"a": "new"}, inputs=[tmp_path / "hard"], overwrite=True)
    with pytest.raises(InputError, match="b: is in the way"):
        write(tmp_path, {"b": "new"}, overwrite=True)
    (tmp_path / "in").write_text("a file where a folder would go")
    with pytest.raises(InputError, match="in: is in the way"):
        write(tmp_path, {"a": "new", "in/c": "new"})
    assert (tmp_path / "a").read_text() == "ours"


def test_a_moved_folder_is_still_ours_and_its_record_stays_short(tmp_path):
    for number in range(50):
        write(tmp_path / "here", {"a": str(number)})
    (tmp_path / "here").rename(tmp_path / "there")
    write(tmp_path / "there", {"a": "new"})
    assert len((tmp_path / "there/.mmhand/written.jsonl").read_text().splitlines()) <= 5


@pytest.mark.parametrize("moment", ["shutil.move", "os.replace"])
def test_a_kill_while_files_move_in_leaves_them_ours(tmp_path, moment):
    write(tmp_path, {"a": "old", "b": "old"})
    code = f"""
import os, shutil, sys
from tests.test_outputs import write
stock = {moment}
def dying(source, target):
    if str(target).endswith("/b") or str(source).endswith("/b"):
        os.kill(os.getpid(), 9)
    return stock(source, target)
{moment} = dying
write(sys.argv[1], dict(a="new", b="new"))
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == -9
    assert contents(tmp_path) == {"a": "new", "b": "old"}
    write(tmp_path, {"a": "newer", "b": "newer"})
    assert not list(tmp_path.glob(".mmhand/partial*"))
