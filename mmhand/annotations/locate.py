"""Finds the videos and images that a labelling tool's export names."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from mmhand.annotations.readers.label_studio import UPLOAD_PREFIX


class MediaIndex:
    """The files below some folders, by name. An export's own paths belong to another machine."""

    def __init__(self, folders: Iterable[Path], is_media: Callable[[Path], bool]) -> None:
        self.folders = list(folders)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for folder in self.folders:
            for path in sorted(filter(is_media, folder.rglob("*"))):
                self._by_name[_key(path.name)].append(path)

    def find(self, name: str) -> Path:
        """Among files of one name, the one whose folders match best. Raises ValueError."""
        wanted = Path(name)
        found = self._by_name.get(_key(wanted.name))
        found = found or self._by_name.get(_key(UPLOAD_PREFIX.sub("", wanted.name)))
        if not found:
            raise ValueError(f"{wanted.name} is not in {' or '.join(map(str, self.folders))}")
        shared = {path: _shared_folders(path, wanted) for path in found}
        best = [path for path in shared if shared[path] == max(shared.values())]
        if len(best) > 1:
            raise ValueError(f"{name} could be {best[0]} or {best[1]}")
        return best[0]


def _key(name: str) -> str:
    # An upload's spaces become underscores, and cameras and people differ on letter case.
    return name.casefold().replace(" ", "_")


def _shared_folders(path: Path, wanted: Path) -> int:
    same = [a == b for a, b in zip(path.parts[-2::-1], wanted.parts[-2::-1])]
    return [*same, False].index(False)
