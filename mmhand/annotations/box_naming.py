"""What a labelling tool's boxes leave unsaid: each class's triplet, and who is in each picture."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mmhand.annotations.media_names import original_stem
from mmhand.annotations.readers.coco import triplet_of
from mmhand.annotations.records import Frame, FrameSet, Problems, Region, label_key
from mmhand.annotations.spreadsheets import Table, cell_text
from mmhand.errors import InputError
from mmhand.labels.triplets import Triplet, region_of, spell

# Its number would pass for a person's.
_FRAME = re.compile(r"frame_[0-9]+")


class BoxNaming(NamedTuple):
    triplets: Path | None = None  # a table of class, subject, verb and object
    subjects: Path | None = None  # a table of name and subject
    subject_pattern: str | None = None


def _key(name: str) -> str:
    return spell(label_key(name))


def _read_triplets(path: Path, problems: Problems) -> dict[str, str]:
    aliases = dict.fromkeys(("label", "name", "class name", "category"), "class")
    triplets: dict[str, str] = {}
    for row, cells in Table(path, ("class", *Triplet._fields), aliases=aliases, problems=problems):
        name, *words = map(cell_text, cells)
        try:
            if not (name and (triplet := triplet_of(dict(zip(Triplet._fields, words))))):
                raise ValueError("needs a class and its three words")
            if triplets.setdefault(_key(name), triplet) != triplet:
                raise ValueError(f"{name} already has the triplet {triplets[_key(name)]}")
        except ValueError as error:
            problems.error(path, row, str(error))
    return triplets


def name_triplets(sets: Sequence[FrameSet], table: Path, problems: Problems) -> None:
    """In place: each plain class in the table becomes its triplet, in its subject's region."""
    triplets = _read_triplets(table, problems)
    plain = {name for each in sets for name in each.classes if not region_of(name)}
    kept = sorted(name for name in plain if _key(name) not in triplets)
    unused = sorted(triplets.keys() - set(map(_key, plain)))
    if kept and unused:
        cause = f"has no row for {kept[:5]}, and the boxes have no class {unused[:5]}"
        problems.error(table, None, f"{cause}; is one misspelt?")
    elif kept:
        problems.warn(table, None, f"has no row for {kept[:5]}, so they stay plain classes")

    def named(region: Region) -> Region:
        if not (triplet := triplets.get(_key(region.fine or ""))):
            return region
        return region._replace(coarse=region.coarse or region_of(triplet), fine=triplet)

    for each in sets:
        declared = (named(Region(None, name, None)) for name in each.vocabulary)
        each.vocabulary = [label for region in declared for label in region.labels]
        each.frames = [f._replace(regions=tuple(map(named, f.regions))) for f in each.frames]


def _names(frame: Frame) -> list[str]:
    """What a user may call a picture, from the picture itself out to its folders."""
    path, video = PurePosixPath(frame.image), PurePosixPath(frame.video)
    own = [path.name, original_stem(path.stem), video.name]
    return [*own, path.as_posix(), *path.parent.parts[::-1]]


def _by_pattern(pattern: str) -> Callable[[Frame], str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--subject-pattern is no regular expression: {error}") from None

    def subject(frame: Frame) -> str:
        names = (name for name in _names(frame) if not _FRAME.fullmatch(PurePosixPath(name).stem))
        match = next(filter(None, map(compiled.search, names)), None)
        return (match[min(compiled.groups, 1)] or "") if match else ""

    return subject


def _by_table(path: Path, problems: Problems) -> Callable[[Frame], str]:
    aliases = dict.fromkeys(("image", "picture", "file", "file name", "video", "folder"), "name")
    aliases |= dict.fromkeys(("person", "participant"), "subject")
    subjects: dict[str, str] = {}
    rows = []
    for row, cells in Table(path, ("name", "subject"), aliases=aliases, problems=problems):
        name, person = map(cell_text, cells)
        rows.append((name := label_key(name.replace("\\", "/")), person))
        if subjects.setdefault(name, person).casefold() != person.casefold():
            problems.error(path, row, f"{name} already has the subject {subjects[name]}")
    # A video is known without its suffix, and an export may have changed a picture's.
    subjects = {PurePosixPath(n).stem: person for n, person in rows if "/" not in n} | subjects

    def subject(frame: Frame) -> str:
        names = (label_key(name) for name in (frame.image, *_names(frame)) if name)
        return next((subjects[name] for name in names if name in subjects), "")

    return subject


def subjects_of(frames: Sequence[Frame], naming: BoxNaming, problems: Problems) -> list[str]:
    """The person in each frame; all empty if nothing names them."""
    if naming.subjects:
        find, source = _by_table(naming.subjects, problems), str(naming.subjects)
    elif naming.subject_pattern:
        find, source = _by_pattern(naming.subject_pattern), "--subject-pattern"
    else:
        return [""] * len(frames)
    subjects = list(map(find, frames))
    if nameless := [frame.image for frame, subject in zip(frames, subjects) if not subject]:
        cause = f"names nobody for {len(nameless)} pictures, such as {nameless[0]}"
        problems.error(source, None, cause)
    return subjects
