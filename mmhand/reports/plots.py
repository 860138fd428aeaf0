"""Matplotlib figures. Labels are users' text, so none is read as mathematics."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mmhand.motion.strokes import Bout, HandCurves
from mmhand.reports.drawing import COLOURS, ORANGE

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MAX_LABEL = 34


@contextmanager
def _png(buffer: Any, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        figure.savefig(buffer, format="png")


def data_uri(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _short(names: Sequence[str]) -> list[str]:
    return [name if len(name) <= _MAX_LABEL else name[: _MAX_LABEL - 1] + "…" for name in names]


def plot_motion(
    path: Path, times_s: np.ndarray, curves: Mapping[str, HandCurves], bouts: Sequence[Bout]
) -> None:
    """A row for each hand and kind of motion: grey where it was not seen, tinted over its bouts."""
    with _png(path, 10, 6.5) as figure:
        rows = iter(figure.subplots(4, sharex=True))
        for hand, both in curves.items():
            for motion, curve in zip(("twist", "circle"), both):
                axes, colour = next(rows), COLOURS[hand]
                axes.plot(times_s, curve, color=colour, linewidth=1.2)
                whole_height = axes.get_xaxis_transform()
                axes.fill_between(
                    times_s,
                    0,
                    1,
                    np.isnan(curve),
                    color="0.88",
                    linewidth=0,
                    transform=whole_height,
                )
                own = [bout for bout in bouts if (bout.hand, bout.motion) == (hand, motion)]
                spans = [(bout.start_s, bout.end_s - bout.start_s) for bout in own]
                axes.broken_barh(
                    spans, (0, 1), color=colour, alpha=0.18, linewidth=0, transform=whole_height
                )
                # A fixed least range, or a still hand's jitter would fill the plot.
                low, high = np.nanmin([*curve, -90]), np.nanmax([*curve, 90])
                axes.set_ylim(low * 1.1, high * 1.1)
                axes.set_ylabel(f"{hand} {'rotation' if motion == 'twist' else 'direction'} (°)")
        axes.set_xlabel("time (s)")
        axes.margins(x=0)
        figure.suptitle(
            "Up is clockwise. Grey: the hand, or for rotation its joints, could not be seen. Tinted: a bout.",
            fontsize=10,
        )


def plot_confusion(counts: np.ndarray, classes: Sequence[str], opposite: Sequence[int]) -> str:
    buffer, side = io.BytesIO(), min(3.4 + 0.22 * len(classes), 12)
    with _png(buffer, side + 0.4, side) as figure:
        axes = figure.subplots()
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(classes)), _short(classes), rotation=45, ha="right")
        axes.set_yticks(range(len(classes)), _short(classes))
        axes.set(xlabel="predicted", ylabel="true")
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
        for row, column in enumerate(opposite):
            if column >= 0:
                axes.add_patch(
                    Rectangle(
                        (column - 0.47, row - 0.47), 0.94, 0.94, fill=False, color=ORANGE, lw=1.8
                    )
                )
    return data_uri(buffer.getvalue())


def plot_rocs(curves: Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]) -> str:
    """For each prior, for each pair, the false and true positive rates."""
    buffer = io.BytesIO()
    with _png(buffer, 7.4, 3.5) as figure:
        for axes, (prior, by_pair) in zip(figure.subplots(1, 2), curves.items()):
            lines = [axes.plot(*rates, linewidth=1.8, alpha=0.85)[0] for rates in by_pair.values()]
            axes.plot([0, 1], [0, 1], ":", color="0.6")
            axes.set(
                title=f"{prior} prior", xlabel="false positive rate", ylabel="true positive rate"
            )
            axes.legend(lines, _short(list(by_pair)), loc="lower right", fontsize=8)
    return data_uri(buffer.getvalue())


def plot_gates(gates: np.ndarray, classes: Sequence[str], priors: Sequence[str]) -> str:
    """`gates` is (classes, priors), from 0 to 1."""
    buffer = io.BytesIO()
    with _png(buffer, 4.2, min(1.4 + 0.28 * len(classes), 12)) as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(gates, cmap="viridis", aspect="auto"), label="mean gate")
        axes.set_xticks(range(len(priors)), priors)
        axes.set_yticks(range(len(classes)), _short(classes))
    return data_uri(buffer.getvalue())


def plot_embedding(points: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> str:
    buffer, present = io.BytesIO(), np.unique(labels)
    with _png(buffer, 6.2, max(3.6, min(0.19 * len(present), 12))) as figure:
        axes = figure.subplots()
        dots = [
            axes.scatter(
                points[labels == label, 0],
                points[labels == label, 1],
                s=22,
                marker="osv^D"[index // 10 % 5],
            )
            for index, label in enumerate(present)
        ]
        axes.set(xticks=[], yticks=[])
        figure.legend(
            dots, _short([classes[label] for label in present]), loc="outside right center"
        )
    return data_uri(buffer.getvalue())
