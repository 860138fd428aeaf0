"""Matplotlib figures. None holds users' text: the page sets that, in the browser's fonts."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from mmhand.motion.strokes import Bout, HandCurves
from mmhand.reports.drawing import COLOURS

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def _png(buffer: Any, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        figure.savefig(buffer, format="png")


def data_uri(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _colour(index: int) -> str:
    return to_hex(matplotlib.colormaps["tab10"](index % 10))


def legend(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each name with its colour. A figure calls it by its place in this list, from 1."""
    return [(name, _colour(index)) for index, name in enumerate(names)]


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


def plot_rocs(curves: Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]) -> str:
    """For each prior, for each pair, the false and true positive rates."""
    buffer = io.BytesIO()
    with _png(buffer, 7.4, 3.5) as figure:
        for axes, (prior, by_pair) in zip(figure.subplots(1, 2), curves.items()):
            for index, rates in enumerate(by_pair.values()):
                axes.plot(*rates, linewidth=1.8, alpha=0.85, color=_colour(index))
            axes.plot([0, 1], [0, 1], ":", color="0.6")
            axes.set(
                title=f"{prior} prior", xlabel="false positive rate", ylabel="true positive rate"
            )
    return data_uri(buffer.getvalue())


def plot_embedding(points: np.ndarray, groups: np.ndarray) -> str:
    """`points` is (N, 2), and `groups` (N,) counts from 0."""
    buffer = io.BytesIO()
    with _png(buffer, 5.5, 4) as figure:
        axes = figure.subplots()
        for index in range(groups.max() + 1):
            own = points[groups == index]
            axes.scatter(own[:, 0], own[:, 1], s=22, color=_colour(index), alpha=0.7, linewidth=0)
            central = own[np.linalg.norm(own - np.median(own, 0), axis=1).argmin()]
            axes.annotate(str(index + 1), central, fontsize=11, fontweight="bold")
        axes.set(xticks=[], yticks=[])
    return data_uri(buffer.getvalue())
