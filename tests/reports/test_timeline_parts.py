import numpy as np

from mmhand.annotations.recordings import IGNORED
from mmhand.reports.timeline_parts import timeline_parts
from mmhand.results.segments import Segment
from mmhand.results.timeline_scores import Compared


def test_what_was_not_scored_is_not_shown_as_wrong():
    truth = np.array([[1], [IGNORED], [IGNORED], [0]])
    frames = Compared(np.arange(5.0), truth, truth)
    timeline = {
        "name": "take.mp4",
        "duration_s": 4.0,
        "truth": frames.true_segments(["background", "cut"]),
        "predicted": [Segment("action", None, 0.0, 4.0, "cut")],
        "unscored_s": frames.unscored_spans_s(),
    }
    parts = timeline_parts([timeline], with_confusion=True)
    assert parts["timelines"][0][1]["wrong"] == [(3, 4)]
    assert parts["pairs"][0]["amount"] == "1.0 of 1.0 s"
