import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from mmhand.errors import InputError
from mmhand.media.poses import load_poses
from tests.helpers import as_poses
from tests.tracking.hands import two_hands


def rewrite(path, **changes):
    np.savez(path, **{k: v for k, v in {**np.load(path), **changes}.items() if v is not None})


@pytest.fixture
def saved(tmp_path):
    as_poses(two_hands()).save(tmp_path / "a.poses.npz")
    return tmp_path / "a.poses.npz"


def test_a_hand_stored_as_zeros_is_missing(saved):
    stored = dict(np.load(saved))
    stored["keypoints_3d"][4, 0] = stored["keypoints_2d"][4, 0] = 0
    rewrite(saved, **stored)
    poses = load_poses(saved)
    assert np.argwhere(~poses.seen).tolist() == [[4, 0]]
    assert poses.scores[4].tolist() == [0, 1]
    np.testing.assert_allclose(poses.keypoints_3d[5], two_hands()[5], atol=1e-7)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "its format is 2"),
        ({"scores": None}, "has no 'scores'"),
        ({"keypoints_2d": np.zeros((29, 2, 21, 2))}, r"has the shape \(29, 2, 21, 2\)"),
        ({"estimator": np.array({}, object)}, "has the type object"),
        ({"timestamps_s": np.zeros(30)}, "do not rise"),
    ],
)
def test_a_bad_pose_file_is_named_with_the_cause(saved, changes, cause):
    rewrite(saved, **changes)
    with pytest.raises(InputError, match=rf"a\.poses\.npz: .*{cause}"):
        load_poses(saved)


def test_a_huge_array_is_refused_from_its_header(saved):
    rewrite(saved, timestamps_s=None)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("timestamps_s.npy", header.getvalue())
    with pytest.raises(InputError, match="the limit is"):
        load_poses(saved)


def test_a_file_without_the_optional_keys_opens_whole(saved):
    """Its scores may be anything: the first release stored how sure the side was."""
    rewrite(
        saved, video_fingerprint=None, mirrored=None, other_hands=None, scores=np.full((30, 2), 0.5)
    )
    poses = load_poses(saved)
    assert poses.clear.all() and not poses.mirrored and not poses.other_hands.any()


def test_mirroring_is_stored_and_can_be_taken_back(saved):
    filmed = replace(load_poses(saved), other_hands=np.arange(30))
    filmed.with_mirrored(True).save(saved)
    poses = load_poses(saved)[5:]
    assert poses.mirrored and poses.other_hands[0] == 5
    np.testing.assert_allclose(poses.keypoints_3d[0, 0], two_hands()[5, 1] * [-1, 1, 1], atol=1e-7)
    np.testing.assert_allclose(poses.in_video(0), filmed.keypoints_2d[5, ::-1], atol=1e-4)
    np.testing.assert_array_equal(poses.with_mirrored(False).keypoints_3d, filmed.keypoints_3d[5:])
