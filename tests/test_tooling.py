"""The harness of `make gpu-check`, and the lists of what is installed."""

from importlib import metadata

from packaging.requirements import Requirement

from benchmarks.gpu_check import run_piece
from tests.helpers import ROOT


def test_a_piece_stops_at_its_first_failure_and_at_its_limit(tmp_path):
    log, good, bad = tmp_path / "log", ["mmhand", "--version"], ["mmhand", "check", "absent.csv"]
    assert run_piece([good, good], log)["outcome"] == "passed"
    failed = run_piece([bad, good], log)
    assert failed["outcome"] == "failed" and "mmhand 0" not in log.read_text()
    slow = ["timeit", "-n1", "-r1", "import time; time.sleep(60)"]
    assert run_piece([slow, good], log, limit_s=0.5)["outcome"] == "timed out"


def test_the_light_requirements_are_some_of_the_full_ones():
    lines = (ROOT / "requirements-light.txt").read_text().splitlines()
    light = {Requirement(line) for line in lines if "#" not in line}
    assert len(light) > 10 and light <= set(map(Requirement, metadata.requires("mmhand")))
