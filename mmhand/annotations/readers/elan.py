"""ELAN's ``.eaf`` files: each annotation on the chosen tiers is one clip."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.records import Clip, ClipSet
from mmhand.errors import InputError
from mmhand.media.video import is_video_file

MAX_EAF_BYTES = 2**28


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, *declaration: str) -> None:
        raise ElementTree.ParseError("it declares a DOCTYPE, which ELAN never does")


def _parse(path: Path) -> ElementTree.Element:
    try:
        if path.stat().st_size > MAX_EAF_BYTES:
            raise InputError(f"{path}: is past the limit of {MAX_EAF_BYTES} bytes")
        root = ElementTree.parse(path, ElementTree.XMLParser(target=_WithoutEntities())).getroot()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"{path}: not an ELAN file: {error}") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: not an ELAN file: it starts with <{root.tag}>")
    return root


def _video(path: Path, root: ElementTree.Element) -> tuple[Path, str]:
    """The first linked video, and how many milliseconds into it ELAN's time 0 lies."""
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        url = media.get("RELATIVE_MEDIA_URL") or media.get("MEDIA_URL") or ""
        video = Path(unquote(url).removeprefix("file:").replace("\\", "/"))
        if is_video_file(video):
            return path.parent / video, media.get("TIME_ORIGIN") or "0"
    raise InputError(f"{path}: links no video")


def _chosen_tiers(
    path: Path, root: ElementTree.Element, names: Sequence[str]
) -> list[ElementTree.Element]:
    tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
    filled = [name for name, tier in tiers.items() if len(tier)]
    if not names and len(filled) > 1:
        raise InputError(f"{path}: has the tiers {filled}; name those of the actions with --tier")
    wanted = {name.casefold() for name in names or filled}
    if missing := wanted - {name.casefold() for name in tiers}:
        raise InputError(f"{path}: has no tier {sorted(missing)}, only {list(tiers)}")
    return [tier for name, tier in tiers.items() if name.casefold() in wanted]


def read_elan(path: Path, tiers: Sequence[str] = ()) -> ClipSet:
    """`tiers` is needed where more than one has annotations. A tier's participant is the subject."""
    root, result = _parse(path), ClipSet(path)
    video, origin_ms = _video(path, root)
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    by_id = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/ANNOTATION/*")}

    def span_s(annotation: ElementTree.Element) -> tuple[float, float]:
        # An annotation on a dependent tier has its parent's times.
        for _ in root.iterfind("TIER"):
            annotation = by_id.get(annotation.get("ANNOTATION_REF", ""), annotation)
        times = [slots.get(annotation.get(f"TIME_SLOT_REF{end}")) for end in (1, 2)]
        if None in times:
            raise ValueError("has no start or end time")
        start, end = ((int(str(time)) + int(origin_ms)) / 1000 for time in times)
        if not 0 <= start < end:
            raise ValueError(f"runs from {start:g} to {end:g} s, which is no span of time")
        return start, end

    for tier in _chosen_tiers(path, root, tiers):
        for annotation in tier.iterfind("ANNOTATION/*"):
            place = f"annotation {annotation.get('ANNOTATION_ID')}"
            try:
                start_s, end_s = span_s(annotation)
                label = " ".join(annotation.findtext("ANNOTATION_VALUE", "").split())
                if not label:
                    raise ValueError(f"from {start_s:g} to {end_s:g} s has no text")
                subject = tier.get("PARTICIPANT", "").strip()
                result.clips.append(
                    Clip(video, start_s, end_s, label, video, str(path), place, subject)
                )
            except (ValueError, OverflowError) as error:
                result.problems.error(path, place, str(error))
    if not result.clips and not result.problems:
        result.problems.warn(path, None, "has no annotation, so its video is left out")
    tidy_clips(result)
    return result
