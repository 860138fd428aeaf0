"""The timeline scores, slowly and straight from their definitions."""

import functools
import itertools


def frame_labels(rows, times_s, hand):
    own = [row for row in rows if row[3] == hand]
    return [next((r[2] for r in own if r[0] - 1e-3 <= t < r[1] - 1e-3), None) for t in times_s]


def steps(labels):
    groups = itertools.groupby(enumerate(labels), lambda pair: pair[1])
    return [(label, {index for index, _ in group}) for label, group in groups if label]


def levenshtein(first, second):
    @functools.cache
    def distance(i, j):
        if not (i and j):
            return i + j
        swap = distance(i - 1, j - 1) + (first[i - 1] != second[j - 1])
        return min(swap, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    return distance(len(first), len(second))


def reference_scores(truth, predicted, times_s, hands):
    """Both are (start, end, label, hand) rows of one recording."""
    pairs = [[frame_labels(rows, times_s, hand) for rows in (truth, predicted)] for hand in hands]
    frames = [a == b for pair in pairs for a, b in zip(*pair)]
    pairs = [list(map(steps, pair)) for pair in pairs]
    scores = {"frame_accuracy": sum(frames) / len(frames)}
    for percent in (10, 25, 50):
        hits = set()
        for hand, (true, found) in enumerate(pairs):
            for label, own in found:
                ious = [
                    len(own & other) / len(own | other) * (label == name) for name, other in true
                ]
                if max(ious, default=0) >= percent / 100:
                    hits.add((hand, ious.index(max(ious))))
        precision = len(hits) / max(sum(len(found) for _, found in pairs), 1)
        recall = len(hits) / sum(len(true) for true, _ in pairs)
        scores[f"f1_{percent}"] = 2 * precision * recall / (precision + recall) if hits else 0
    names = [[[label for label, _ in side] for side in pair] for pair in pairs]
    scores["edit"] = sum(1 - levenshtein(a, b) / max(len(a), len(b)) for a, b in names) / len(names)
    errors = [
        sum(abs(a.count(name) - b.count(name)) for a, b in names)
        / max(sum(a.count(name) for a, _ in names), 1)
        for name in {name for pair in names for side in pair for name in side}
    ]
    return {**scores, "count_error": sum(errors) / len(errors)}
