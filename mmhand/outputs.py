"""The one way in which a command writes: never over an input, or over a file that is not mmhand's.

Each folder that gets a file has a hidden ``.mmhand`` folder, with its lock, the files that are
still being written, and the record of what mmhand wrote there.
"""

import enum
import itertools
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import filelock

from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.written import HIDDEN_FOLDER, Record, content_digest, is_page, looks_like_ours

_RETRY_S = 0.1
_log = logging.getLogger(__name__)
_enclosing: ContextVar["Outputs | None"] = ContextVar("outputs", default=None)


class Owner(enum.Enum):
    NOBODY = enum.auto()  # there is no such file
    MMHAND = enum.auto()
    EDITOR = enum.auto()  # mmhand wrote it, and someone may have changed it since
    USER = enum.auto()
    INPUT = enum.auto()


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for every link to a file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[bool]:
    """Yields whether this is the outermost hold. Folders that it made are removed if unused."""
    hidden = folder / HIDDEN_FOLDER
    made = [path for path in (hidden, *hidden.parents) if not path.exists()]
    lock = filelock.FileLock(hidden.resolve() / "lock", is_singleton=True)
    for attempt in itertools.count():
        # Made each time: a writer that wrote nothing takes the folder away again.
        hidden.mkdir(parents=True, exist_ok=True)
        with suppress(filelock.Timeout, FileNotFoundError):
            lock.acquire(blocking=False)
            break
        if not wait:
            raise InputError(
                f"{folder}: another mmhand command is writing there. Let it finish, or choose "
                "another folder."
            )
        if not attempt:
            _log.warning("%s: waiting for another mmhand command to finish writing there", folder)
        time.sleep(_RETRY_S)
    try:
        yield lock.lock_counter == 1
    finally:
        with suppress(OSError):
            if made and set(os.listdir(hidden)) <= {"lock"}:
                (hidden / "lock").unlink(missing_ok=True)
                for path in made:
                    path.rmdir()
        lock.release()


class Outputs:
    """The folder `root`, which no other command can write in until the ``with`` block ends.

    A file is replaced only if mmhand wrote it and nobody has changed it since. Every path that
    the methods take lies at or below `root`.

    Args:
        inputs: files that the command reads. Those of an enclosing Outputs count too.
        overwrite: also replace mmhand's files that were changed.
        wait: wait for another writer; False refuses at once.
    """

    def __init__(
        self,
        root: PathLike,
        *,
        inputs: Iterable[PathLike | None] = (),
        overwrite: bool = False,
        wait: bool = True,
    ) -> None:
        self.root, self.overwrite, self._wait = Path(root), overwrite, wait
        enclosing = _enclosing.get()
        self._inputs: set[tuple[int, int] | None] = set(enclosing._inputs if enclosing else ())
        self._records: dict[Path, Record] = {}
        self._stack = ExitStack()
        self.protect(inputs)

    def __enter__(self) -> "Outputs":
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: is a file, and the output needs a folder")
        if self._stack.enter_context(_locked(self.root, self._wait)):
            for left_by_a_kill in (self.root / HIDDEN_FOLDER).glob("partial-*"):
                shutil.rmtree(left_by_a_kill)
        self._stack.callback(_enclosing.reset, _enclosing.set(self))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.close()

    def protect(self, inputs: Iterable[PathLike | None]) -> None:
        """Add to the files that the command reads."""
        self._inputs.update(_identity(path) for path in inputs if path)

    def _record(self, folder: Path) -> Record:
        if folder not in self._records or not self._records[folder].is_current:
            self._records[folder] = Record(folder)
        return self._records[folder]

    def owner(self, path: Path) -> Owner:
        if not os.path.lexists(path):
            return Owner.NOBODY
        if path.exists() and _identity(path) in self._inputs:
            return Owner.INPUT
        digests = self._record(path.parent).digests(path.name)
        if digests and content_digest(path) in digests:
            return Owner.MMHAND
        if path.is_symlink() or not path.is_file():
            return Owner.USER
        if not digests and is_page(path):
            return Owner.MMHAND
        return Owner.EDITOR if digests or looks_like_ours(path) else Owner.USER

    def note(self, path: Path) -> Any:
        """What was noted when mmhand wrote this file; None if nothing, or if the file is gone."""
        return self._record(path.parent).note(path.name) if path.exists() else None

    def _refusals(self, paths: Iterable[Path], edited_too: bool) -> list[str]:
        """A file that no flag would free comes first, so that no message advises one in vain."""
        final, edited = [], []
        for path in paths:
            owner = self.owner(path)
            blocker = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if owner is Owner.INPUT:
                final.append(f"{path}: is an input, and is never replaced; choose another folder")
            elif owner is Owner.USER or not blocker.is_dir():
                final.append(
                    f"{path if owner is Owner.USER else blocker}: is in the way, and is not "
                    "mmhand's; move it, or choose another folder"
                )
            elif owner is Owner.EDITOR and not edited_too:
                edited.append(
                    f"{path}: may have been changed since mmhand wrote it; --overwrite replaces it"
                )
        return final or edited

    def may_write(self, path: Path) -> bool:
        return not self._refusals([path], self.overwrite)

    def check(self, *paths: Path, edited_too: bool = False) -> None:
        """Refuse before the work, and not after it, if one of these could not be written."""
        if refusals := self._refusals(paths, edited_too or self.overwrite):
            more = f" ({len(refusals) - 1} more files likewise)" * (len(refusals) > 1)
            raise InputError(refusals[0] + more)

    def remove(self, *paths: Path) -> None:
        """Delete those that could be replaced, and leave the others."""
        for path in paths:
            if self.may_write(path):
                path.unlink(missing_ok=True)

    @contextmanager
    def staged(
        self,
        *,
        replacing: Iterable[Path] = (),
        notes: Mapping[Path, Any] | None = None,
        edited_too: bool = False,
    ) -> Iterator[Path]:
        """Yield an empty stand-in for `root`. At the end all its files move in, or none does.

        Args:
            replacing: files of an earlier run, which go even if nothing takes their place.
            notes: plain data to keep with some files. Those move last, so that a note can
                vouch for the whole set.
            edited_too: the new files take in the changes that people made to the old ones.
        """
        notes = notes or {}
        (self.root / HIDDEN_FOLDER).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="partial-", dir=self.root / HIDDEN_FOLDER) as name:
            yield (stage := Path(name))
            files = (path for path in stage.rglob("*") if path.is_symlink() or path.is_file())
            moves = {self.root / path.relative_to(stage): path for path in files}
            digests = {target: content_digest(path) for target, path in moves.items()}
            same = {target for target in moves if content_digest(target) == digests[target]}
            self.check(*sorted(moves.keys() - same), edited_too=edited_too)
            self.remove(*(path for path in replacing if path not in moves))
            for target in sorted(moves, key=lambda path: (path in notes, path)):
                if target not in same:
                    self._move_in(moves[target], target, digests[target], notes.get(target))
                elif self.owner(target) in (Owner.MMHAND, Owner.EDITOR):
                    with _locked(target.parent, self._wait):
                        record = self._record(target.parent)
                        record.add(target.name, digests[target], notes.get(target))

    @contextmanager
    def file(self, path: Path, *, note: Any = None, edited_too: bool = False) -> Iterator[Path]:
        """`staged` for one file: yield the name to write it under."""
        with self.staged(notes={path: note}, edited_too=edited_too) as stage:
            partial = stage / path.relative_to(self.root)
            partial.parent.mkdir(parents=True, exist_ok=True)
            yield partial

    def _move_in(self, partial: Path, target: Path, digest: str | None, note: Any) -> None:
        with _locked(target.parent, self._wait):
            # The folder may be a link to another disk, and only a rename is whole or nothing.
            arrived = Path(shutil.move(partial, target.parent / HIDDEN_FOLDER / "arriving"))
            # Recorded first: after a kill, the old file and the new one are both known as ours.
            self._record(target.parent).add(target.name, digest, note)
            arrived.replace(target)
