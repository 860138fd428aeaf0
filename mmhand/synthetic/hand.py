"""An articulated 21-joint hand, and a stand-in for a pose estimator's faults."""

import numpy as np
from scipy.spatial.transform import Rotation

from mmhand.media.poses import Poses
from mmhand.motion.skeleton import grasp_axis

# A right hand in metres: fingers along +y, thumb towards +x, and the palm facing +z.
_BASES = np.array(
    [
        [0.022, 0.022, 0.008],
        [0.026, 0.085, 0],
        [0.005, 0.09, 0],
        [-0.014, 0.084, 0],
        [-0.031, 0.074, 0],
    ]
)
_BONE_LENGTHS = np.array(
    [
        [0.038, 0.032, 0.026],
        [0.040, 0.024, 0.021],
        [0.044, 0.027, 0.022],
        [0.041, 0.026, 0.022],
        [0.032, 0.020, 0.019],
    ]
)
_SPREAD_RAD = np.array([0.75, 0.1, 0.0, -0.1, -0.25])
_FULL_BEND_RAD = np.array([[0.6, 0.4, 0.5], *[[0.9, 1.0, 0.6]] * 4])


def hand_joints(curl: float | np.ndarray, *, left: bool = False) -> np.ndarray:
    """(21, 3) metres about the wrist. `curl`, one value or five, is 0 for flat and 1 for a fist."""
    curl = np.broadcast_to(curl, 5)[:, None]
    bend = np.cumsum(_FULL_BEND_RAD * curl, axis=1)
    spread = _SPREAD_RAD[:, None] * (1 - curl * np.array([[0.9], [0.5], [0.5], [0.5], [0.5]]))
    along = np.stack(
        [np.sin(spread) * np.cos(bend), np.cos(spread) * np.cos(bend), np.sin(bend)], -1
    )
    tips = _BASES[:, None] + np.cumsum(along * _BONE_LENGTHS[..., None], axis=1)
    joints = np.vstack([np.zeros(3), np.hstack([_BASES[:, None], tips]).reshape(20, 3)])
    return joints * [-1 if left else 1, 1, 1]


def facing(heading_rad: float, *, pitch_rad: float = 0.0, roll_rad: float = 0.0) -> Rotation:
    """Turns `hand_joints` to the camera's frame, back of the hand to the camera.

    The fingers point `heading_rad` clockwise from straight up, and `pitch_rad` away.
    """
    return Rotation.from_euler("yxz", [roll_rad, pitch_rad, np.pi + heading_rad])


def twisted(joints: np.ndarray, angles_rad: np.ndarray) -> np.ndarray:
    """(T, 21, 3): one hand, (21, 3), turned by each angle about its own grasp axis."""
    axis = grasp_axis(joints)
    turns = Rotation.from_rotvec(np.outer(angles_rad, axis / np.linalg.norm(axis))).as_matrix()
    centre = joints[[4, 8, 12]].mean(0)
    return (joints - centre) @ turns.transpose(0, 2, 1) + centre


def estimated(
    keypoints_3d: np.ndarray,
    keypoints_2d: np.ndarray,
    fps: float,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Poses:
    """True joints, (T, 2, 21, 3 and 2), with jitter, and gaps in about a tenth of the frames."""
    points_3d = keypoints_3d - keypoints_3d.mean(2, keepdims=True)
    points_3d += rng.normal(0, 0.002, points_3d.shape)
    points_2d = keypoints_2d + rng.normal(0, size[0] / 300, keypoints_2d.shape)
    for frame, hand in zip(*np.nonzero(rng.random(points_3d.shape[:2]) < 0.6 / fps)):
        gap = slice(frame, frame + 1 + round(rng.uniform(0, 0.2) * fps))
        points_3d[gap, hand] = points_2d[gap, hand] = np.nan
    times = np.arange(len(points_3d)) / fps
    return Poses(points_3d, points_2d, np.full((len(times), 2), 0.9), times, size, "synthetic")
