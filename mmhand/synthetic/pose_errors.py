"""A pose estimator's errors, with the frame-to-frame jitter of ``k_86``'s working hand."""

import numpy as np
from scipy.spatial.transform import Rotation

from mmhand.synthetic.tool_motion import FRAMES, wander

# The lengths in frames of the gaps of both hands in that video, and how often one starts.
_GAPS = (1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 5, 6, 8, 8, 13, 18, 23, 63, 72, 128, 171)
_GAPS_PER_FRAME = 0.018
# With less of the working hand, a clip would test no method.
_MIN_SEEN_SHARE = 0.4
# From the wrist and the knuckles to the fingertips.
_JOINT_JITTER = np.array([0.6, *[0.5, 0.8, 1.1, 1.4] * 5])[:, None]
_FINGER_OF_JOINT = [0, *np.repeat(range(5), 4)]


def seen_frames(rng: np.random.Generator) -> np.ndarray:
    """(T,) bool."""
    while True:
        seen = np.ones(FRAMES, bool)
        for start in np.flatnonzero(rng.random(FRAMES) < _GAPS_PER_FRAME):
            seen[start : start + rng.choice(_GAPS)] = False
        if seen.mean() >= _MIN_SEEN_SHARE:
            return seen


def misjudged(
    joints_m: np.ndarray,
    uncurling_m: np.ndarray,
    pixels: np.ndarray,
    palm_px: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One hand's (T, 21, 3 and 2) with errors in bursts: of its joints, curl and orientation."""
    burst = np.exp(0.65 * wander(rng, 0.1, 1, 1))

    def error(*shape: int) -> np.ndarray:
        """Part changes every frame, and part drifts."""
        drift = 1.1 * wander(rng, 0.08, *shape) + 1.3 * wander(rng, 0.3, *shape)
        return burst * rng.normal(size=(FRAMES, *shape)) + drift

    # This error looks exactly like letting go, so no measure of grip can be free of it.
    curl = 0.058 * error(1, 1) + 0.02 * error(5, 1)[:, _FINGER_OF_JOINT]
    points = joints_m + curl * uncurling_m
    points += 0.0007 * error(21, 3) * _JOINT_JITTER
    wobble = Rotation.from_rotvec(np.radians(3.2) * error(1, 3)[:, 0]).as_matrix()
    points = (points - points.mean(1, keepdims=True)) @ wobble.transpose(0, 2, 1)
    return points, pixels + palm_px * (0.022 * error(21, 2) + 0.014 * error(1, 2))
