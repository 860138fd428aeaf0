"""From a timeline model's scores for each frame to the segments that users get."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmhand.annotations.recordings import runs
from mmhand.media.poses import HANDS, Poses
from mmhand.motion.hand_tracks import BRIDGED_GAP_S, seen_in_timelines
from mmhand.pipelines.track_steps import Tracks
from mmhand.results.acting_hand import ActingHand
from mmhand.results.decoding import cheapest_labels
from mmhand.results.segments import Segment

_log = logging.getLogger(__name__)
_FRAMES_PER_CHUNK = 2048

# From (frames, 2, channels) tracks to scores and strangeness, each (frames, timelines, classes).
Network = Callable[[np.ndarray], Sequence[np.ndarray]]


class Labelled(NamedTuple):
    """`scores` is (steps, timelines, classes), between the times `edges_s`."""

    edges_s: np.ndarray
    scores: np.ndarray
    segments: list[Segment]


@dataclass(frozen=True)
class FrameLabeller:
    """`TimelineModel` explains the settings. A frame sees `reach` frames to either side."""

    classes: Sequence[str]
    frame_rate: float
    per_hand: bool
    stops_at_gaps: bool
    max_strangeness: float | None
    change_costs: Sequence[Sequence[float]]
    reach: int

    def label(self, network: Network, tracks: Tracks, poses: Poses, name: str = "") -> Labelled:
        reach, parts = self.reach, []
        for first in range(0, len(tracks), _FRAMES_PER_CHUNK):
            stop = min(first + _FRAMES_PER_CHUNK, len(tracks))
            answers = network(tracks.at(np.arange(first - reach, stop + reach)))
            parts.append(np.stack(answers)[:, reach:-reach])
        scores, strangeness = np.concatenate(parts, 1)
        labels = self._labels(scores, strangeness, name and f"{name}: ")
        segments = self._segments(tracks.times_s, labels, scores, poses)
        edges_s = np.append(tracks.times_s, max(poses.duration_s, tracks.times_s[-1]))
        return Labelled(edges_s, scores, sorted(segments, key=lambda segment: segment.start_s))

    def _labels(self, scores: np.ndarray, strangeness: np.ndarray, name: str) -> np.ndarray:
        """(frames, timelines). Through frames with no hand, the search lets any label go on."""
        has_hand = scores.max(2) > 0
        labels = cheapest_labels(
            np.where(has_hand[..., None], scores, 1), np.asarray(self.change_costs)
        )
        labels *= has_hand
        before = np.count_nonzero(labels)
        for own, distances in zip(labels.T, strangeness.swapaxes(0, 1)):
            for first, stop, label in runs(own) if self.max_strangeness is not None else ():
                if label and np.median(distances[first:stop, label]) > self.max_strangeness:
                    own[first:stop] = 0
        if (dropped := before - np.count_nonzero(labels)) > before / 4:
            seconds = dropped / self.frame_rate
            _log.warning(
                "%s%.0f s of movement are like nothing in training, and stay unlabelled",
                name,
                seconds,
            )
        return labels

    def _segments(
        self, times_s: np.ndarray, labels: np.ndarray, scores: np.ndarray, poses: Poses
    ) -> Iterator[Segment]:
        """They begin and end on the recording's own frames."""
        frames_s, frame_s = poses.timestamps_s, 1 / poses.fps
        ends_s = np.append(frames_s[1:], poses.duration_s)
        # Some files have no rows at all while no hand is seen.
        before_gap = ends_s - frames_s > BRIDGED_GAP_S + frame_s
        ends_s[before_gap] = frames_s[before_gap] + frame_s
        parts = before_gap.cumsum() - before_gap
        nearest = np.interp(frames_s, times_s, np.arange(len(times_s))).round().astype(int)
        seen = seen_in_timelines(poses, self.per_hand)
        acting_hand = None if self.per_hand else ActingHand(poses)
        for stream, (own, is_seen) in enumerate(zip(labels[nearest].T, seen.T)):
            if self.stops_at_gaps:
                own = own * is_seen
            for first, stop, _ in runs(own + parts * len(self.classes)):
                if label := own[first]:
                    start_s, end_s = float(frames_s[first]), float(ends_s[stop - 1])
                    hand = acting_hand(start_s, end_s) if acting_hand else HANDS[stream]
                    score = float(scores[nearest[first:stop], stream, label].mean())
                    yield Segment("action", hand, start_s, end_s, self.classes[label], score)
