"""Which classes are taken for which, as a shaded table and as a list of pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_PAIRS_SHOWN = 8
_CLASSES_SHOWN = 80


def _mistakes(amounts: np.ndarray) -> np.ndarray:
    return amounts * (1 - np.eye(len(amounts)))


def confusion_table(
    amounts: np.ndarray, classes: Sequence[str], unit: str, opposite: Sequence[int] = ()
) -> dict[str, Any]:
    """`amounts` is (true, predicted). Of very many classes, it keeps the most confused."""
    wrong, used = _mistakes(amounts), np.flatnonzero(amounts.sum(0) + amounts.sum(1)).tolist()
    kept = sorted(sorted(used, key=lambda i: -wrong[i].sum() - wrong[:, i].sum())[:_CLASSES_SHOWN])
    shares = amounts / np.maximum(amounts.sum(1, keepdims=True), 1e-9)
    pairs = {(row, column) for row, column in enumerate(opposite) if column >= 0}

    def cell(row: int, column: int) -> tuple[str, float, str]:
        amount = amounts[row, column]
        text = f"{amount:.1f}" if amount % 1 and amount < 10 else f"{amount:.0f}"
        marks = ["wrong"] * (row != column) + ["opposite"] * ((row, column) in pairs)
        return text if float(text) else "", shares[row, column], " ".join(marks)

    caption = f"{unit}, shaded by their share of the row: blue is right, and red is wrong."
    caption += " Outlined: an action taken for its opposite." * bool(pairs)
    if len(kept) < len(used):
        caption += f" These are the {len(kept)} most confused of {len(used)} classes."
    return {
        "title": "Confusion matrix",
        "caption": caption,
        "corner": "true ↓, predicted →",
        "columns": [classes[column] for column in kept],
        "rows": [(classes[row], [cell(row, column) for column in kept]) for row in kept],
    }


def most_confused(amounts: np.ndarray) -> list[tuple[int, int]]:
    """(true, predicted), the largest first."""
    wrong = _mistakes(amounts)
    largest = np.argsort(-wrong, axis=None, kind="stable")[:_PAIRS_SHOWN].tolist()
    return [divmod(index, len(wrong)) for index in largest if wrong.flat[index]]
