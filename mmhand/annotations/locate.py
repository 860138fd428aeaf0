"""Finds the videos and images that annotations name, and never a namesake in their place."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mmhand.annotations.media_names import UPLOAD_PREFIX, is_stock_name, upload_key
from mmhand.annotations.scanning import files_below

_DRIVE_OR_URL = re.compile(r"\w+:")
# Folders that say what kind of file they hold, and not whose.
_PLAIN_FOLDERS = re.compile(r"videos?|movies|images?|imgs?|frames|media|data|default|clips|raw")


class Wanted(NamedTuple):
    """`name` as the annotations spell it, relative to `base` unless it is absolute."""

    base: Path
    name: Path

    @classmethod
    def at(cls, path: Path, base: Path) -> "Wanted":
        return cls(base, path.relative_to(base) if path.is_relative_to(base) else path.absolute())

    @property
    def path(self) -> Path:
        return self.base / self.name

    @property
    def folders(self) -> list[str]:
        """From the innermost outwards. An upload's folder is the server's, and says nothing."""
        return [] if UPLOAD_PREFIX.match(self.name.name) else _folders(self.name)

    @property
    def is_foreign(self) -> bool:
        """Whether it is a path on another machine."""
        rooted = self.name.is_absolute() or _DRIVE_OR_URL.match(str(self.name))
        return bool(rooted) and not os.path.isdir(self.path.parent)


class Match(NamedTuple):
    """`path` is None where there is none; `note` is then the cause, and otherwise a doubt."""

    path: Path | None
    note: str = ""
    by_name_alone: bool = False
    has_namesakes: bool = True


def _plain(text: str) -> str:
    # macOS stores accents apart from their letters.
    return unicodedata.normalize("NFC", text).casefold()


def _folders(path: Path) -> list[str]:
    return [_plain(part) for part in path.parent.parts[::-1] if part not in ("..", path.anchor)]


class _File(NamedTuple):
    path: Path
    folders: list[str]
    depth: int  # below the folder that was searched

    def shared(self, folders: Sequence[str]) -> int:
        return [*(a == b for a, b in zip(self.folders, folders)), False].index(False)


class _Index:
    def __init__(self, roots: Sequence[Path], is_media: Callable[[Path], bool]) -> None:
        self.by_key: dict[str, list[_File]] = defaultdict(list)
        self.folder_names: set[str] = set()
        self.where = " or ".join(map(str, roots))
        seen = set()
        for root in roots:
            for path in filter(is_media, files_below(root)):
                if (whole := Path(os.path.abspath(path))) not in seen:
                    seen.add(whole)
                    file = _File(path, _folders(whole), len(path.relative_to(root).parts) - 1)
                    self.by_key[upload_key(_plain(path.name))].append(file)
                    self.folder_names.update(file.folders[: file.depth])

    def namesakes(self, name: str) -> list[_File]:
        found = self.by_key.get(upload_key(name := _plain(name)), [])
        if not found and UPLOAD_PREFIX.match(name):
            return self.by_key.get(upload_key(UPLOAD_PREFIX.sub("", name)), [])
        return [file for file in found if _plain(file.path.name) == name] or found


class MediaFinder:
    """Searches `folders`, or without any, the `base` of what is wanted."""

    def __init__(self, folders: Sequence[Path], is_media: Callable[[Path], bool]) -> None:
        self._given, self._is_media = tuple(folders), is_media
        self._indexes: dict[tuple[Path, ...], _Index] = {}

    def find_all(self, wanted: Iterable[Wanted]) -> dict[Wanted, Match]:
        """Together, since each path tells what the others cannot mean."""
        wanted = list(dict.fromkeys(wanted))
        named = {folder for each in wanted for folder in each.folders}
        matches = {each: self._find(each, named) for each in wanted}
        claims: dict[str, dict[Path | None, Wanted]] = defaultdict(dict)
        for each, (path, _, by_name_alone, _) in matches.items():
            if path:
                claims[os.path.abspath(path)][each.name if by_name_alone else None] = each
        for each, (path, _, by_name_alone, _) in matches.items():
            if path and by_name_alone:
                rivals = (r for n, r in claims[os.path.abspath(path)].items() if n != each.name)
                if rival := next(rivals, None):
                    cause = f"{each.name} is missing: {path} may as well be {rival.name}"
                    matches[each] = Match(None, cause)
        return matches

    def _find(self, wanted: Wanted, named: set[str]) -> Match:
        if os.path.exists(wanted.path):
            return Match(wanted.path)
        roots = self._given or (wanted.base,)
        if roots not in self._indexes:
            self._indexes[roots] = _Index(roots, self._is_media)
        index, folders = self._indexes[roots], wanted.folders
        if not (files := index.namesakes(wanted.name.name)):
            return Match(None, f"{wanted.name} is not in {index.where}", has_namesakes=False)
        shared = max(file.shared(folders) for file in files)
        file, *others = (each for each in files if each.shared(folders) == shared)
        if others:
            return Match(None, f"{wanted.name} could be {file.path} or {others[0].path}")
        if not folders or (shared and shared >= min(len(folders), file.depth)):
            if not shared or not self._contradicts(wanted, file, shared, named):
                return Match(file.path, by_name_alone=not shared)
        elif self._may_have_moved(wanted, file, shared, index) and not self._contradicts(
            wanted, file, shared, named
        ):
            doubt = f"{file.path} is taken for {wanted.name}" * bool(file.depth)
            return Match(file.path, doubt, by_name_alone=True)
        return Match(None, f"{wanted.name} is missing; {file.path} is in another folder")

    @staticmethod
    def _contradicts(wanted: Wanted, file: _File, shared: int, named: set[str]) -> bool:
        """Whether the annotations know the file's folder as another than the wanted one."""
        if shared >= min(len(wanted.folders), len(file.folders)):
            return False
        other = file.folders[shared]
        return other in named and other not in wanted.folders and not _is_plain_folder(other)

    def _may_have_moved(self, wanted: Wanted, file: _File, shared: int, index: _Index) -> bool:
        theirs, ours = wanted.folders[shared], [*file.folders, ""][shared]
        if not (wanted.is_foreign or (self._given and not file.depth)):
            return False
        if _is_plain_folder(theirs):
            return True
        if theirs in index.folder_names:  # that folder is here, without this file
            return False
        is_flat_export = wanted.is_foreign and not file.depth
        return is_flat_export or _is_plain_folder(ours) or not is_stock_name(wanted.name.stem)


def _is_plain_folder(name: str) -> bool:
    return _PLAIN_FOLDERS.fullmatch(name) is not None
