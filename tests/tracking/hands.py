import numpy as np

from tests.helpers import turning_hand

ANGLES = np.linspace(0, 1.2, 30)
SIZE = (640, 480)


def two_hands():
    left = turning_hand(-ANGLES, left=True)[:, 0] - [0.12, 0, 0]
    return np.stack([left, turning_hand(ANGLES, heading=-0.5)[:, 1] + [0.12, 0, 0]], 1)
