"""Joins the regions of a video's frames into tracks, and each track into steady segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmhand.results.regions import DetectedRegion, box_ious
from mmhand.results.segments import Segment

_MIN_IOU = 0.1
_MAX_GAP_S = 0.5
# A label must hold for this long to start a segment, and a track must last as long to have one.
_STEADY_S = 0.3
_HAND_OF_REGION = {"L-O": "left", "R-O": "right"}


@dataclass
class _Run:
    label: str
    start_s: float
    score_sum: float = 0.0
    frames: int = 0


@dataclass
class _Track:
    number: int
    region: DetectedRegion
    end_s: float
    steady: _Run | None = None
    newest: _Run | None = None


def _kind(region: DetectedRegion) -> str | None:
    return region.coarse or region.fine


class RegionTracker:
    """Takes frames in order and keeps only the open tracks, so memory does not grow with time."""

    def __init__(self) -> None:
        self._open: list[_Track] = []
        self._segments: list[Segment] = []
        self._starts_s: dict[int, float] = {}
        self._count = 0

    def add(self, regions: Sequence[DetectedRegion], start_s: float, end_s: float) -> list[int]:
        """One frame, shown from `start_s` to `end_s`. Returns each region's track number."""
        for track in [track for track in self._open if start_s - track.end_s > _MAX_GAP_S]:
            self._close(track)
        free, numbers = list(self._open), []
        for region in regions:
            alike = [track for track in free if _kind(track.region) == _kind(region)]
            boxes = np.reshape([track.region.box for track in alike], (-1, 4))
            overlaps = box_ious(np.array([region.box]), boxes)[0]
            if overlaps.max(initial=0) >= _MIN_IOU:
                track = alike[overlaps.argmax()]
                free.remove(track)
            else:
                self._count += 1
                track = _Track(self._count, region, end_s)
                self._open.append(track)
                self._starts_s[track.number] = start_s
            self._extend(track, region, start_s, end_s)
            numbers.append(track.number)
        return numbers

    def _extend(self, track: _Track, region: DetectedRegion, start_s: float, end_s: float) -> None:
        label = region.fine or region.coarse or ""
        if track.steady and track.steady.label == label:
            track.newest = track.steady
        elif track.newest is None or track.newest.label != label:
            track.newest = _Run(label, start_s)
        run = track.newest
        run.score_sum += region.fine_score or region.score
        run.frames += 1
        track.region, track.end_s = region, end_s
        if run is not track.steady and end_s - run.start_s >= _STEADY_S - 1e-6:
            if track.steady:
                self._emit(track, track.steady, run.start_s)
            track.steady = run

    def _emit(self, track: _Track, run: _Run, end_s: float) -> None:
        """A track's first segment also takes in any flicker before it."""
        start_s = self._starts_s.pop(track.number, run.start_s)
        hand, score = _HAND_OF_REGION.get(track.region.coarse or ""), run.score_sum / run.frames
        self._segments.append(
            Segment("region", hand, start_s, end_s, run.label, score, track.number)
        )

    def _close(self, track: _Track) -> None:
        self._open.remove(track)
        if track.steady:
            self._emit(track, track.steady, track.end_s)
        elif track.end_s - self._starts_s[track.number] >= _STEADY_S and track.region.coarse:
            # No triplet ever held, but the region was there.
            run = _Run(track.region.coarse, 0.0, track.region.score, 1)
            self._emit(track, run, track.end_s)
        self._starts_s.pop(track.number, None)

    def finish(self) -> list[Segment]:
        for track in list(self._open):
            self._close(track)
        return sorted(self._segments, key=lambda segment: segment.start_s)
