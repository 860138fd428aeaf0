"""FHA-Kitchens' labels: three coarse regions, and subject-verb-object triplets."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

REGIONS = ("L-O", "R-O", "O-O")
REGION_OF_HAND = {"hand-left": "L-O", "hand-right": "R-O"}
# A triplet with fewer training boxes than this is rare, as a quarter of FHA-Kitchens' are.
RARE_BOXES = 10

_WORD = r"""\s*['"‘’“”]?\s*([^,\[\](){}<>'"‘’“”]+?)\s*['"‘’“”]?\s*"""  # noqa: RUF001
_TRIPLET = re.compile(rf"[\[(<]?{_WORD},{_WORD},{_WORD}[\])>]?")
_MAX_LABEL_LENGTH = 300

_MIRRORED_WORDS = {"left": "right", "right": "left"}
# In a mirror these turn the other way, which is another action.
_CHIRAL = re.compile(r"screw(?!driver)|twist|tighten|loosen|clockwise|\bc?cw\b")


class Triplet(NamedTuple):
    subject: str
    verb: str
    object: str

    @property
    def name(self) -> str:
        return ", ".join(self)


def spell(word: str) -> str:
    """One spelling for ``hand_left``, ``Hand Left`` and ``hand-left``."""
    return "-".join(word.lower().replace("_", " ").split())


@functools.lru_cache(maxsize=16384)
def parse_triplet(text: str) -> Triplet | None:
    """Read ``['a', 'b', 'c']``, ``(a,b,c)``, ``<a, b, c>`` or ``a, b, c``; None for other text."""
    if len(text) > _MAX_LABEL_LENGTH:
        return None
    match = _TRIPLET.fullmatch(" ".join(text.split()))
    words = [spell(word) for word in match.groups()] if match else [""]
    return Triplet(*words) if all(words) else None


def canonical_label(text: str) -> str:
    """The spelling under which a region or a triplet is matched. Other names stay as they are."""
    region = spell(text).upper()
    if region in REGIONS:
        return region
    triplet = parse_triplet(text)
    return triplet.name if triplet else text.strip()


def region_of(label: str) -> str | None:
    """The region that a label belongs to; None for a plain class, such as an object's."""
    triplet = parse_triplet(label)
    if triplet is None:
        return label if label in REGIONS else None
    return REGION_OF_HAND.get(triplet.subject, "O-O")


def class_list(names: Iterable[str]) -> list[str]:
    """Distinct names in the order of class ids: the regions first, as the paper's Eq. 3 needs."""
    distinct = set(names)
    return [region for region in REGIONS if region in distinct] + sorted(distinct - set(REGIONS))


def mirror_label(name: str) -> str | None:
    """What a label becomes in a left-right mirror, or None if that cannot be said."""
    if name in REGIONS:
        return {"L-O": "R-O", "R-O": "L-O"}.get(name, name)
    triplet = parse_triplet(name)
    if _CHIRAL.search(triplet.verb if triplet else name.lower()):
        return None
    if triplet and triplet.subject.startswith("hand-") and triplet.subject not in REGION_OF_HAND:
        return None  # a misspelt side, such as the vocabulary's "hand-rigth"
    return re.sub(r"(?<![a-z])(left|right)(?![a-z])", _swap_side, name, flags=re.IGNORECASE)


def _swap_side(match: re.Match[str]) -> str:
    word, other = match[0], _MIRRORED_WORDS[match[0].lower()]
    return other.upper() if word.isupper() else other.title() if word.istitle() else other


def mirror_ids(classes: Sequence[str]) -> list[int]:
    """For each class, the id of its mirror image; -1 where that is not a class."""
    ids: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return [ids.get(mirror_label(name), -1) for name in classes]
