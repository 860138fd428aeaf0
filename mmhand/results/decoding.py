"""From each frame's scores to steps that follow each other as they do in the labels."""

import numpy as np

# A change that training never showed is unlikely, and not impossible.
_LEAST_CHANCE = 3e-5
# Neighbouring frames say the same thing, so a second holds only this many independent ones.
_EVIDENCE_PER_S = 15.0
# A step that usually lasts longer than this needs more evidence to begin: this much a second.
_SHORT_STEP_S, _COST_PER_S = 4.0, 1.0


def change_costs(counts: np.ndarray, frame_rate: float) -> np.ndarray:
    """(from, to) costs, from the counts of each label's following another at the next frame."""
    frames = counts.sum(1)
    chances = np.where(
        frames[:, None] > 0, counts / np.maximum(frames, 1)[:, None], np.eye(len(counts))
    )
    lengths_s = frames / np.maximum(frames - counts.diagonal(), 1) / frame_rate
    longer_s = np.append(0, (lengths_s[1:] - _SHORT_STEP_S).clip(0, 60))
    costs = -np.log(chances.clip(_LEAST_CHANCE)) + _COST_PER_S * longer_s * (
        1 - np.eye(len(counts))
    )
    return costs * frame_rate / _EVIDENCE_PER_S


def cheapest_labels(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Viterbi: (frames, streams, classes) probabilities to (frames, streams) labels."""
    own = -np.log(scores + 1e-9)
    before = np.zeros(scores.shape, np.int16)
    best, into = own[0].astype(float), costs.T.copy()
    for frame in range(1, len(own)):
        paths = best[:, None] + into
        before[frame] = paths.argmin(2)
        best = np.minimum.reduce(paths, 2) + own[frame]
    labels = np.zeros(scores.shape[:2], int)
    for stream, label in enumerate(best.argmin(1)):
        for frame in range(len(own) - 1, -1, -1):
            labels[frame, stream], label = label, before[frame, stream, label]
    return labels
