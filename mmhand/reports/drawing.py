"""Draws regions, hands and captions on frames."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhand.motion.skeleton import BONES
from mmhand.reports.fonts import font_runs
from mmhand.results.regions import DetectedRegion

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
COLOURS = {"L-O": BLUE, "R-O": ORANGE, "O-O": GREEN, "left": BLUE, "right": ORANGE}


_MAX_LINES = 4
_font = functools.cache(ImageFont.truetype)


def _width(text: str, size: int) -> float:
    return sum(_font(path, size).getlength(piece) for piece, path in font_runs(text))


def _wrapped(text: str, size: int, room: int) -> list[str]:
    """Broken at spaces where it has any. Of a very long text, the middle is left out."""
    lines = [""]
    for letter in " ".join(text.split())[:1000]:
        if lines[-1] and _width(lines[-1] + letter, size) > room:
            head, _, tail = lines[-1].rpartition(" ")
            lines[-1:] = [head, tail] if head else [tail, ""]
        lines[-1] += letter
    return lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 2], "…", lines[-1]]


@functools.lru_cache(maxsize=1024)
def _label_image(text: str, size: int, colour: str, room: int) -> Image.Image:
    lines = [" ".join(text.split())]
    if _width(lines[0], size) > room - 6:
        lines = _wrapped(text, size, room - 6)
    width, pitch = round(max(_width(line, size) for line in lines)) + 6, round(size * 1.25) + 2
    label = Image.new("RGB", (width, pitch * len(lines)), colour)
    for row, line in enumerate(lines):
        left = 3.0
        for piece, path in font_runs(line):
            font = _font(path, size)
            ImageDraw.Draw(label).text((left, row * pitch + size), piece, "white", font, "ls")
            left += font.getlength(piece)
    return label


class Overlay:
    """One RGB frame to draw on. `scale` maps the pixels of the given boxes and joints to its own."""

    def __init__(self, frame: np.ndarray, scale: float = 1.0, text_share: float = 1 / 50) -> None:
        self._image, self._scale = Image.fromarray(frame), scale
        self._draw = ImageDraw.Draw(self._image)
        self._text_size = max(int(max(self._image.size) * text_share), 10)
        self._line = max(self._text_size // 6, 2)
        self._taken: list[tuple[int, int, int, int]] = []

    def _label(self, text: str, x: float, y: float, colour: str, size: int = 0) -> None:
        """At (x, y), or as little below it as keeps clear of the edges and of other labels."""
        label = _label_image(text, size or self._text_size, colour, self._image.width)
        left = max(min(round(x), self._image.width - label.width), 0)
        top = max(min(round(y), self._image.height - label.height), 0)
        for other_left, other_top, right, bottom in sorted(self._taken, key=lambda box: box[1]):
            beside = left >= right or left + label.width <= other_left
            if not beside and other_top - label.height < top < bottom:
                top = bottom
        self._taken.append((left, top, left + label.width, top + label.height))
        self._image.paste(label, (left, top))

    def boxes(self, marked: Sequence[tuple[Sequence[float], str, str]]) -> "Overlay":
        """Each box with its text, in its colour."""
        corners = [[side * self._scale for side in box] for box, _, _ in marked]
        for box, (_, _, colour) in zip(corners, marked):
            self._draw.rectangle(box, outline=colour, width=self._line)
        for box, (_, text, colour) in zip(corners, marked):
            self._label(text, box[0], box[1] - self._text_size - 5, colour)
        return self

    def regions(self, regions: Sequence[DetectedRegion]) -> "Overlay":
        marked = []
        for region in regions:
            score = region.fine_score if region.fine else region.coarse_score
            text = ": ".join(filter(None, (region.coarse, region.fine)))
            colour = COLOURS.get(region.coarse or "", PINK)
            marked.append((region.box, f"{text} {score:.2f}" if score else text, colour))
        return self.boxes(marked)

    def hands(self, keypoints_2d: np.ndarray) -> "Overlay":
        """(2, 21, 2), left first; a hand with NaN is not drawn."""
        for joints, colour in zip(keypoints_2d * self._scale, (BLUE, ORANGE)):
            for bone in BONES if np.isfinite(joints).all() else ():
                self._draw.line(joints[list(bone)].ravel().tolist(), colour, self._line)
        return self

    def captions(self, lines: Iterable[tuple[str, str]]) -> "Overlay":
        """Each text on its colour, at the top right: a player's controls cover the bottom."""
        size = max(max(self._image.size) // 36, self._text_size)
        for text, colour in lines:
            self._label(text, self._image.width, 0, colour, size)
        return self

    @property
    def frame(self) -> np.ndarray:
        return np.asarray(self._image)
