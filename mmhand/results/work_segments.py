"""Which of a result's segments are the work: those that are counted, corrected and trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhand.errors import InputError
from mmhand.labels.triplets import parse_triplet
from mmhand.media.poses import POSE_SUFFIX, is_pose_file
from mmhand.results.segments import Segment

_LABELS_NAMED = 20


def work_kind(result: Mapping[str, Any]) -> str:
    """The actions if a recogniser ran, else a detector's regions, else the bouts."""
    if "recognizer" in result["models"] or any(s["kind"] == "action" for s in result["segments"]):
        return "action"
    return "region" if "detector" in result["models"] else "motion"


def segments_of(result: Mapping[str, Any]) -> list[Segment]:
    return [Segment(*map(each.get, Segment._fields)) for each in result["segments"]]


def action_of(segment: Segment) -> str:
    """Its label, without the amounts that would make each bout a class of its own."""
    return segment.label.partition(":")[0] if segment.kind == "motion" else segment.label


def split_work(result: Mapping[str, Any]) -> tuple[list[Segment], list[Segment]]:
    """The work, and the other segments. A clip list gives one hand's span one label: the surest."""
    kind, segments = work_kind(result), segments_of(result)
    surest = {
        segment[1:4]: index
        for index, segment in sorted(enumerate(segments), key=lambda each: each[1].score or 0)
        if segment.kind == kind and segment.start_s < segment.end_s
    }
    chosen = set(surest.values())
    return (
        [segment for index, segment in enumerate(segments) if index in chosen],
        [segment for index, segment in enumerate(segments) if index not in chosen],
    )


def verb_first(label: str) -> str:
    """``hand-left, hold, knife`` as ``hold knife``, so that a label which is cut still tells."""
    if not (triplet := parse_triplet(label)):
        return label
    tool = "" if triplet.subject.startswith("hand") else f" ({triplet.subject})"
    return f"{triplet.verb} {triplet.object}{tool}"


def step_named(name: str, labels: Sequence[str]) -> str | None:
    """The label that a user means, in any letter case, and also as the report shows it."""
    wanted = " ".join(name.split()).casefold()
    return next((x for x in labels if wanted in (x.casefold(), verb_first(x).casefold())), None)


def require_step(name: str | None, labels: Sequence[str]) -> None:
    if name is not None and not step_named(name, labels):
        some = ", ".join(map(repr, labels[:_LABELS_NAMED])) + ", ..." * (
            len(labels) > _LABELS_NAMED
        )
        raise InputError(f"--cycle-start {name!r} is none of the labels: {some}")


def video_named_for(source: Path) -> Path:
    """A clip list needs a video's name even where there are only poses."""
    if is_pose_file(source):
        return source.with_name(source.name.removesuffix(POSE_SUFFIX) + ".mp4")
    return source
