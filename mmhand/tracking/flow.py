"""How the skin of a hand moved between two frames, by optical flow."""

import cv2
import numpy as np

from mmhand.tracking.networks import View, mapped

_PATCH_PX = 96
# The patch's side in crops of the hand, which leaves room for a fast one.
_REACH = 1.5
# Points on the lines from the wrist to each finger's first two joints: skin, not background.
_SHARES = np.array([0.2, 0.45, 0.7, 0.95])[:, None, None]
_JOINTS = [2, 5, 6, 9, 10, 13, 14, 17, 18]
_MAX_ROUND_TRIP_PX = 0.7
_MIN_AGREEING = 0.4


def moved_with_skin(
    before: np.ndarray, after: np.ndarray, joints_px: np.ndarray, view: View
) -> np.ndarray | None:
    """Where the (21, 2) joints of the hand in `view` are in `after`; None if flow cannot tell."""
    patch = View(view.x, view.y, _REACH * view.side)
    first, second = (
        cv2.cvtColor(patch.smooth_crop(image, _PATCH_PX), cv2.COLOR_RGB2GRAY)
        for image in (before, after)
    )
    to_picture = patch.matrix(_PATCH_PX)
    joints = mapped(joints_px, cv2.invertAffineTransform(to_picture))
    points = (joints[0] + _SHARES * (joints[_JOINTS] - joints[0])).reshape(-1, 2).astype(np.float32)

    def flow(source: np.ndarray, target: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
        return cv2.calcOpticalFlowPyrLK(source, target, starts, starts.copy(), winSize=(9, 9))

    there, found, _ = flow(first, second, points)
    back, found_back, _ = flow(second, first, there)
    agree = (found & found_back).ravel().astype(bool)
    agree &= np.linalg.norm(back - points, axis=1) < _MAX_ROUND_TRIP_PX
    if agree.mean() < _MIN_AGREEING:
        return None
    # A shift alone: a fitted turn or scale would add up its errors while the hand is carried.
    return joints_px + to_picture[:, :2] @ np.median((there - points)[agree], axis=0)
