"""Knows the files that mmhand wrote: by a folder's record, or failing that by their content."""

import functools
import hashlib
import json
import os
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmhand.files import write_text

HIDDEN_FOLDER = ".mmhand"


def content_digest(path: Path) -> str | None:
    """Of a file's bytes, or of where a link points; None for anything else."""
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:32]


class Record:
    """One folder's ``written.jsonl``: a line of name, digest and note for each file written."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / HIDDEN_FOLDER / "written.jsonl"
        self._version = self._current_version()
        lines = self._path.read_bytes().splitlines() if self._version else []
        self._entries: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._lines = len(lines)
        for line in lines:
            with suppress(ValueError, TypeError):  # a kill may have cut a line short
                self._remember(*json.loads(line))

    def _current_version(self) -> tuple[int, int] | None:
        status = self._path.stat() if self._path.is_file() else None
        return status and (status.st_mtime_ns, status.st_size)

    def _remember(self, name: str, digest: Any, note: Any) -> None:
        self._entries[name] = [*self._entries[name][-1:], (digest, note)]

    @property
    def is_current(self) -> bool:
        return self._version == self._current_version()

    def digests(self, name: str) -> list[str]:
        return [digest for digest, _ in self._entries.get(name, ())]

    def note(self, name: str) -> Any:
        """That of the version which is there; of the last one, if it has been changed."""
        notes = dict(self._entries.get(name, ()))
        if len(notes) > 1 and (digest := content_digest(self._folder / name)) in notes:
            return notes[digest]
        return next(reversed(notes.values()), None)

    def add(self, name: str, digest: str | None, note: Any) -> None:
        if self._entries[name][-1:] == [(digest, note)]:
            return
        self._remember(name, digest, note)
        self._lines += 1
        if self._lines > 4 * len(self._entries):
            rows = [[key, *entry] for key, entries in self._entries.items() for entry in entries]
            write_text(self._path, "\n".join(map(json.dumps, rows)))
            self._lines = len(rows)
        else:
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" * bool(file.tell()) + json.dumps([name, digest, note]))
        self._version = self._current_version()


# Version 0.1.0 kept no record, and a copy may have left the hidden folder behind.
_RESULT = rb'\{"format_version": 1, "source": '
_BOXES = rb'\{"info": \{"mmhand_format": '
_CLIPS = rb"video,start,end,label,poses[,\r]"
_STARTS = {
    "bouts.csv": rb"video,start,end,label,hand,motion,strokes,",
    "summary.csv": rb"recording,hand,measure,",
    "cycles.csv": rb"recording,hand,cycle,",
    "metrics.json": rb'\{\n  "(fha|acc)/',
    "last_checkpoint": rb".*\.pth$",
    "per_class.csv": rb"class,boxes,AP,AP50\r",
    "predictions.csv": rb"clip,label,predicted,score\r",
    "confusion_matrix.csv": rb"true \\ predicted,",
    **{f"{kind}{split}.json": _BOXES for kind in ("", "objects_") for split in ("train", "val")},
}
_CLIP_LISTS = ("train.csv", "val.csv", "test.csv")
_IN_A_RESULT = re.compile(
    r"predictions\.json|coco_results\.json|subtitles\.vtt"
    r"|((other_)?segments|summary|cycles|regions|motion)\.csv"
    r"|cvat_(regions|labels)\.json|motion\.png|overlay\.mp4|overlays/.*\.\w+\.jpg"
)
_ESTIMATORS = re.compile(
    r"mmhand |mediapipe \S+ hand landmarker|wilor(-mini)?|hamer|wildhands|mmpose"
)
_ARCHIVED = {".npz": "estimator.npy", ".pth": "data.pkl"}


def _starts(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(pattern, file.read(2**16)) is not None


def _archived(path: Path) -> bytes:
    with suppress(zipfile.BadZipFile, StopIteration), zipfile.ZipFile(path) as archive:
        wanted = (name for name in archive.namelist() if name.endswith(_ARCHIVED[path.suffix]))
        return archive.open(next(wanted)).read(2**26)
    return b""


def is_page(path: Path) -> bool:
    """Whether it is one of our reports or tables, which only repeat what other files hold."""
    if path.name == "report.html":
        return _starts(path, rb'(?s).{,300}href="data:,">.*?<style>:root \{ --left: #0072b2;')
    return path.suffix == ".md" and _starts(path, rb"(?s).*\n\nOurs: mean \xc2\xb1 standard dev")


def is_in_a_result(path: Path) -> bool:
    """Whether it has the name, and the place, of a file that `predict` or `motion` writes."""
    *above, name = path.parts
    depth = max((i for i, part in enumerate(above) if part == "overlays"), default=len(above))
    folder, inner = Path(*above[:depth]), "/".join([*above[depth:], name])
    is_named_so = _IN_A_RESULT.fullmatch(inner) or inner == f"{folder.name}.poses.npz"
    return bool(is_named_so) and _starts(folder / "predictions.json", _RESULT)


@functools.lru_cache(maxsize=4)
def _listed_images(path: Path, version: int) -> frozenset[str]:
    with suppress(ValueError, LookupError, TypeError):
        return frozenset(image["file_name"] for image in json.loads(path.read_bytes())["images"])
    return frozenset()


def _is_a_prepared_image(path: Path) -> bool:
    return any(
        path.relative_to(images).as_posix() in _listed_images(file, file.stat().st_mtime_ns)
        for images in path.parents
        if images.name == "images"
        for file in (images.with_name("train.json"), images.with_name("val.json"))
        if _starts(file, _BOXES)
    )


def _holds_prepared_clips(folder: Path) -> bool:
    """People's own lists may have our columns, but not our other files beside them too."""
    others = {"opposites.csv": rb"label,opposite\r", "train.json": _BOXES, "val.json": _BOXES}
    has_list = any(_starts(folder / name, _CLIPS) for name in _CLIP_LISTS)
    return has_list and any(_starts(folder / name, start) for name, start in others.items())


def looks_like_ours(path: Path) -> bool:
    """Whether a file that no record lists has the content, or the place, of one of ours."""
    if is_in_a_result(path) or _is_a_prepared_image(path):
        return True
    if path.name in _STARTS:
        return _starts(path, _STARTS[path.name])
    if path.name in (*_CLIP_LISTS, "opposites.csv"):
        has_header = _starts(path, _CLIPS + rb"|label,opposite\r")
        return has_header and _holds_prepared_clips(path.parent)
    if path.suffix == ".npz":
        return bool(_ESTIMATORS.search(_archived(path).replace(b"\0", b"").decode("latin-1")))
    if path.suffix == ".pth":  # the key of its description, as pickle writes it
        return b"\x06\0\0\0mmhand" in _archived(path)
    return path.suffix == ".onnx" and b"mmhand\x12" in path.read_bytes()[-(2**20) :]
