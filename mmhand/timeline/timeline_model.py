"""A model that labels every frame of an untrimmed recording."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from mmhand.annotations.recordings import IGNORED
from mmhand.motion.hand_tracks import IN_VIEW
from mmhand.pipelines.track_steps import FULL_FRAME_RATE, Tracks
from mmhand.registry import MODELS
from mmhand.results.decoding import change_costs
from mmhand.results.frame_labels import FrameLabeller
from mmhand.timeline.familiarity import Familiarity
from mmhand.timeline.track_preprocessor import along_time
from mmhand.timeline.two_hands import TwoHandModel, linear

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
        with torch.autocast(tracks.device.type, enabled=False):
            per_hand = self.familiarity(self.backbone.features(*self.each_hand(tracks)))
        return self._streams((per_hand * in_view)[None], tracks)

    def frame_answers(self, tracks: Tensor) -> tuple[Tensor, Tensor]:
        """(frames, 2, channels) to the scores and the strangeness, each (frames, timelines, classes)."""
        batch = along_time(tracks[None])
        return self.scores(batch)[0].transpose(0, 1), self._strangeness(batch)[0].transpose(0, 1)

    def labeller(self) -> FrameLabeller:
        return FrameLabeller(
            self.classes,
            self.frame_rate,
            self.per_hand,
            self.stops_at_gaps,
            self.max_strangeness,
            change_costs(self.changes.cpu().numpy(), self.frame_rate).tolist(),
            self.backbone.reach,
        )

    @torch.no_grad()
    def predict(self, inputs: list[Tracks], data_samples: list[Any]) -> list[Any]:
        """Gives each sample the fields of a `Labelled`."""

        def network(rows: np.ndarray) -> list[np.ndarray]:
            answers = self.frame_answers(torch.from_numpy(rows).to(self.changes.device))
            return [each.cpu().numpy() for each in answers]

        for tracks, sample in zip(inputs, data_samples):
            found = self.labeller().label(
                network, tracks, sample.poses, sample.get("clip_name", "")
            )
            sample.edges_s, sample.scores, sample.segments = found
        return data_samples
