"""A paper's table as Markdown, with our figures beside the paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# Columns whose key starts so hold seconds of training, and not a score.
COST = "cost/"


def generalisation_gaps(scores: np.ndarray, diagonal: str) -> tuple[np.ndarray, np.ndarray]:
    """The FHA-Kitchens paper's delta (down each column) and delta* (along each row).

    `scores` is (trained, tested). Each is how far the seen groups score above the unseen, and
    `diagonal` says which of the two, "seen" or "unseen", the diagonal is.
    """
    own, others = np.diag(scores), len(scores) - 1
    sign = 1 if diagonal == "seen" else -1
    return sign * (own - (scores.sum(0) - own) / others), sign * (
        own - (scores.sum(1) - own) / others
    )


def _cell(figures: np.ndarray, paper: float | None, digits: int) -> str:
    spread = f" ± {figures.std(ddof=1):.{digits}f}" if len(figures) > 1 else ""
    ours = (
        f"{figures.mean():.{digits}f}{spread}"
        if len(figures) and not np.isnan(figures).all()
        else "not run"
    )
    return ours if paper is None else f"{ours} (paper: {round(paper, 3):g})"


def format_table(
    table: Mapping[str, Any], results: Sequence[tuple[Mapping[str, Any], np.ndarray | None]]
) -> str:
    """`results` pairs each row with its figures (runs, columns), or None."""
    digits, width = 1 if table.get("scale", 100) == 100 else 3, len(table["columns"])
    lines = [["", *table["columns"], "runs"]]
    for row, figures in results:
        figures = np.empty((0, width)) if figures is None else figures
        cells = [
            _cell(own, paper, 0 if key.startswith(COST) else digits)
            for key, own, paper in zip(
                table["columns"].values(), figures.T, row.get("paper") or [None] * width
            )
        ]
        lines.append([row["name"], *cells, str(len(figures))])
    finished = [figures for _, figures in results if figures is not None]
    if "deltas" in table and len(finished) == width:
        by_run = np.array(
            [generalisation_gaps(run, table["deltas"]) for run in np.stack(finished, 1)]
        )
        papers = generalisation_gaps(
            np.array([row["paper"] for row, _ in results]), table["deltas"]
        )
        columns, rows = (
            [_cell(by_run[:, i, j], round(papers[i][j], 2), digits) for j in range(width)]
            for i in (0, 1)
        )
        for line, cell in zip(lines, ["Δ*", *rows]):
            line.insert(-1, cell)
        lines.append(["Δ", *columns, "", ""])
    lines.insert(1, ["---"] * len(lines[0]))
    body = "\n".join("| " + " | ".join(line) + " |" for line in lines)
    note = "Ours: mean ± standard deviation over folds and seeds."
    if any(row.get("paper") for row, _ in results):
        note += " In brackets: the paper's own figure."
    return f"{table['title']}\n\n{body}\n\n{note}\n"
