"""Lists the user's files below a folder, without hidden ones or what `prepare` made of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from mmhand.media.images import natural_order
from mmhand.written import looks_like_ours

# Besides hidden files: Office's lock files, and what macOS adds to an archive.
_NOT_THE_USERS = (".", "~$", "__MACOSX")


def holds_prepared_boxes(folder: Path) -> bool:
    return any(looks_like_ours(folder / name) for name in ("train.json", "val.json"))


def files_below(root: Path) -> Iterator[Path]:
    """Links to folders are followed, each folder once."""
    seen = set()
    for name, subfolders, names in os.walk(root, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        if "images" in subfolders and folder != root and holds_prepared_boxes(folder):
            subfolders.remove("images")  # copies, which would pass for their originals
        subfolders[:] = sorted(each for each in subfolders if not each.startswith(_NOT_THE_USERS))
        files = (folder / each for each in names if not each.startswith(_NOT_THE_USERS))
        yield from sorted(files, key=natural_order)
