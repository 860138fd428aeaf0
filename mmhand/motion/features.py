"""Joints as the input of a network, free of the estimator's units and origin."""

import numpy as np

from mmhand.media.poses import Poses
from mmhand.motion.skeleton import BONES, WRIST, palm_length


def joint_features(poses: Poses) -> np.ndarray:
    """(T, 136) float32, with zeros for a hand that was not seen.

    For each hand: its joints about the wrist and the wrist's step, in palm lengths; the wrist's
    place in the picture, from -0.5 to 0.5; and 1 if it was seen.
    """
    parts = []
    for hand in (0, 1):
        joints, pixels = poses.keypoints_3d[:, hand], poses.keypoints_2d[:, hand]
        wrist = pixels[:, WRIST]
        parts += [
            (joints - joints[:, :1]).reshape(len(poses), -1) / palm_length(joints),
            np.clip(np.diff(wrist, axis=0, prepend=wrist[:1]) / palm_length(pixels) * 4, -4, 4),
            wrist / poses.image_size - 0.5,
            poses.seen[:, hand, None],
        ]
    return np.nan_to_num(np.hstack(parts), posinf=0, neginf=0).astype(np.float32)


def skeleton_features(poses: Poses, dims: int, bones: bool, motion: bool) -> np.ndarray:
    """(2, T, 21, 3) float32, with zeros wherever a hand that is needed was not seen."""
    if dims == 2:
        points = 2 * poses.keypoints_2d / poses.image_size - 1
    else:
        palms = np.array([palm_length(poses.keypoints_3d[:, hand]) for hand in (0, 1)])
        points = (poses.keypoints_3d - poses.keypoints_3d[:, :, :1]) / palms[:, None, None]
    if bones:
        points = points - points[:, :, [WRIST, *(parent for parent, _ in BONES)]]
    if motion:
        points = np.diff(points, axis=0, prepend=points[:1])
    if dims == 2:
        scores = np.broadcast_to(poses.scores[..., None, None], (*points.shape[:3], 1))
        points = np.concatenate([points, scores], -1)
    return np.nan_to_num(points).astype(np.float32).swapaxes(0, 1)
