"""The folder that `predict` and `motion` fill: which result is whose, and which are finished."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mmhand.errors import InputError
from mmhand.media.fingerprint import fingerprint
from mmhand.media.poses import POSE_SUFFIX
from mmhand.outputs import Outputs, Owner
from mmhand.results.result_files import RESULT_FILE, read_summary
from mmhand.results.sources import Source
from mmhand.written import HIDDEN_FOLDER, is_in_a_result


class Result:
    """One input's folder. What it was made from is noted with its ``predictions.json``."""

    def __init__(self, outputs: Outputs, name: str) -> None:
        self.outputs, self.name, self.folder = outputs, name, outputs.root / name
        self.poses = self.folder / f"{name}{POSE_SUFFIX}"
        self.note: dict[str, Any] = outputs.note(self.folder / RESULT_FILE) or {}

    def summary(self) -> dict[str, Any]:
        return read_summary(self.folder / RESULT_FILE)

    def place_of(self, source: Source) -> str:
        """Its path from here, which stays true if both are moved together."""
        return os.path.relpath(source.path.resolve(), self.folder.resolve())

    def is_from_the_place_of(self, source: Source) -> bool:
        if self.note:
            return self.note["place"] == self.place_of(source)
        with suppress(InputError, OSError):  # a result of version 0.1.0 has no note
            return Path(self.summary()["source"]).resolve() == source.path.resolve()
        return False

    def has_the_content_of(self, source: Source) -> bool:
        return bool(self.note) and self.note["content"] == _content(source)

    def is_free(self) -> bool:
        """Whether it is absent, or holds only what an interrupted run of ours left."""
        if not self.folder.is_dir():
            return not os.path.lexists(self.folder)
        left = self._files()
        return all(p.name != RESULT_FILE and self.outputs.owner(p) is Owner.MMHAND for p in left)

    def _files(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if name != HIDDEN_FOLDER]
            yield from (Path(parent, name) for name in names)

    def is_finished(self, source: Source, settings: str) -> bool:
        made_from = self.note.get("settings"), self.note.get("content"), self.note.get("place")
        return made_from == (settings, _content(source), self.place_of(source)) and all(
            (self.folder / name).exists() for name in self.note["files"]
        )

    def earlier_files(self) -> list[Path]:
        """All of mmhand's that are here, but for the poses, which clip lists may name."""
        ours = (Owner.MMHAND, Owner.EDITOR)
        files = (path for path in self._files() if path != self.poses and is_in_a_result(path))
        return [path for path in files if self.outputs.owner(path) in ours]

    @contextmanager
    def rewritten(self, source: Source, settings: str, errors: list[InputError]) -> Iterator[Path]:
        """Yield an empty folder to fill, whose files then take the place of the earlier ones.

        `errors`, as it is by the end, holds those of the single images that were left out.
        """
        earlier = self.earlier_files()
        self.outputs.check(*earlier)
        note: dict[str, Any] = {
            "settings": settings,
            "content": _content(source),
            "place": self.place_of(source),
        }
        notes = {self.folder / RESULT_FILE: note}
        with self.outputs.staged(replacing=earlier, notes=notes) as stage:
            (folder := stage / self.name).mkdir()
            yield folder
            names = [path.name for path in folder.iterdir()]
            note.update(files=names, errors=list(map(str, errors)))
        self.note = note


def _content(source: Source) -> str:
    return fingerprint(source.images[0] if source.images else source.path)


def assign_results(outputs: Outputs, sources: Sequence[Source]) -> list[Result]:
    """Each input's earlier result, or else a free folder. Other inputs of its name are numbered."""
    present = sorted(path.name for path in outputs.root.iterdir() if path.is_dir())
    namesakes: dict[str, list[Result]] = {}
    for result in (Result(outputs, name) for name in present if name != HIDDEN_FOLDER):
        for stem in {result.name, re.sub(r"_[0-9]+$", "", result.name)}:
            namesakes.setdefault(stem, []).append(result)

    assigned: dict[int, Result] = {}
    taken: set[str] = set()

    def assign(index: int, options: Iterator[Result]) -> None:
        result = next((each for each in options if each.name.casefold() not in taken), None)
        if result:
            assigned[index] = result
            taken.add(result.name.casefold())

    for is_its in (Result.is_from_the_place_of, Result.has_the_content_of):
        for index, source in enumerate(sources):
            if index not in assigned:
                assign(index, (r for r in namesakes.get(source.name, ()) if is_its(r, source)))
    # On a disk that ignores letter case, Take and take are one folder.
    spelt = {name.casefold(): name for name in present}
    for index, source in enumerate(sources):
        if index not in assigned:
            numbered = (f"{source.name}_{number}" for number in itertools.count(2))
            names = itertools.chain([source.name], numbered)
            results = (Result(outputs, n) for n in names if spelt.get(n.casefold(), n) == n)
            assign(index, filter(Result.is_free, results))
    return [assigned[index] for index in range(len(sources))]
