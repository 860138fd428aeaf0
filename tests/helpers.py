import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmhand.media.poses import Poses
from mmhand.synthetic import painting
from mmhand.synthetic.hand import facing, hand_joints, twisted

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"


def real(name):
    """A file of other people's real data, which is kept beside the checkout and not in it."""
    if not (SHARED / name).exists():
        pytest.skip(f"the real data is not at hand: no {SHARED / name}")
    return SHARED / name


def run_python(*args, check=True, cwd=None, python=sys.executable, **environment):
    done = subprocess.run(
        [python, *map(str, args)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=1500,
    )
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def write_rows(path, rows, **options):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def read_rows(path, **options):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **options))


def turning_hand(angles, *, left=False, heading=0.4, curl=0.5):
    """(T, 2, 21, 3): one hand at each angle about its grasp axis, and the other missing."""
    keypoints = np.full((len(angles), 2, 21, 3), np.nan)
    rest = facing(heading, pitch_rad=-0.3).apply(hand_joints(curl, left=left))
    keypoints[:, int(not left)] = twisted(rest, np.asarray(angles, float))
    return keypoints


def as_poses(keypoints_3d, *, fps=30.0, zoom=1.0):
    frames = len(keypoints_3d)
    size = (round(painting.SIZE[0] * zoom), round(painting.SIZE[1] * zoom))
    pixels = painting.project(keypoints_3d) * zoom
    return Poses(keypoints_3d, pixels, np.ones((frames, 2)), np.arange(frames) / fps, size, "test")
