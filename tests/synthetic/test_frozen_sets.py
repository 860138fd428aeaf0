"""The sets that ``docs/results.md`` compares methods on. A change to one outdates its table."""

import numpy as np
import pytest

from mmhand.annotations.formats import read_frames
from mmhand.labels.triplets import parse_triplet
from mmhand.media.poses import load_poses
from mmhand.motion.skeleton import FINGERTIPS, palm_length
from mmhand.synthetic.tool_use import people
from tests.helpers import real


@pytest.fixture(scope="module")
def takes():
    return [take for person in people("train") for take in person]


def test_the_kitchens_have_the_real_tail_and_have_not_changed(cli, tmp_path):
    cli("prepare", "synthetic-kitchens", "--out", tmp_path)
    train, val = (read_frames(tmp_path / f"{split}.json") for split in ("train", "val"))
    regions = [region for frame in train.frames for region in frame.regions]
    seen, counts = np.unique([region.fine for region in regions], return_counts=True)
    assert (np.median(counts), np.mean(counts < 10)) == (27.5, 0.25)
    unseen = {region.fine for frame in val.frames for region in frame.regions} - set(seen)
    known = {word for name in seen for word in parse_triplet(name)}
    assert len(unseen) == 12 and all(known.issuperset(parse_triplet(name)) for name in unseen)
    assert np.sum([region.box for region in regions]) == pytest.approx(2136257.6, abs=1)


def test_the_tool_use_has_not_changed(takes):
    assert np.nansum([np.abs(take.estimated_3d) for take in takes]) == pytest.approx(47744.3063)


def test_the_grip_is_no_cleaner_than_the_real_working_hands(takes):
    def jitter(hands):
        reach = [
            np.linalg.norm(h[:, FINGERTIPS] - h[:, :1], axis=-1).mean(1) / palm_length(h)
            for h in hands
        ]
        return np.nanmedian(np.abs(np.diff(reach)))

    measured = load_poses(real("fha_kitchens/k_86.poses.npz")).keypoints_3d[:, 1]
    still = [take.estimated_3d[:, take.working_hand] for take in takes if take.style == "hold"]
    assert jitter(still) >= 0.95 * jitter([measured])
