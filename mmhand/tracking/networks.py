"""The two networks in MediaPipe's ``.task`` file: one finds palms, and one a hand's joints."""

import math
import zipfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from mmhand.errors import InputError
from mmhand.tracking.finds import new_find

_PALM_PX, _HAND_PX = 192, 224
# The middle of each cell of a 24x24 grid twice, and then of a 12x12 grid six times.
_ANCHORS_PX = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) * _PALM_PX / cells, n, 0)
        for cells, n in ((24, 2), (12, 6))
    ]
)
# The landmark network was trained on crops that these joints define: none is near a fingertip.
_CROP_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


class View(NamedTuple):
    """A square of a picture, in pixels, turned clockwise about its centre by `angle` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @property
    def turn(self) -> np.ndarray:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, -sin], [sin, cos]])

    def matrix(self, pixels: int) -> np.ndarray:
        """(2, 3): from a crop of this many pixels a side to the picture."""
        linear = self.turn * self.side / pixels
        return np.column_stack([linear, (self.x, self.y) - linear.sum(1) * pixels / 2])

    def crop(
        self, image: np.ndarray, pixels: int, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        matrix = self.matrix(pixels)
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from a pixel's middle
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (pixels, pixels), flags=flags, borderMode=border)

    def smooth_crop(
        self, image: np.ndarray, pixels: int, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        """With less aliasing, for a view that is many times larger than the crop."""
        twice = self.crop(image, 2 * pixels, border)
        return cv2.resize(twice, (pixels, pixels), interpolation=cv2.INTER_AREA)


def mapped(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def _upright(wrist: np.ndarray, knuckle: np.ndarray) -> View:
    across, down = knuckle - wrist
    return View(0, 0, 0, math.atan2(across, -down))


def view_of_hand(joints_px: np.ndarray) -> View:
    """The crop in which the landmark network expects a hand with these (21, 2) joints."""
    view = _upright(joints_px[0], joints_px[[5, 9, 9, 13]].mean(0))
    upright = joints_px[_CROP_JOINTS] @ view.turn
    low, high = upright.min(0), upright.max(0)
    x, y = view.turn @ ((low + high) / 2 - (0, 0.1 * (high - low)[1]))
    return View(x, y, 2 * float((high - low).max()), view.angle)


class Palm(NamedTuple):
    """`view` is where the whole hand should be."""

    score: float
    view: View


class _Network:
    def __init__(self, task: zipfile.ZipFile, name: str, pixels: int, outputs: list[int]) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=task.read(name), num_threads=1)
        self._interpreter.allocate_tensors()
        (source,), results = (
            self._interpreter.get_input_details(),
            self._interpreter.get_output_details(),
        )
        sizes = [math.prod(tensor["shape"]) for tensor in (source, *results)]
        if sizes != [pixels * pixels * 3, *outputs]:
            raise ValueError(f"{name} has tensors of other sizes")
        # By their order, as MediaPipe takes them: their names are no part of the format.
        self._input, self._outputs = source["index"], [tensor["index"] for tensor in results]

    def __call__(self, crop: np.ndarray) -> list[np.ndarray]:
        np.multiply(crop, np.float32(1 / 255), out=self._interpreter.tensor(self._input)()[0])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


class HandNetworks:
    """For one thread at a time. Pictures are RGB, (height, width, 3) uint8."""

    def __init__(self, model: Path) -> None:
        anchors = len(_ANCHORS_PX)
        try:
            with zipfile.ZipFile(model) as task:
                self._palms = _Network(
                    task, "hand_detector.tflite", _PALM_PX, [anchors * 18, anchors]
                )
                self._joints = _Network(
                    task, "hand_landmarks_detector.tflite", _HAND_PX, [63, 1, 1, 63]
                )
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError) as error:
            cause = str(error).splitlines()[0].strip('"')
            raise InputError(f"{model}: not a hand landmarker's .task file ({cause})") from None

    def palms(self, image: np.ndarray, view: View, min_score: float) -> list[Palm]:
        """The palms in this view of the picture, the surest first."""
        boxes, logits = self._palms(view.smooth_crop(image, _PALM_PX, cv2.BORDER_CONSTANT))
        scores = scipy.special.expit(logits[:, 0])
        left = np.flatnonzero((scores >= min_score) & (boxes[:, 2] > 0))
        left, palms = left[np.argsort(-scores[left], kind="stable")], []
        while len(left):
            # The box's centre, its size, and seven points of the palm. Neighbours vote.
            rows = boxes[left].reshape(-1, 9, 2)
            points = rows[:, [0, 2, 4]] + _ANCHORS_PX[left, None]
            same = np.linalg.norm(points[:, 0] - points[0, 0], axis=1) < rows[0, 1, 0] / 2
            weights = scores[left[same]] / scores[left[same]].sum()
            centre, wrist, knuckle = mapped(
                np.tensordot(weights, points[same], 1), view.matrix(_PALM_PX)
            )
            side = float((weights @ rows[same, 1]).max()) * view.side / _PALM_PX
            upright = _upright(wrist, knuckle)
            x, y = centre + upright.turn @ (0, -side / 2)
            palms.append(Palm(float(scores[left[0]]), View(x, y, 2.6 * side, upright.angle)))
            left = left[~same]
        return palms

    def hand(self, image: np.ndarray, view: View) -> np.ndarray:
        """The find for the hand that should fill this view. Its score is that a hand is there."""
        pixels, presence, p_right, metres = self._joints(view.crop(image, _HAND_PX))
        metres = metres.reshape(21, 3)
        metres[:, :2] = metres[:, :2] @ view.turn.T
        pixels = mapped(pixels.reshape(21, 3)[:, :2], view.matrix(_HAND_PX))
        return new_find(metres, pixels, p_right[0], presence[0])

    def p_right_in_mirror(self, image: np.ndarray, view: View) -> float:
        """A second opinion that the hand in this view is a right one, from its mirror image."""
        return 1 - float(self._joints(view.crop(image, _HAND_PX)[:, ::-1])[2][0])
