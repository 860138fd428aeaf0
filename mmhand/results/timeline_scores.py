"""Scores timelines against their labels. ``docs/timeline.md`` defines each score."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmhand.annotations.recordings import IGNORED, Recording, runs
from mmhand.media.poses import HANDS
from mmhand.media.video import frames_between
from mmhand.results.segments import Segment

OVERLAPS = (10, 25, 50)


class Compared(NamedTuple):
    """One recording: (frames + 1,) times between its frames, and (frames, 2 hands or 1) class ids."""

    edges_s: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray

    def unscored_spans_s(self) -> list[list[float]]:
        """Where no hand's label is known: unlabelled in a partial list, or the other split's."""
        found = runs((self.truth == IGNORED).all(1).astype(int))
        return self.edges_s[found[found[:, 2] > 0, :2]].tolist()

    def true_segments(self, classes: Sequence[str]) -> list[Segment]:
        edges_s = self.edges_s.tolist()
        hands: Sequence[str | None] = HANDS if self.truth.shape[1] == 2 else [None]
        return [
            Segment("action", hand, edges_s[first], edges_s[stop], classes[label])
            for hand, labels in zip(hands, self.truth.T)
            for first, stop, label in _actions(labels)
        ]


def compared(
    recording: Recording, edges_s: np.ndarray, segments: Iterable[Segment], classes: Sequence[str]
) -> Compared:
    """Where the labels name no hand and both hands have a segment, the surer one counts."""
    truth = recording.labels(edges_s[:-1], classes, recording.names_hands)
    predicted, ids = np.zeros_like(truth), {name: index for index, name in enumerate(classes)}
    for segment in sorted(segments, key=lambda each: each.score or 0):
        frames = frames_between(edges_s[:-1], segment.start_s, segment.end_s)
        hand = HANDS.index(segment.hand) if truth.shape[1] == 2 and segment.hand else 0
        predicted[frames.start : frames.stop, hand] = ids[segment.label]
    return Compared(edges_s, truth, np.where(truth == IGNORED, IGNORED, predicted))


def _actions(labels: np.ndarray) -> np.ndarray:
    found = runs(labels)
    return found[found[:, 2] > 0]


def _best_overlaps(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each true run, the best IoU among the predicted runs that overlap it most; else 0."""
    best = np.zeros(len(truth))
    for first, stop, label in predicted:
        low = np.searchsorted(truth[:, 1], first, "right")
        near = truth[low : np.searchsorted(truth[:, 0], stop)]
        shared = np.minimum(near[:, 1], stop) - np.maximum(near[:, 0], first)
        spanned = np.maximum(near[:, 1], stop) - np.minimum(near[:, 0], first)
        if (overlaps := shared / spanned * (near[:, 2] == label)).any():
            index = low + overlaps.argmax()
            best[index] = max(best[index], overlaps.max())
    return best


def _edit_score(first: np.ndarray, second: np.ndarray) -> float:
    """One less the Levenshtein distance over the longer length."""
    columns = np.arange(len(second) + 1)
    row = columns
    for label in first:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (second != label)))
        row = np.minimum.accumulate(row - columns) + columns
    return 1 - row[-1] / max(len(first), len(second), 1)


def _timelines(recordings: Iterable[Compared]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A hand that does nothing, and is said to do nothing, would only flatter the scores."""
    for _, truth, predicted in recordings:
        busy = ((truth > 0) | (predicted > 0)).any(0)
        yield from zip(*(each.T[busy] if busy.any() else each.T[:1] for each in (truth, predicted)))


def timeline_scores(
    recordings: Iterable[Compared], classes: Sequence[str]
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """The scores, and for each class its true and predicted segments and its count error."""
    right, frames, edits, overlaps = 0, 0, [], []
    counts = np.zeros((3, len(classes)), int)
    for truth, predicted in _timelines(recordings):
        frames += int((truth != IGNORED).sum())
        right += int(((truth == predicted) & (truth != IGNORED)).sum())
        true_runs, found_runs = _actions(truth), _actions(predicted)
        overlaps.append(_best_overlaps(true_runs, found_runs))
        edits.append(_edit_score(true_runs[:, 2], found_runs[:, 2]))
        true, found = (
            np.bincount(r[:, 2], minlength=len(classes)) for r in (true_runs, found_runs)
        )
        counts += [true, found, np.abs(true - found)]
    best, errors = np.concatenate(overlaps), counts[2] / np.maximum(counts[0], 1)
    is_used = counts[:2].any(0)
    scores = {
        "frame_accuracy": right / max(frames, 1),
        **{f"f1_{n}": 2 * (best >= n / 100).sum() / max(counts[:2].sum(), 1) for n in OVERLAPS},
        "edit": np.mean(edits),
        "count_error": errors[is_used].mean() if is_used.any() else 0,
    }
    rows = [
        {"class": name, "true": true, "predicted": found, "count_error": error}
        for name, true, found, error in zip(classes, *counts[:2].tolist(), errors.tolist())
        if true or found
    ]
    return {name: float(value) for name, value in scores.items()}, rows
