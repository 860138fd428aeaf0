"""What our metrics share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mmengine.evaluator import BaseMetric

from mmhand.files import PathLike, write_csv
from mmhand.outputs import Outputs
from mmhand.written import HIDDEN_FOLDER


class TabulatingMetric(BaseMetric):
    """A metric that also writes tables.

    Args:
        out_dir: where to write them. `mmhand test` always takes its work folder.

    Attributes:
        tables: the names of their files.
        details: what the report needs from the last evaluation.
    """

    tables: tuple[str, ...] = ()

    def __init__(self, *, out_dir: PathLike | None = None, **stock_options: Any) -> None:
        super().__init__(**stock_options)
        self.out_dir = out_dir
        self.details: dict[str, Any] = {}

    def write_table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        if self.out_dir and HIDDEN_FOLDER in Path(self.out_dir).parts:  # `mmhand test` moves it in
            write_csv(Path(self.out_dir, name), header, rows)
        elif self.out_dir:
            with (
                Outputs(self.out_dir) as outputs,
                outputs.file(Path(self.out_dir, name)) as partial,
            ):
                write_csv(partial, header, rows)
