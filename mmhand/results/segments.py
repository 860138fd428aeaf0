"""Timed answers: what a hand did, from when to when."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from mmhand.labels.opposites import BACKGROUND
from mmhand.media.poses import Poses
from mmhand.motion.strokes import Bout
from mmhand.results.acting_hand import ActingHand

# A stretch in which a hand shows for less than this share of the frames has no hand in view.
_MIN_SEEN_SHARE = 0.25
# By default `predict` keeps the actions that score this much, and so `test` scores those.
ACTION_SCORE = 0.5


class Segment(NamedTuple):
    """`hand` is "left", "right", or None for objects acting on each other."""

    kind: Literal["region", "action", "motion"]
    hand: str | None
    start_s: float
    end_s: float
    label: str
    score: float | None = None
    track: int | None = None


def bout_segment(bout: Bout) -> Segment:
    strokes = f"in {bout.strokes} stroke{'s' * (bout.strokes > 1)}"
    if bout.tool_degrees is None:
        label = f"{bout.motion}, direction unsure: {bout.swept_degrees:.0f}° {strokes}"
    elif bout.tool_degrees == bout.degrees:
        label = f"{bout.motion}, {bout.direction}: {abs(bout.degrees):.0f}° {strokes}"
    else:
        kind = "ratchet" if bout.strokes > 2 else bout.motion  # else with a wind-up or a return
        label = f"{kind}, {bout.direction}: the tool turned {abs(bout.tool_degrees):.0f}°"
    return Segment("motion", bout.hand, bout.start_s, bout.end_s, label)


def hand_in_view(poses: Poses) -> bool:
    return bool(poses.seen.any(1).mean() >= _MIN_SEEN_SHARE)


def action_segments(
    edges_s: np.ndarray,
    scores: np.ndarray,
    classes: Sequence[str],
    poses: Poses,
    score_threshold: float,
) -> Iterator[Segment]:
    """Join neighbouring steps with one label. Background and steps with no hand get none.

    Args:
        edges_s: (steps + 1,) the times between steps.
        scores: (steps, classes) probabilities, 0 where the model was not asked.
    """
    labels, acting_hand = scores.argmax(1), ActingHand(poses)
    for step, label in enumerate(labels):
        unsure = scores[step, label] < score_threshold or not scores[step, label]
        idle = classes[label].casefold() == BACKGROUND
        if unsure or idle or not hand_in_view(poses.between(*edges_s[step : step + 2])):
            labels[step] = -1
    for steps in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1):
        if (label := labels[steps[0]]) < 0:
            continue
        during = poses.between(edges_s[steps[0]], edges_s[steps[-1] + 1])
        seen_s = during.timestamps_s[during.seen.any(1)]
        start_s = max(edges_s[steps[0]], seen_s[0])
        end_s = min(edges_s[steps[-1] + 1], seen_s[-1] + 1 / poses.fps)
        hand, score = acting_hand(start_s, end_s), float(scores[steps, label].mean())
        yield Segment("action", hand, float(start_s), float(end_s), classes[label], score)
