"""Timelines, scored as timelines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmengine.logging import print_log

from mmhand.annotations.recordings import background_first
from mmhand.engine.logging import text_table
from mmhand.engine.metrics import TabulatingMetric
from mmhand.registry import METRICS
from mmhand.results.segments import ACTION_SCORE
from mmhand.results.timeline_scores import Compared, compared, timeline_scores


@dataclass
class _Result:
    """MMEngine would turn the named tuples in any plain container into bare ones."""

    timeline: dict[str, Any]
    frames: Compared


@METRICS.register_module()
class TimelineMetric(TabulatingMetric):
    """Scores the segments that `mmhand predict` writes. ``docs/timeline.md`` defines each score.

    A sample has its ``recording``, its ``poses`` and the predicted ``segments``.
    """

    default_prefix = "timeline"
    tables = ("counts.csv", "timelines.csv")

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        classes = background_first(self.dataset_meta["classes"])
        for sample in data_samples:
            segments = [each for each in sample["segments"] if each.score >= ACTION_SCORE]
            edges_s = np.append(sample["poses"].timestamps_s, sample["poses"].duration_s)
            frames = compared(sample["recording"], edges_s, segments, classes)
            timeline = {
                "name": str(sample["recording"].whole.video),
                "duration_s": float(edges_s[-1]),
                "truth": frames.true_segments(classes),
                "predicted": segments,
                "unscored_s": frames.unscored_spans_s(),
            }
            self.results.append(_Result(timeline, frames))

    def compute_metrics(self, results: Sequence[Any]) -> dict[str, float]:
        classes = background_first(self.dataset_meta["classes"])
        timelines = [each.timeline for each in results]
        scores, counts = timeline_scores((each.frames for each in results), classes)
        self.details = {"timelines": timelines, "classes": classes, "counts": counts}
        header, rows = (
            ("class", "true", "predicted", "count_error"),
            [[*r.values()] for r in counts],
        )
        print_log(f"Segments of each class\n{text_table(header, rows)}", "current")
        self.write_table("counts.csv", header, rows)
        self.write_table(
            "timelines.csv",
            ("video", "source", "hand", "start", "end", "label", "score"),
            (
                (
                    timeline["name"],
                    source,
                    s.hand,
                    round(s.start_s, 4),
                    round(s.end_s, 4),
                    s.label,
                    s.score,
                )
                for timeline in timelines
                for source in ("truth", "predicted")
                for s in timeline[source]
            ),
        )
        return scores
