"""Classes as a kind of region and three words, for the heads that name a triplet word by word."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmhand.labels.triplets import REGIONS, Triplet, parse_triplet, region_of

_NO_WORD = -1


class ClassTables(NamedTuple):
    """The *kinds* are the three regions, and then any class that is not a triplet."""

    kinds: int
    word_counts: list[int]  # of subjects, verbs and objects
    kind_of: Tensor  # (classes,)
    words_of: Tensor  # (classes, 3) ids among all words; negative for a class that is no triplet


def class_tables(classes: Sequence[str]) -> ClassTables:
    triplets = [parse_triplet(name) for name in classes]
    kinds = [region_of(name) or name for name in classes]
    distinct_kinds = list(dict.fromkeys([*REGIONS, *kinds]))
    words = sorted({word for triplet in triplets if triplet for word in enumerate(triplet)})
    ids = {word: index for index, word in enumerate(words)}
    words_of = [
        [ids[word] for word in enumerate(t)] if t else [_NO_WORD] * len(Triplet._fields)
        for t in triplets
    ]
    return ClassTables(
        len(distinct_kinds),
        [sum(place == own for own, _ in words) for place in range(3)],
        torch.tensor([distinct_kinds.index(kind) for kind in kinds]),
        torch.tensor(words_of),
    )


def word_log_scores(logits: Tensor, word_counts: list[int]) -> Tensor:
    """(..., words): a log softmax over the subjects, one over the verbs, one over the objects."""
    return torch.cat([part.log_softmax(-1) for part in logits.split(word_counts, -1)], -1)


def one_per_region(truth: InstanceData, kind_of: Tensor, words_of: Tensor) -> InstanceData:
    """Joins each region's coarse and fine instance. ``labels`` become kinds, beside ``words``."""
    boxes = truth.bboxes
    kinds, words = kind_of[truth.labels], words_of[truth.labels]
    is_triplet = words[:, 0] >= 0
    # Row: a triplet. Column: a coarse label on the very same box.
    pairs = (boxes[:, None] == boxes).all(-1) & is_triplet[:, None]
    pairs &= ~is_triplet & (kinds < len(REGIONS))
    if len(boxes):
        # The annotated region wins over the one that a misspelt subject suggests.
        fit, partner = (pairs * (1 + (kinds[:, None] == kinds))).max(1)
        kinds = torch.where(fit > 0, kinds[partner], kinds)
    taken = (pairs & (kinds[:, None] == kinds)).any(0)
    return InstanceData(bboxes=boxes, labels=kinds, words=words)[~taken]
