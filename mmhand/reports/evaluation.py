"""The parts of a clip recogniser's test report."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.annotations.records import Clip
from mmhand.labels.opposites import BACKGROUND
from mmhand.reports import plots
from mmhand.reports.confusions import confusion_table, most_confused
from mmhand.reports.detection_parts import Table
from mmhand.reports.sample_pictures import clip_strip, inline
from mmhand.reports.video_section import clock
from mmhand.results.segments import Segment

_TSNE_MAX_CLIPS = 2000
_PRIORS = ("rotation", "direction")


def separability(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """AUC and d' of one prior between two classes; below 0.5 and 0 if the first's are lower."""
    from sklearn.metrics import roc_auc_score

    auc = roc_auc_score([1] * len(first) + [0] * len(second), np.concatenate([first, second]))
    spread = np.sqrt((first.var() + second.var()) / 2)
    return float(auc), float((first.mean() - second.mean()) / max(spread, 1e-9))


def _prior_analysis(
    details: Mapping[str, Any], labels: np.ndarray
) -> tuple[list[Any], list[Table]]:
    from sklearn.metrics import roc_curve

    priors, classes = np.array([clip["priors"] for clip in details["clips"]]), details["classes"]
    curves: dict[str, dict[str, Any]] = {prior: {} for prior in _PRIORS}
    rows: list[list[Any]] = []
    for pair in details["opposites"]:
        first, second = (priors[labels == classes.index(name)] for name in pair)
        for index, prior in enumerate(_PRIORS if len(first) and len(second) else ()):
            rows.append([" / ".join(pair), prior, *separability(first[:, index], second[:, index])])
            values = np.concatenate([first, second])[:, index]
            curves[prior][rows[-1][0]] = roc_curve(np.arange(len(values)) < len(first), values)[:2]
    if not rows:
        return [], []
    legend = plots.legend(list(curves[_PRIORS[0]]))
    caption = (
        "Each prior's final angle alone, with no training. The pair's first action is the positive."
    )
    return [("ROC of each prior", plots.plot_rocs(curves), caption, legend)], [
        ("How well each prior separates a pair", ("pair", "prior", "AUC", "d'"), rows)
    ]


def _gates(details: Mapping[str, Any], labels: np.ndarray) -> dict[str, Any]:
    gates = np.array([clip["motion_gates"] for clip in details["clips"]])
    means = {details["classes"][i]: gates[labels == i].mean(0) for i in np.unique(labels)}
    return {
        "title": "Gates",
        "caption": "How far each prior is let through, by true action.",
        "corner": "",
        "columns": details["clips"][0]["motion_priors"],
        "rows": [(name, [(f"{x:.2f}", x, "") for x in row]) for name, row in means.items()],
    }


def _embedding(details: Mapping[str, Any], labels: np.ndarray) -> list[Any]:
    from sklearn.manifold import TSNE

    chosen = np.random.default_rng(0).permutation(len(labels))[:_TSNE_MAX_CLIPS]
    embeddings = np.array([details["clips"][index]["motion_embedding"] for index in chosen])
    if not np.ptp(embeddings, axis=0).any():
        return []
    points = TSNE(perplexity=min(30, len(chosen) / 5), random_state=0).fit_transform(embeddings)
    present, groups = np.unique(labels[chosen], return_inverse=True)
    legend = plots.legend([details["classes"][label] for label in present])
    caption = "One point for each clip, and a number on each action's most central one."
    picture = plots.plot_embedding(points, groups)
    return [("t-SNE of the gated motion embedding", picture, caption, legend)]


def _pair(details: Mapping[str, Any], true: int, predicted: int) -> dict[str, Any]:
    """Its example is the clip on which the model was surest."""
    own = (c for c in details["clips"] if (c["label"], c["scores"].argmax()) == (true, predicted))
    clip, counts = max(own, key=lambda each: each["scores"].max()), details["confusion"][true]
    place = Path(clip["name"]).name
    if clip["clip"]:
        place = f"{Path(clip['clip'][0]).name} at {clock(clip['clip'][1])}"
    return {
        "true": details["classes"][true],
        "predicted": details["classes"][predicted],
        "amount": f"{counts[predicted]} of {counts.sum()} clips",
        "example": f"{place}, with a score of {clip['scores'].max():.2f}",
        "picture": inline(partial(clip_strip, clip["clip"])),
    }


def clip_timelines(details: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each video that has several tested clips, with each clip's answer in its place."""
    by_video, classes = defaultdict(list), details["classes"]
    for tested in details["clips"]:
        if tested["clip"] and np.isfinite((clip := Clip(*tested["clip"])).end_s):
            span = Segment("action", clip.hand or None, clip.start_s, clip.end_s, "")
            best = tested["scores"].argmax()
            found = span._replace(label=classes[best], score=float(tested["scores"][best]))
            by_video[clip.video].append((span._replace(label=classes[tested["label"]]), found))
    return [
        {
            "name": str(video),
            "duration_s": max(true.end_s for true, _ in pairs),
            "truth": [true for true, _ in pairs if true.label != BACKGROUND],
            "predicted": [found for _, found in pairs if found.label != BACKGROUND],
        }
        for video, pairs in by_video.items()
        if len(pairs) > 1
    ]


def recognition_parts(details: Mapping[str, Any]) -> dict[str, Any]:
    clips, counts = details["clips"], details["confusion"]
    labels = np.array([clip["label"] for clip in clips])
    shaded = [confusion_table(counts, details["classes"], "Clips", details["opposite_ids"])]
    figures, tables = _prior_analysis(details, labels) if "priors" in clips[0] else ([], [])
    if "motion_gates" in clips[0]:
        shaded.append(_gates(details, labels))
    if "motion_embedding" in clips[0] and len(clips) > 5:
        figures += _embedding(details, labels)
    pairs = [_pair(details, *pair) for pair in most_confused(counts)]
    return {"shaded": shaded, "pairs": pairs, "figures": figures, "tables": tables}
