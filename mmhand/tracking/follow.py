"""Following one hand from frame to frame, in either direction."""

import numpy as np

from mmhand.tracking.finds import centre_distance, distance, has_joints, place_only
from mmhand.tracking.flow import moved_with_skin
from mmhand.tracking.networks import HandNetworks, view_of_hand
from mmhand.tracking.search import FAINT, SURE, fitted, hand_at, is_palm_of, settled

# How long flow alone may carry a hand that neither network sees.
_PATIENCE_S = 0.6
# While the joints are poor, the palm network checks the place this often.
_PALM_EVERY_S = 0.13
_LIKELY = 0.5
# Sure joints this far from where they were expected, in hand sizes, need a second look.
_JUMP = 0.15
# Flow is smooth but drifts, and a palm's box is the reverse: each box pulls the place this far.
_PULL = 0.3
_MIN_CROP_PX = 16


def _is_sure_near(find: np.ndarray, pixels: np.ndarray) -> bool:
    return bool(find["score"] >= SURE and distance(find["pixels"], pixels) < _JUMP)


class Follower:
    """`find` is the hand in the latest frame, and `doubt_s` how long ago a network last saw it."""

    def __init__(self, networks: HandNetworks, find: np.ndarray) -> None:
        self._networks, self.find = networks, find
        self.doubt_s = self._since_palm_s = 0.0
        self._checks = 0

    def step(self, before: np.ndarray, image: np.ndarray, seconds: float) -> bool:
        """Moves on from the picture `before` to `image`. False if the hand is lost."""
        last = self.find["pixels"]
        if (view := view_of_hand(last)).side < _MIN_CROP_PX:
            return False
        # Most frames need no flow: a clear hand is where it was.
        find = self._networks.hand(image, view) if has_joints(self.find) else None
        if find is not None and _is_sure_near(find, last):
            return self._seen(find)
        carried = moved_with_skin(before, image, last, view)
        expected = last if carried is None else carried
        if find is None or distance(last, expected) > _JUMP / 3:
            find = self._networks.hand(image, view_of_hand(expected))
        if _is_sure_near(find, expected):
            return self._seen(find)
        # Poor joints drift and shrink when each crop comes from the last, so only sure ones may.
        promising = find["score"] >= (FAINT if has_joints(self.find) else SURE)
        if promising and (sure := settled(self._networks, image, find, view)) is not None:
            return self._seen(sure)

        self.find = place_only(find, expected)
        self.doubt_s += seconds
        self._since_palm_s += seconds
        if find["score"] >= _LIKELY and centre_distance(find["pixels"], expected) < 2 * _JUMP:
            self.doubt_s = 0.0
        if carried is None or self._since_palm_s >= _PALM_EVERY_S:
            self._check_palm(image)
        inside = ((expected >= 0) & (expected < image.shape[1::-1])).all(1).mean() > 0.25
        return bool(inside) and self.doubt_s <= (0 if carried is None else _PATIENCE_S)

    def _seen(self, find: np.ndarray) -> bool:
        self.find, self.doubt_s = find, 0.0
        return True

    def _check_palm(self, image: np.ndarray) -> None:
        self._since_palm_s, self._checks = 0.0, self._checks + 1
        view = view_of_hand(self.find["pixels"])
        around = view._replace(side=2 * view.side, angle=view.angle + self._checks % 4 * np.pi / 2)
        palms = self._networks.palms(image, around, _LIKELY)
        if (palm := next((p for p in palms if is_palm_of(p, self.find)), None)) is None:
            return
        self.doubt_s = 0.0
        if (find := hand_at(self._networks, image, palm)) is None:
            return
        if not has_joints(find):
            pixels = self.find["pixels"]
            find = place_only(find, pixels + _PULL * (fitted(pixels, palm.view) - pixels))
        self.find = find
