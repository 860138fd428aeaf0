"""What every reader produces: frames with regions, or clips with labels, and the problems met."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mmhand.errors import InputError
from mmhand.labels.opposites import Pair, guess_opposites
from mmhand.labels.triplets import class_list
from mmhand.media.video import FRAME_FOLDER_FPS

# Left, top, right and bottom, in pixels.
Box = tuple[float, float, float, float]

PoseSource = Literal["estimated", "measured"]

NOT_BOXED = "labelled but not boxed, so the frame is left out of training"

_ERRORS_SHOWN = 10
_HAND_WORDS = {
    **dict.fromkeys(("left", "lefthand", "lh", "l"), "left"),
    **dict.fromkeys(("right", "righthand", "rh", "r"), "right"),
}


class NotAnnotations(InputError):
    """A file of another kind. `found` counts the parts of our format that it does have."""

    def __init__(self, message: str, found: int = 0) -> None:
        super().__init__(message)
        self.found = found


def place_name(row: int | str | None) -> str:
    return f"row {row}" if isinstance(row, int) else str(row)


class Problem(NamedTuple):
    """An error stops `prepare` and training. A warning says how something was read."""

    file: str
    row: int | str | None
    cause: str
    severity: Literal["error", "warning"]

    def __str__(self) -> str:
        place = "" if self.row is None else f", {place_name(self.row)}"
        return f"{self.file}{place}: {self.cause}"


class Problems(list[Problem]):
    def error(self, file: Path | str, row: int | str | None, cause: str) -> None:
        self.append(Problem(str(file), row, cause, "error"))

    def warn(self, file: Path | str, row: int | str | None, cause: str) -> None:
        self.append(Problem(str(file), row, cause, "warning"))

    def unreadable(self, file: Path, error: InputError) -> None:
        self.error(file, None, str(error).removeprefix(str(file)).lstrip(":, "))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self if problem.severity == "error"]

    def raise_errors(self) -> None:
        errors = list(dict.fromkeys(self.errors))
        lines = [str(error) for error in errors[:_ERRORS_SHOWN]]
        if len(errors) > _ERRORS_SHOWN:
            lines.append(f"and {len(errors) - _ERRORS_SHOWN} more; `mmhand check` lists them all")
        if lines:
            raise InputError("\n".join(lines))

    def summary(self, shown: int = 3) -> list[str]:
        """The first few problems, those of whole files ahead, and how many more there are."""
        first = sorted(self, key=lambda problem: problem.row is not None)[:shown]
        rest = [f"and {len(self) - shown} more; `mmhand check` lists them all"]
        return [str(problem) for problem in first] + rest * (len(self) > shown)


class Region(NamedTuple):
    """One interaction. A plain box, such as a hand's, has no coarse label."""

    coarse: str | None
    fine: str | None
    box: Box | None
    crowd: bool = False

    @property
    def labels(self) -> list[str]:
        return [label for label in (self.coarse, self.fine) if label]


class Frame(NamedTuple):
    """`image` is relative to the folder of images; `size` is width and height."""

    image: str
    regions: tuple[Region, ...]
    row: int | str
    size: tuple[int, int] | None = None
    video: str = ""
    time_s: float | None = None
    clip: str = ""
    clip_label: str = ""


@dataclass
class FrameSet:
    """`vocabulary` holds the classes that the file declares, used or not."""

    path: Path
    frames: list[Frame] = field(default_factory=list)
    vocabulary: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)

    @property
    def classes(self) -> list[str]:
        regions = (region for frame in self.frames for region in frame.regions)
        used = {label for region in regions for label in region.labels}
        return class_list([*self.vocabulary, *used])


class HandTypeSpan(NamedTuple):
    start_s: float
    end_s: float
    name: str


class Clip(NamedTuple):
    """One action, from `start_s` up to `end_s` (infinite for "to the end") of a video.

    `video` is a file, or a folder of frames filmed at `folder_fps`. `label` and `objects` are
    None where they are not known. `hand` is "left", "right", or "" for both or either.
    `names_poses` is whether the annotations name `poses`; otherwise it is a guess by name, which
    `check_clips` settles. `partial` says that its video has actions which nobody labelled.
    """

    video: Path
    start_s: float
    end_s: float
    label: str | None
    poses: Path
    file: str = ""
    row: int | str | None = None
    subject: str = ""
    objects: tuple[str, ...] | None = None
    hand_types: tuple[HandTypeSpan, ...] = ()
    folder_fps: float = FRAME_FOLDER_FPS
    hand: str = ""
    names_poses: bool = False
    partial: bool = False


@dataclass
class ClipSet:
    """Readers may declare the classes, in their own order; any others that are used follow.

    `root` is a public data set's folder, and `opposites_files` where the declared pairs are from.
    """

    path: Path
    clips: list[Clip] = field(default_factory=list)
    declared_classes: list[str] = field(default_factory=list)
    declared_objects: list[str] = field(default_factory=list)
    declared_hand_types: list[str] = field(default_factory=list)
    declared_opposites: list[Pair] | None = None
    problems: Problems = field(default_factory=Problems)
    root: Path | None = None
    opposites_files: list[Path] = field(default_factory=list)

    @property
    def classes(self) -> list[str]:
        return extended(self.declared_classes, {clip.label for clip in self.clips if clip.label})

    @property
    def objects(self) -> list[str]:
        used = {name for clip in self.clips for name in clip.objects or ()}
        return extended(self.declared_objects, used)

    @property
    def hand_types(self) -> list[str]:
        used = {span.name for clip in self.clips for span in clip.hand_types}
        return extended(self.declared_hand_types, used)

    @property
    def opposites(self) -> list[Pair]:
        declared = self.declared_opposites
        if declared is None:
            return guess_opposites(self.classes)
        spelt = {label_key(name): name for name in self.classes}
        return [(spelt.get(label_key(a), a), spelt.get(label_key(b), b)) for a, b in declared]


def label_key(label: str) -> str:
    """Equal for labels that differ only in letter case, Unicode form or a closing full stop."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def other_place(other: Clip, clip: Clip) -> str:
    """Where `other` is written, for a message about `clip`."""
    return f"{other.file}, " * (other.file != clip.file) + place_name(other.row)


def hand_named_in(text: str) -> str:
    """The one hand that ``L``, ``RightHand`` or ``LH_action`` names; "" for neither or both."""
    text = unicodedata.normalize("NFKC", text)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    hands = {_HAND_WORDS[word] for word in words if word in _HAND_WORDS}
    return hands.pop() if len(hands) == 1 else ""


def extended(names: list[str], more: set[str]) -> list[str]:
    """`names`, then those of `more` that it lacks."""
    return [*names, *sorted(more - set(names))]
