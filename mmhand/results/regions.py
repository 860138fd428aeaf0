"""Joins a detector's coarse and fine boxes into regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhand.annotations.records import Box
from mmhand.labels.triplets import REGIONS, region_of

_SAME_BOX_IOU = 0.5
# Beside a sure coarse label, even a doubtful triplet is worth naming, and the other way round.
_PARTNER_SCORE = 0.05


class DetectedRegion(NamedTuple):
    """A label that the model did not give is None, and so is its score."""

    box: Box
    coarse: str | None
    coarse_score: float | None
    fine: str | None
    fine_score: float | None

    @property
    def score(self) -> float:
        return max(self.coarse_score or 0.0, self.fine_score or 0.0)


def box_ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(M, 4) and (N, 4) corner boxes to (M, N)."""
    a, b = first[:, None], second[None]
    overlap = (
        (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    )
    union = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - overlap
    return overlap / np.maximum(union, 1e-9)


def join_regions(
    boxes: np.ndarray, scores: np.ndarray, names: Sequence[str], score_threshold: float
) -> list[DetectedRegion]:
    """One region for each place and kind, with its best coarse and best fine label, surest first."""
    order = [
        i
        for i in np.argsort(-scores, kind="stable")
        if scores[i] >= min(_PARTNER_SCORE, score_threshold)
    ]
    kinds = {index: region_of(names[index]) or names[index] for index in order}
    regions = []
    while order and scores[order[0]] >= score_threshold:
        lead = order[0]
        same_box = box_ious(boxes[[lead]], boxes)[0] >= _SAME_BOX_IOU
        group = [i for i in order if i == lead or (kinds[i] == kinds[lead] and same_box[i])]
        order = [i for i in order if i not in group]
        coarse = next((i for i in group if names[i] in REGIONS), None)
        fine = next((i for i in group if names[i] not in REGIONS), None)
        left, top, right, bottom = boxes[lead].tolist()
        regions.append(
            DetectedRegion(
                (left, top, right, bottom),
                region_of(names[lead]),
                None if coarse is None else float(scores[coarse]),
                None if fine is None else names[fine],
                None if fine is None else float(scores[fine]),
            )
        )
    return regions
