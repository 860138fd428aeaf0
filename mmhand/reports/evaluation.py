"""The report's section for a test run, from the details that our metrics keep."""

import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mmhand.errors import InputError
from mmhand.labels.triplets import RARE_BOXES, REGIONS, Triplet, parse_triplet
from mmhand.reports import plots
from mmhand.reports.page import Section
from mmhand.reports.sample_pictures import clip_strip, frame_twice, regions_by_image
from mmhand.results.regions import DetectedRegion, box_ious

_MISTAKES_SHOWN = 6
_TSNE_MAX_CLIPS = 2000
_PRIORS = ("rotation", "direction")
_FREQUENCIES = (
    (0, "never seen"),
    (RARE_BOXES - 1, f"1 to {RARE_BOXES - 1} boxes"),
    (99, f"{RARE_BOXES} to 99"),
    (np.inf, "100 or more"),
)

Table = tuple[str, Sequence[str], list[list[Any]]]


def _section(title: str, metrics: Mapping[str, Any], **parts: Any) -> Section:
    scores = {key.rpartition("/")[2].replace("_", " "): value for key, value in metrics.items()}
    scores = {name: value for name, value in scores.items() if isinstance(value, float)}
    empty: Section = {"figures": [], "tables": [], "mistakes": []}
    return {**empty, **parts, "template": "evaluation.html", "title": title, "scores": scores}


def _inline(draw: Callable[[], np.ndarray]) -> str | None:
    """None where the pictures are not at hand, as for a model that reads poses alone."""
    buffer = io.BytesIO()
    try:
        Image.fromarray(draw()).save(buffer, "jpeg", quality=85)
    except InputError:
        return None
    return plots.data_uri(buffer.getvalue(), "jpeg")


def _ap_table(
    title: str, rows: Sequence[Sequence[Any]], group_of: Callable[[str], str | None]
) -> Table:
    groups = defaultdict(list)
    for name, boxes, ap, _ in rows:
        groups[group_of(name)].append((boxes, ap))
    groups.pop(None, None)
    table = [
        [group, len(own), sum(b for b, _ in own), float(np.mean([ap for _, ap in own]))]
        for group, own in groups.items()
    ]
    return (
        f"AP by {title}",
        (title, "classes", "boxes", "AP"),
        sorted(table, key=lambda row: -row[2]),
    )


def _detection_error(truth: Sequence[DetectedRegion], found: Sequence[DetectedRegion]) -> float:
    """One for each region that is missed or misnamed, and its score for each that is invented."""
    overlaps = box_ious(*(np.reshape([r.box for r in each], (-1, 4)) for each in (truth, found)))
    alike = [[(a.coarse, a.fine) == (b.coarse, b.fine) for b in found] for a in truth]
    right = (overlaps >= 0.5) & np.reshape(alike, overlaps.shape).astype(bool)
    return (~right.any(1)).sum() + sum(r.score for r, ok in zip(found, right.any(0)) if not ok)


def detection_section(metrics: Mapping[str, Any], details: Mapping[str, Any]) -> Section:
    rows, trained = details["per_class"], details["training_boxes"]

    def frequency(name: str) -> str | None:
        bands = (band for most, band in _FREQUENCIES if trained.get(name, 0) <= most)
        return None if name in REGIONS or not trained else next(bands)

    tables = [
        _ap_table("granularity", rows, lambda name: "coarse" if name in REGIONS else "fine"),
        _ap_table("training frequency", rows, frequency),
        _ap_table("region", rows, lambda name: name if name in REGIONS else None),
        *(
            _ap_table(part, rows, lambda name, part=part: getattr(parse_triplet(name), part, None))  # type: ignore[misc]
            for part in Triplet._fields
        ),
    ]

    judged = [
        (_detection_error(truth, found), path, truth, found)
        for path, truth, found in regions_by_image(details)
    ]

    def mistake(path: Path, *both: list[DetectedRegion]) -> tuple[str | None, str]:
        caption = f"{path.parent.name}/{path.name}: labelled on the left, predicted on the right."
        return _inline(lambda: frame_twice(path, *both)), caption

    worst = sorted((each for each in judged if each[0] > 0), key=lambda each: -each[0])
    # Neighbouring frames of a video make the same mistake, so one of each kind is enough.
    kinds = {
        tuple(sorted(str(r.fine) for r in each[2] + each[3])): each for each in reversed(worst)
    }
    chosen = sorted(kinds.values(), key=lambda each: -each[0])[:_MISTAKES_SHOWN]
    mistakes = [mistake(*each[1:]) for each in chosen]
    return _section("Detection", metrics, tables=[t for t in tables if t[2]], mistakes=mistakes)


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
    caption = (
        "Each prior's final angle alone, with no training. The pair's first action is the positive."
    )
    return [("ROC of each prior", plots.plot_rocs(curves), caption)], [
        ("How well each prior separates a pair", ("pair", "prior", "AUC", "d'"), rows)
    ]


def _motion_figures(details: Mapping[str, Any], labels: np.ndarray) -> list[tuple[str, str, str]]:
    from sklearn.manifold import TSNE

    clips, classes, figures = details["clips"], details["classes"], []
    if "motion_gates" in clips[0]:
        gates, present = np.array([clip["motion_gates"] for clip in clips]), np.unique(labels)
        means = np.array([gates[labels == label].mean(0) for label in present])
        picture = plots.plot_gates(means, [classes[i] for i in present], clips[0]["motion_priors"])
        figures.append(("Gates", picture, "How far each prior is let through, by true action."))
    if "motion_embedding" in clips[0] and len(clips) > 5:
        chosen = np.random.default_rng(0).permutation(len(clips))[:_TSNE_MAX_CLIPS]
        embeddings = np.array([clips[index]["motion_embedding"] for index in chosen])
        if np.ptp(embeddings, axis=0).any():
            points = TSNE(perplexity=min(30, len(chosen) / 5), random_state=0).fit_transform(
                embeddings
            )
            picture = plots.plot_embedding(points, labels[chosen], classes)
            figures.append(
                ("t-SNE of the gated motion embedding", picture, "One point for each clip.")
            )
    return figures


def recognition_section(metrics: Mapping[str, Any], details: Mapping[str, Any]) -> Section:
    if "confusion" not in details:
        return _section("Recognition", {})
    clips, classes = details["clips"], details["classes"]
    labels = np.array([clip["label"] for clip in clips])
    confusion = plots.plot_confusion(details["confusion"], classes, details["opposite_ids"])
    marked = " Outlined: an action taken for its opposite." * bool(details["opposites"])
    figures = [("Confusion matrix", confusion, f"Clips, shaded by their share of the row.{marked}")]
    tables: list[Table] = []
    if "priors" in clips[0]:
        more, tables = _prior_analysis(details, labels)
        figures += more
    figures += _motion_figures(details, labels)

    wrong = [clip for clip in clips if clip["scores"].argmax() != clip["label"]]
    mistakes = [
        (
            _inline(lambda clip=clip: clip_strip(clip["clip"])),  # type: ignore[misc]
            f"{Path(clip['name']).name}: labelled {classes[clip['label']]}, "
            f"predicted {classes[clip['scores'].argmax()]} ({clip['scores'].max():.2f}).",
        )
        for clip in sorted(wrong, key=lambda clip: -clip["scores"].max())[:_MISTAKES_SHOWN]
    ]
    return _section("Recognition", metrics, figures=figures, tables=tables, mistakes=mistakes)
