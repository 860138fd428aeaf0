"""Gives a backbone each frame once, however many overlapping windows hold it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

Window = TypeVar("Window")

WINDOWS_PER_BATCH = 16


@dataclass
class _Frame:
    pixels: np.ndarray
    features: Any = None


def with_features(
    windows: Iterable[tuple[Window, Sequence[int], np.ndarray]],
    encode: Callable[[np.ndarray], Iterable[Any]],
    is_enough: Callable[[int, int], bool],
) -> Iterator[list[tuple[Window, list[Any]]]]:
    """Batches of windows, each with its frames' features.

    A window comes with its frames' indices and pixels. A frame is encoded again only if the
    pipeline has made other pixels of it. `is_enough` takes the count and the bytes that wait.
    """
    known: dict[int, _Frame] = {}
    waiting: list[_Frame] = []
    batch: list[tuple[Window, list[_Frame]]] = []

    def finished() -> list[tuple[Window, list[Any]]]:
        encoded = encode(np.stack([frame.pixels for frame in waiting])) if waiting else ()
        for frame, features in zip(waiting, encoded):
            frame.features = features
        done = [(window, [frame.features for frame in frames]) for window, frames in batch]
        waiting.clear()
        batch.clear()
        return done

    for window, indices, clip in windows:
        frames = []
        for index, pixels in zip(indices, clip, strict=True):
            frame = known.get(index)
            if frame is None or not np.array_equal(frame.pixels, pixels):
                waiting.append(frame := _Frame(pixels.copy()))
            frames.append(frame)
        known = dict(zip(indices, frames))
        batch.append((window, frames))
        if len(batch) == WINDOWS_PER_BATCH or is_enough(
            len(waiting), len(waiting) * clip[0].nbytes
        ):
            yield finished()
    if batch:
        yield finished()
