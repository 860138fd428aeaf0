"""Joins the finds of each frame into tracks, one for each hand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from mmhand.tracking.finds import FIND, centre_distance, distance, hand_size

# Beyond this gap, a hand's last place says nothing about who it is now.
_MEMORY_S = 0.5
# A hand may move this far between frames, in hand sizes, and further in a gap.
_REACH, _REACH_PER_S = 0.6, 3.0
# A fist that opens grows less than this.
_MAX_GROWTH = 2.2


class Track(NamedTuple):
    """`frames` rise, and may skip short gaps; `finds` has one for each."""

    frames: np.ndarray
    finds: np.ndarray

    def cut(self, between: np.ndarray) -> list["Track"]:
        """Its parts, given for each pair of neighbours whether a cut lies between them."""
        cuts = np.flatnonzero(between) + 1
        return [*map(Track, np.split(self.frames, cuts), np.split(self.finds, cuts))]

    def runs(self) -> list["Track"]:
        return self.cut(np.diff(self.frames) > 1)


def link(finds: Sequence[Sequence[np.ndarray]], times_s: np.ndarray) -> list[Track]:
    tracks: list[list[tuple[int, np.ndarray]]] = []
    recent: list[list[tuple[int, np.ndarray]]] = []
    for frame, hands in enumerate(finds):
        oldest_s = times_s[frame] - _MEMORY_S - 1e-3
        recent = [track for track in recent if times_s[track[-1][0]] >= oldest_s]
        matches = {}
        if recent and hands:
            last = np.array([track[-1][1]["pixels"] for track in recent])[:, None]
            now = np.array([hand["pixels"] for hand in hands])
            gaps_s = times_s[frame] - times_s[[track[-1][0] for track in recent], None]
            reach = _REACH + _REACH_PER_S * np.minimum(gaps_s, _MEMORY_S / 2)
            near = centre_distance(last, now) < reach
            growth = hand_size(now) / np.maximum(hand_size(last), 1e-9)
            near &= (growth > 1 / _MAX_GROWTH) & (growth < _MAX_GROWTH)
            # A track that was just seen has the first claim.
            cost = np.where(near, distance(last, now) + gaps_s, 3)
            matches = {
                h: recent[t]
                for t, h in zip(*scipy.optimize.linear_sum_assignment(cost))
                if near[t, h]
            }
        for index, hand in enumerate(hands):
            if index not in matches:
                matches[index] = []
                tracks.append(matches[index])
                recent.append(matches[index])
            matches[index].append((frame, hand))
    return [
        Track(np.array([frame for frame, _ in track]), np.array([find for _, find in track], FIND))
        for track in tracks
    ]
