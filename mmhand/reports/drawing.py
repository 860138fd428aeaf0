"""Draws regions, hands and captions on frames."""

import functools
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhand.motion.skeleton import BONES
from mmhand.results.regions import DetectedRegion

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
COLOURS = {"L-O": BLUE, "R-O": ORANGE, "O-O": GREEN, "left": BLUE, "right": ORANGE}


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu, which has far more letters than Pillow's own font."""
    spec = find_spec("matplotlib")
    folder = Path(str(spec and spec.origin)).parent
    return ImageFont.truetype(folder / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", size)


@functools.lru_cache(maxsize=1024)
def _label_image(text: str, size: int, colour: str) -> Image.Image:
    text = " ".join(text.split())[:200]
    label = Image.new("RGB", (round(_font(size).getlength(text)) + 6, size + 5), colour)
    ImageDraw.Draw(label).text((3, 1), text, fill="white", font=_font(size))
    return label


class Overlay:
    """One RGB frame to draw on. `scale` maps the pixels of the given boxes and joints to its own."""

    def __init__(self, frame: np.ndarray, scale: float = 1.0) -> None:
        self._image, self._scale = Image.fromarray(frame), scale
        self._draw = ImageDraw.Draw(self._image)
        self._text_size = max(max(self._image.size) // 50, 10)
        self._line = max(self._text_size // 6, 2)
        self._taken: list[tuple[int, int, int, int]] = []

    def _label(self, text: str, x: float, y: float, colour: str) -> None:
        """At (x, y), or as little below it as keeps clear of the edges and of other labels."""
        label = _label_image(text, self._text_size, colour)
        left = max(min(round(x), self._image.width - label.width), 0)
        top = max(min(round(y), self._image.height - label.height), 0)
        for other_left, other_top, right, bottom in sorted(self._taken, key=lambda box: box[1]):
            beside = left >= right or left + label.width <= other_left
            if not beside and other_top - label.height < top < bottom:
                top = bottom
        self._taken.append((left, top, left + label.width, top + label.height))
        self._image.paste(label, (left, top))

    def regions(self, regions: Sequence[DetectedRegion]) -> "Overlay":
        boxes = [[side * self._scale for side in region.box] for region in regions]
        colours = [COLOURS.get(region.coarse or "", PINK) for region in regions]
        for box, colour in zip(boxes, colours):
            self._draw.rectangle(box, outline=colour, width=self._line)
        for region, box, colour in zip(regions, boxes, colours):
            score = region.fine_score if region.fine else region.coarse_score
            text = ": ".join(filter(None, (region.coarse, region.fine)))
            self._label(
                f"{text} {score:.2f}" if score else text,
                box[0],
                box[1] - self._text_size - 5,
                colour,
            )
        return self

    def hands(self, keypoints_2d: np.ndarray) -> "Overlay":
        """(2, 21, 2), left first; a hand with NaN is not drawn."""
        for joints, colour in zip(keypoints_2d * self._scale, (BLUE, ORANGE)):
            for bone in BONES if np.isfinite(joints).all() else ():
                self._draw.line(joints[list(bone)].ravel().tolist(), colour, self._line)
        return self

    def captions(self, lines: Iterable[tuple[str, str]]) -> "Overlay":
        """Each text on its colour, from the bottom left corner upwards."""
        for row, (text, colour) in enumerate(reversed(list(lines)), 1):
            self._label(text, 0, self._image.height - row * (self._text_size + 5), colour)
        return self

    @property
    def frame(self) -> np.ndarray:
        return np.asarray(self._image)
