"""A head that learns from few pictures: every cell near a region's centre is taught that region.

Boxes in here are measured in cells of the feature map.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps, bbox_xyxy_to_cxcywh
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn import functional

from mmhand.detection.tokens import as_tensor
from mmhand.detection.words import class_tables, one_per_region, word_log_scores
from mmhand.registry import MODELS

_START_SCORE = 0.01
_START_SIDE = 6.0
# The second look at a box: so many points a side, over a little more than the box.
_POINTS, _MARGIN, _POINT_WIDTH = 7, 1.3, 32
_JITTER = 0.08
_SAME_REGION_IOU = 0.6
# The deep layers would learn each triplet by heart, and fail on a new one. So a linear reading of the
# features names the words, and the second look only corrects it.
_READING_WEIGHT, _CORRECTION_WEIGHT = 4.0, 0.25


class _Block(nn.Module):
    """ConvNeXt's, on (batch, rows, columns, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, cells: Tensor) -> Tensor:
        return cells + self.mix(self.spread(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))


class _Map(NamedTuple):
    """One picture's."""

    features: Tensor  # (cells, width)
    states: Tensor  # (cells, width)
    logits: Tensor  # (cells, kinds)
    detail: Tensor  # (_POINT_WIDTH, rows, columns)


def _grid(across: Tensor, down: Tensor) -> Tensor:
    """(points, 2) as x and y, row by row."""
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1).flatten(0, 1)


def _centres(own: _Map) -> Tensor:
    rows, columns = own.detail.shape[1:]
    return _grid(*(torch.arange(n, device=own.detail.device) for n in (columns, rows))) + 0.5


def _moved(boxes: Tensor, steps: Tensor) -> Tensor:
    """Centres and sides, moved in shares of the sides."""
    centres, sides = boxes.chunk(2, -1)
    return torch.cat([centres + steps[:, :2] * sides, sides * steps[:, 2:].clamp(-4, 4).exp()], -1)


@MODELS.register_module()
class DenseRegionHead(BaseModule):
    """Each cell scores each kind of region and proposes its box. A second look, at points across
    that box, sharpens it and helps to name its subject, verb and object.

    Args:
        classes: the data's class names, which `mmhand train` fills in.
        positives: how many cells learn each region.
        candidates: how many cells and kinds get a second look when predicting.
        stretch: in training, the map's sides are scaled by up to this factor either way. With
            `dropout`, it stands in for the augmentation that stored features cannot have.
    """

    kind_of: Tensor
    words_of: Tensor

    def __init__(
        self,
        *,
        classes: Sequence[str],
        in_channels: int,
        width: int = 128,
        depth: int = 3,
        positives: int = 9,
        candidates: int = 100,
        stretch: float = 1.25,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        tables = class_tables(classes)
        self.register_buffer("kind_of", tables.kind_of, persistent=False)
        self.register_buffer("words_of", tables.words_of, persistent=False)
        self.word_counts, self.stretch = tables.word_counts, stretch
        self.positives, self.candidates = positives, candidates

        self.project, self.dropout = nn.Linear(in_channels, width), nn.Dropout2d(dropout)
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(depth)), nn.LayerNorm(width))
        self.score, self.detail = nn.Linear(width, tables.kinds), nn.Linear(width, _POINT_WIDTH)
        self.kind = nn.Embedding(tables.kinds, width)
        self.propose = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 4))
        self.read = nn.Linear(width, 1 + sum(self.word_counts))  # one spare: there may be no words
        self.look = nn.Linear(_POINT_WIDTH * _POINTS**2, width)
        self.decide = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, 4 + sum(self.word_counts)),
        )
        nn.init.constant_(self.score.bias, math.log(_START_SCORE))
        nn.init.normal_(self.kind.weight, std=0.1)

    def _maps(self, features: Tensor, size: Sequence[int] | None = None) -> list[_Map]:
        cells = self.project(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        if size:
            cells = functional.interpolate(self.dropout(cells), size, mode="bilinear")
        states = self.blocks(cells := cells.permute(0, 2, 3, 1))
        flat = (each.float().flatten(1, 2) for each in (cells, states, self.score(states)))
        detail = self.detail(states).float().permute(0, 3, 1, 2)
        return [_Map(*each) for each in zip(*flat, detail)]

    def _regions(self, own: _Map, cells: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each cell and kind: the first box's corners, the second's, and the words' log scores."""
        # A step of bf16 is a pixel or two.
        with torch.autocast(cells.device.type, enabled=False):
            states = own.states[cells] + self.kind(kinds)
            start = functional.pad(_centres(own)[cells], (0, 2), value=_START_SIDE)
            first = _moved(start, self.propose(states) / 2)
            seen = first.detach()
            if self.training:
                seen = _moved(seen, torch.randn_like(seen) * _JITTER)
            steps = torch.linspace(-_MARGIN / 2, _MARGIN / 2, _POINTS, device=cells.device)
            points = seen[:, None, :2] + seen[:, None, 2:] * _grid(steps, steps)
            points = 2 * points / as_tensor(own.detail.shape[:0:-1]).to(points) - 1
            sampled = functional.grid_sample(own.detail[None], points[None], align_corners=False)
            decided = self.decide(states + self.look(sampled[0].transpose(0, 1).flatten(1)))
            second = _moved(seen, decided[:, :4] / 8)
            read = self.read(own.features[cells])[:, 1:]
            words = _READING_WEIGHT * read + _CORRECTION_WEIGHT * decided[:, 4:]
            if any(self.word_counts):
                words = word_log_scores(words, self.word_counts)
            return bbox_cxcywh_to_xyxy(first), bbox_cxcywh_to_xyxy(second), words

    def _assign(self, own: _Map, boxes: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of a region and a cell. Among regions of one kind, a cell learns the nearest."""
        centres, sides = bbox_xyxy_to_cxcywh(boxes)[:, None].chunk(2, -1)
        distances = ((_centres(own) - centres) / sides.clamp(min=1)).square().sum(-1)
        least = distances.new_full(own.logits.T.shape, math.inf)
        least.scatter_reduce_(0, kinds[:, None].expand_as(distances), distances, "amin")
        near, cells = distances.topk(min(self.positives, len(own.logits)), largest=False)
        regions, ranks = (near <= least[kinds].gather(1, cells)).nonzero(as_tuple=True)
        return regions, cells[regions, ranks]

    def loss(self, features: Tensor, truth: Sequence[InstanceData]) -> dict[str, Tensor]:
        """`features` is (batch, channels, rows, columns), and `truth` has its boxes in cells."""
        scales = (self.stretch ** (2 * torch.rand(2) - 1)).tolist()
        # Few sizes, since the convolutions are planned anew for each.
        size = [max(2 * round(n * by / 2), 1) for n, by in zip(features.shape[2:], scales)]
        scale = [new / old for new, old in zip(size, features.shape[2:])][::-1] * 2
        sums, pairs = [], 0
        for own, instances in zip(self._maps(features, size), truth):
            joined = one_per_region(instances, self.kind_of, self.words_of)
            boxes = joined.bboxes * joined.bboxes.new_tensor(scale)
            regions, cells = self._assign(own, boxes, joined.labels)
            boxes, kinds, words = boxes[regions], joined.labels[regions], joined.words[regions]
            first, second, log_scores = self._regions(own, cells, kinds)
            gious = [bbox_overlaps(each, boxes, "giou", True) for each in (first, second)]
            # A score learns how well its box fits.
            wanted = torch.zeros_like(own.logits)
            wanted[cells, kinds] = bbox_overlaps(first.detach(), boxes, is_aligned=True)
            entropy = functional.binary_cross_entropy_with_logits(
                own.logits, wanted, reduction="none"
            )
            named = words[:, 0] >= 0
            # Keeps every layer in the graph where no picture has a region, or other ranks would wait.
            nothing = (first.sum() + second.sum() + log_scores.sum()) * 0
            losses = (
                (entropy * (own.logits.sigmoid() - wanted).square()).sum(),
                2 * sum((1 - each).sum() for each in gious) + nothing,
                -log_scores[named].gather(1, words[named]).sum() / 2,
            )
            sums.append(torch.stack(losses))
            pairs += len(cells)
        means = torch.stack(sums).sum(0) / max(pairs, self.positives)
        return dict(zip(("loss_cls", "loss_iou", "loss_words"), means))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, candidates, classes) and corners (batch, candidates, 4).

        The candidates that found one region vote on its box and its words, and all but the surest
        of them then score next to nothing. No step depends on the values, so ONNX can hold it.
        """
        found = [self._candidates(own) for own in self._maps(features)]
        with_scores, with_boxes = zip(*found)
        return torch.stack(with_scores), torch.stack(with_boxes)

    def _candidates(self, own: _Map) -> tuple[Tensor, Tensor]:
        logits, places = own.logits.flatten().topk(min(self.candidates, own.logits.numel()))
        scores, kinds = logits.sigmoid(), places % own.logits.shape[1]
        _, boxes, log_scores = self._regions(own, places // own.logits.shape[1], kinds)
        with torch.autocast(boxes.device.type, enabled=False):
            overlaps = bbox_overlaps(boxes, boxes) * (kinds[:, None] == kinds)
            votes = (overlaps - _SAME_REGION_IOU).clamp(min=0) * scores.square() + 1e-20
            votes = votes / votes.sum(1, keepdim=True)
            boxes, words = votes @ boxes, votes @ log_scores.exp()
        scores = scores * (1 - overlaps.triu(1).amax(0)).clamp(min=0) ** 4
        scores = scores[:, None] * (kinds[:, None] == self.kind_of)
        # A class that is no triplet takes this last column, three times.
        words = functional.pad(words, (0, 1), value=1.0)[:, self.words_of % (words.shape[1] + 1)]
        return scores * words[..., 0] * words[..., 1] * words[..., 2], boxes
