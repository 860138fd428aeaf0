import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmhand import apis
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


def assert_same_detections(exported, checkpoint, frames):
    """The ten best of each RGB frame."""
    models = [apis.DetectionInferencer(each, precision="fp32") for each in (exported, checkpoint)]
    for pair in zip(*(model.detect(frames) for model in models), strict=True):
        found, expected = map(models[0].detections, pair)
        assert found.shape == expected.shape
        np.testing.assert_allclose(found[:10, 4], expected[:10, 4], atol=1e-4)
        # Scores that all but tie may change places.
        assert np.abs(found[:10, None] - expected).max(2).min(1).max() < 0.05


def assert_same_timeline(exported, checkpoint, video, poses=None):
    found, expected = (
        apis.RecognitionInferencer(each, precision="fp32")(video, poses=poses)["predictions"][0]
        for each in (exported, checkpoint)
    )
    assert expected.scores.any() and found.pred_label[0] == expected.pred_label[0]
    np.testing.assert_allclose(found.edges_s, expected.edges_s)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)
    assert [each[:5] for each in found.segments] == [each[:5] for each in expected.segments]
