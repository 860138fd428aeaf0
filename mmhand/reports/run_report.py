"""The report's section for a test run, from whatever details its metric kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhand.labels.triplets import RARE_BOXES
from mmhand.reports.detection_parts import detection_parts
from mmhand.reports.evaluation import clip_timelines, recognition_parts
from mmhand.reports.timeline_parts import timeline_parts
from mmhand.reports.video_section import Section

_BOX_CLASSES = {
    "mixed": "all classes",
    "coarse": "the regions (left hand, right hand, object on object)",
    "fine": "the triplets, or plain classes",
}
_MEANINGS = {
    "top1": "The share of clips whose likeliest class is the true one.",
    "top5": "The share of clips whose true class is among the five likeliest.",
    "macro_precision": "How often a named class is right, with each class counting the same.",
    "macro_f1": "Precision and recall in one, with each class counting the same.",
    "majority_rate": "What always naming the commonest class would score; top1 should beat it.",
    "opposite_top1": "top1 on the clips whose class has an opposite.",
    "opposite_direction": "How often such a class outscores its opposite; chance is 0.5.",
    **{
        f"{group}_mAP": f"Average precision over {classes}, from loose to tight boxes."
        for group, classes in _BOX_CLASSES.items()
    },
    **{
        f"{group}_mAP_50": f"{group} mAP where a box need only overlap the true one by half."
        for group in _BOX_CLASSES
    },
    "rare_mAP": f"mAP of the triplets that had 1 to {RARE_BOXES - 1} training boxes.",
    "unseen_mAP": "mAP of the triplets that had no training box.",
    "frame_accuracy": "The share of frames that got their true label.",
    **{
        f"f1_{share}": f"F1 of segments, each right if it overlaps a true one (IoU) by {share}%."
        for share in (10, 25, 50)
    },
    "edit": "How like the true order of steps the predicted one is, whatever their times.",
    "count_error": "How far an action's count is off, as a share of the true one; lower is better.",
}
_LISTS = ("shaded", "pairs", "figures", "tables", "mistakes", "timelines")


def run_section(
    scores: Mapping[str, Any],
    details: Mapping[str, Any],
    facts: Mapping[str, str],
    files: Sequence[Path],
) -> Section:
    """`facts` say what was tested on what, and `files` are the absolute paths of its tables."""
    title, parts = "Scores", []
    if "per_class" in details:
        title, parts = "Detection", [detection_parts(details)]
    if "clips" in details:
        title, parts = "Recognition", [recognition_parts(details)] if "confusion" in details else []
    if "timelines" in details:
        title = title if "clips" in details else "Timelines"
        parts.insert(0, timeline_parts(details["timelines"], with_confusion=not parts))
    elif "confusion" in details:
        parts.append(timeline_parts(clip_timelines(details), with_confusion=False))
    named = [(key.rpartition("/")[2], value) for key, value in scores.items()]
    return {
        **{key: value for part in parts for key, value in part.items()},
        **{key: [each for part in parts for each in part.get(key, ())] for key in _LISTS},
        "template": "evaluation.html",
        "title": title,
        "facts": facts,
        "tables_written": files,
        "names": details.get("classes", ()),
        "scores": [
            (name.replace("_", " "), value, _MEANINGS.get(name, ""))
            for name, value in named
            if isinstance(value, float)
        ],
    }
