"""A model that labels every frame of an untrimmed recording."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from mmhand.annotations.recordings import IGNORED, runs
from mmhand.media.poses import HANDS, Poses
from mmhand.registry import MODELS
from mmhand.results.acting_hand import ActingHand
from mmhand.results.segments import Segment
from mmhand.timeline.decoding import change_costs, cheapest_labels
from mmhand.timeline.familiarity import Familiarity
from mmhand.timeline.hand_tracks import BRIDGED_GAP_S, IN_VIEW, seen_in_timelines
from mmhand.timeline.track_loading import FULL_FRAME_RATE, Tracks
from mmhand.timeline.track_preprocessor import along_time
from mmhand.timeline.two_hands import TwoHandModel, linear

_log = logging.getLogger(__name__)
_FRAMES_PER_CHUNK = 2048
# MS-TCN's limit on the change of a log-probability that the smoothing loss counts.
_SMOOTHING_LIMIT = 4.0
# Of each training batch, this many samples go into the moments of `Familiarity`.
_SAMPLES_NOTED = 2


@MODELS.register_module()
class TimelineModel(TwoHandModel):
    """`mmhand train` fills in `classes`, and replaces each "auto" by what the labels show.

    Args:
        classes: the first is the background.
        frame_rate: that of `LoadTracks`.
        per_hand: each hand has its own timeline. Otherwise there is one, and each of its
            segments goes to the hand that did it.
        stops_at_gaps: a segment ends wherever its hand is unseen, for however short a time.
        max_strangeness: a segment further from training than this stays unlabelled; None keeps all.
        smoothing: the weight of the loss on changes from frame to frame.
    """

    labels_frames = True
    changes: Tensor

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        classes: Sequence[str],
        frame_rate: float | Literal["auto"] = "auto",
        per_hand: bool | Literal["auto"] = "auto",
        stops_at_gaps: bool | Literal["auto"] = "auto",
        max_strangeness: float | None = 1.0,
        smoothing: float = 0.15,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(backbone, data_preprocessor)
        self.classes, self.max_strangeness, self.smoothing = (
            list(classes),
            max_strangeness,
            smoothing,
        )
        self.frame_rate = FULL_FRAME_RATE if frame_rate == "auto" else frame_rate
        self.per_hand, self.stops_at_gaps = per_hand is True, stops_at_gaps is True
        self.cls_head = nn.Linear(self.backbone.width, len(classes))
        self.familiarity = Familiarity(self.backbone.features, len(classes), self.frame_rate)
        self.register_buffer("changes", torch.zeros(len(classes), len(classes), dtype=torch.long))

    def _streams(self, per_hand: Tensor, tracks: Tensor) -> Tensor:
        """(batch, 2, frames, n) to (batch, timelines, frames, n)."""
        if self.per_hand:
            return per_hand
        return (per_hand * self.weights(tracks)[..., None]).sum(1, keepdim=True)

    def _answerable(self, tracks: Tensor) -> Tensor:
        """(batch, timelines, frames) bool."""
        shown = self.shown(tracks)
        return (shown if self.per_hand else shown.amax(1, keepdim=True)) > 0

    def logits(self, tracks: Tensor) -> Tensor:
        """(batch, timelines, frames, classes)."""
        return self._streams(linear(self.cls_head, self.embed(tracks)), tracks)

    def scores(self, tracks: Tensor) -> Tensor:
        """The probabilities of `logits`, and zeros where there is no hand to speak of."""
        return self.logits(tracks).softmax(3) * self._answerable(tracks)[..., None]

    def _class_weights(self) -> Tensor:
        """A short step has few frames, but counts as much as a long one in a timeline."""
        frames = self.changes.sum(1) + 1
        lengths = frames / (frames - self.changes.diagonal())
        weights = (lengths[1:].median() / lengths[1:]).sqrt().clamp(0.25, 4)
        return torch.cat([weights.min()[None], weights])

    @torch.no_grad()
    def _take_note(self, tracks: Tensor, labels: Tensor) -> None:
        before, after = labels[..., :-1], labels[..., 1:]
        pairs = (before * len(self.classes) + after)[(before != IGNORED) & (after != IGNORED)]
        self.changes += pairs.bincount(minlength=self.changes.numel()).view_as(self.changes)
        tracks, labels = tracks[:_SAMPLES_NOTED], labels[:_SAMPLES_NOTED]
        seen = labels * (tracks[:, :, IN_VIEW] > 0.5)
        with torch.autocast(tracks.device.type, enabled=False):
            self.familiarity.learn(
                self.backbone.features(*self.each_hand(tracks)), seen.flatten(0, 1)
            )

    def loss(self, tracks: Tensor, data_samples: list[Any]) -> dict[str, Tensor]:
        labels = torch.stack([sample.gt_label.T for sample in data_samples]).to(tracks.device)
        labels = labels.expand(-1, 1 + self.per_hand, -1)
        self._take_note(tracks, labels)
        log_scores = self.logits(tracks).log_softmax(3)
        counted = self._answerable(tracks) & (labels != IGNORED)
        weights = self._class_weights()[labels] * counted
        errors = -log_scores.gather(3, labels.clamp(min=0)[..., None])[..., 0]
        steps = (log_scores[:, :, 1:] - log_scores[:, :, :-1].detach()).square()
        steps = steps.clamp(max=_SMOOTHING_LIMIT**2).mean(3) * counted[..., 1:] * counted[..., :-1]
        return {
            "loss_cls": (errors * weights).sum() / weights.sum().clamp(min=1),
            "loss_smooth": self.smoothing * steps.sum() / counted.sum().clamp(min=1),
        }

    def _strangeness(self, tracks: Tensor) -> Tensor:
        """As `scores`, for a batch of one. It is 0 for a hand that is out of view."""
        in_view = tracks[0, :, IN_VIEW, :, None] > 0.5
        per_hand, kept = (
            tracks.new_zeros(2, tracks.shape[3], len(self.classes)),
            in_view.any(1)[:, 0],
        )
        with torch.autocast(tracks.device.type, enabled=False):
            if kept.any():
                hands = (each[kept] for each in self.each_hand(tracks))
                per_hand[kept] = self.familiarity(self.backbone.features(*hands))
        return self._streams((per_hand * in_view)[None], tracks)

    def _frame_answers(self, tracks: Tracks) -> np.ndarray:
        """(2, frames, timelines, classes): the scores and the strangeness."""
        reach, parts = self.backbone.reach, []
        for first in range(0, len(tracks), _FRAMES_PER_CHUNK):
            count = min(_FRAMES_PER_CHUNK, len(tracks) - first)
            rows = torch.from_numpy(tracks.at(np.arange(first - reach, first + count + reach)))
            chunk = along_time(rows[None].to(self.changes.device))
            both = torch.cat([self.scores(chunk), self._strangeness(chunk)])
            parts.append(both[:, :, reach:-reach].transpose(1, 2).cpu().numpy())
        return np.concatenate(parts, 1)

    def change_costs(self) -> np.ndarray:
        return change_costs(self.changes.cpu().numpy(), self.frame_rate)

    def _labels(self, scores: np.ndarray, strangeness: np.ndarray, name: str) -> np.ndarray:
        """(frames, timelines). Through frames with no hand, the search lets any label go on."""
        has_hand = scores.max(2) > 0
        labels = cheapest_labels(np.where(has_hand[..., None], scores, 1), self.change_costs())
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

    @torch.no_grad()
    def predict(self, inputs: list[Tracks], data_samples: list[Any]) -> list[Any]:
        """Gives each sample ``segments``, and ``scores`` (steps, timelines, classes) between ``edges_s``."""
        for tracks, sample in zip(inputs, data_samples):
            scores, strangeness = self._frame_answers(tracks)
            name = sample.get("clip_name")
            labels = self._labels(scores, strangeness, f"{name}: " if name else "")
            segments = self._segments(tracks.times_s, labels, scores, sample.poses)
            sample.segments = sorted(segments, key=lambda segment: segment.start_s)
            last_s = max(sample.poses.duration_s, tracks.times_s[-1])
            sample.edges_s, sample.scores = np.append(tracks.times_s, last_s), scores
        return data_samples
