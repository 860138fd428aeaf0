"""ELAN's ``.eaf`` files: each annotation on the chosen tiers is one clip."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from mmhand.annotations.locate import MediaFinder, Wanted
from mmhand.annotations.readers.clip_list import tidy_clips
from mmhand.annotations.records import Clip, ClipSet, Problems, hand_named_in
from mmhand.annotations.xml_files import read_xml
from mmhand.errors import InputError
from mmhand.media.video import is_video_file


def _video(
    path: Path, root: ElementTree.Element, folders: Sequence[Path], problems: Problems
) -> tuple[Path, str]:
    """The first linked video that is there, and how many milliseconds into it ELAN's 0 lies."""
    cameras = []
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        urls = (unquote(media.get(key, "")) for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL"))
        names = (re.sub("^file:(//(?=/))?", "", url).replace("\\", "/") for url in urls)
        if places := [path.parent / name for name in names if is_video_file(Path(name))]:
            place = next(filter(os.path.exists, places), places[-1])
            cameras.append((place, media.get("TIME_ORIGIN") or "0"))
    if not cameras:
        raise InputError(f"{path}: links no video")
    if len(cameras) == 1:
        return cameras[0]
    wanted = [Wanted.at(place, path.parent) for place, _ in cameras]
    matches = MediaFinder(folders, is_video_file).find_all(wanted)
    chosen = next((c for c, each in zip(cameras, wanted) if matches[each].path), cameras[0])
    problems.warn(path, None, f"links {len(cameras)} videos, of which {chosen[0].name} is used")
    return chosen


def _chosen_tiers(
    path: Path, root: ElementTree.Element, names: Sequence[str], problems: Problems
) -> list[ElementTree.Element]:
    tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
    filled = [name for name, tier in tiers.items() if len(tier)]
    if not names and len(filled) > 1:
        names = [name for name in tiers if hand_named_in(name)]
        doers = Counter((tiers[n].get("PARTICIPANT"), hand_named_in(n)) for n in names)
        is_one_each = len({hand for _, hand in doers}) == 2 and max(doers.values()) == 1
        if not is_one_each or set(names).isdisjoint(filled):
            raise InputError(
                f"{path}: has the tiers {filled}; name those of the actions with --tier"
            )
        if others := [name for name in filled if name not in names]:
            problems.warn(path, None, f"the hands' tiers are read, and not {others}; see --tier")
    wanted = {name.casefold() for name in names or filled}
    if missing := wanted - {name.casefold() for name in tiers}:
        raise InputError(f"{path}: has no tier {sorted(missing)}, only {list(tiers)}")
    return [tier for name, tier in tiers.items() if name.casefold() in wanted]


class _Timeline:
    """Times in milliseconds. As in ELAN, parts that have none of their own share a span evenly."""

    def __init__(self, root: ElementTree.Element) -> None:
        self._slots: dict[str | None, str | float | None] = {
            slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")
        }
        self._by_id = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/*/*")}
        self._shares: dict[ElementTree.Element, tuple[int, int]] = {}
        tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
        self._levels = len(tiers)

        def depth(tier: ElementTree.Element) -> int:
            steps = 0
            while steps < len(tiers) and (parent := tier.get("PARENT_REF")) in tiers:
                tier, steps = tiers[parent], steps + 1
            return steps

        for tier in sorted(tiers.values(), key=depth):
            self._align(tier)
            self._subdivide(tier)

    def _align(self, tier: ElementTree.Element) -> None:
        """Space the slots that have no time between their nearest neighbours that have one."""
        slots = self._slots
        following = {
            each.get("TIME_SLOT_REF1"): each.get("TIME_SLOT_REF2")
            for each in tier.iter("ALIGNABLE_ANNOTATION")
        }
        for start in [slot for slot in following if slots.get(slot) is not None]:
            chain = [start, following[start]]
            while slots.get(chain[-1]) is None and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            with suppress(ValueError):  # `span_ms` names the annotation
                first, last = (float(str(slots.get(chain[end]))) for end in (0, -1))
                for step, slot in enumerate(chain[1:-1], 1):
                    slots[slot] = first + (last - first) * step / (len(chain) - 1)

    def _subdivide(self, tier: ElementTree.Element) -> None:
        siblings = defaultdict(list)
        for each in tier.iter("REF_ANNOTATION"):
            siblings[each.get("ANNOTATION_REF")].append(each)
        for parts in siblings.values():
            after = {each.get("PREVIOUS_ANNOTATION"): each for each in parts}
            ordered, last = [], None
            while last in after:
                ordered.append(after.pop(last))
                last = ordered[-1].get("ANNOTATION_ID")
            ordered = ordered if len(ordered) == len(parts) else parts
            self._shares.update({each: (i, len(parts)) for i, each in enumerate(ordered)})

    def span_ms(self, annotation: ElementTree.Element) -> tuple[float, float]:
        shares: list[tuple[int, int]] = []
        while annotation in self._shares and len(shares) < self._levels:
            shares.append(self._shares[annotation])
            annotation = self._by_id.get(annotation.get("ANNOTATION_REF"), annotation)
        first, last = (self._slots.get(annotation.get(f"TIME_SLOT_REF{end}")) for end in (1, 2))
        if first is None or last is None:
            raise ValueError("is not aligned to the video, and lies between no times that are")
        start, length = float(first), float(last) - float(first)
        for index, count in reversed(shares):
            length /= count
            start += index * length
        return start, start + length


def read_elan(path: Path, tiers: Sequence[str] = (), folders: Sequence[Path] = ()) -> ClipSet:
    """`tiers` is needed where several have annotations, unless there is one for each hand.

    A tier's participant is the subject. `folders` may hold the linked videos.
    """
    root, result = read_xml(path, "an ELAN file", "ANNOTATION_DOCUMENT"), ClipSet(path)
    video, origin_ms = _video(path, root, folders, result.problems)
    timeline = _Timeline(root)
    for tier in _chosen_tiers(path, root, tiers, result.problems):
        subject, hand = tier.get("PARTICIPANT", "").strip(), hand_named_in(tier.get("TIER_ID", ""))
        for annotation in tier.iterfind("ANNOTATION/*"):
            place = f"annotation {annotation.get('ANNOTATION_ID')}"
            try:
                times_ms = timeline.span_ms(annotation)
                start_s, end_s = (round(ms + int(origin_ms)) / 1000 for ms in times_ms)
                if not 0 <= start_s < end_s:
                    raise ValueError(
                        f"runs from {start_s:g} to {end_s:g} s, which is no span of time"
                    )
                label = " ".join(annotation.findtext("ANNOTATION_VALUE", "").split())
                if not label:
                    raise ValueError(f"from {start_s:g} to {end_s:g} s has no text")
                result.clips.append(
                    Clip(video, start_s, end_s, label, video, str(path), place, subject, hand=hand)
                )
            except (ValueError, OverflowError) as error:
                result.problems.error(path, place, str(error))
    if not result.clips and not result.problems.errors:
        result.problems.warn(path, None, "has no annotation, so its video is left out")
    tidy_clips(result)
    return result
