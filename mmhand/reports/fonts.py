"""Finds a font for each letter of users' text, and names the one to install where there is none."""

import functools
import itertools
import logging
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

# Matplotlib's DejaVu has the letters below this, so most text needs no search.
_FIRST_RARE_LETTER = "\u0250"
_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")

_log = logging.getLogger(__name__)


@functools.cache
def _usual_font() -> str:
    spec = find_spec("matplotlib")
    return str(Path(str(spec and spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")


@functools.cache
def _system_fonts() -> list[str]:
    """Upright sans-serif ones first."""
    from matplotlib.font_manager import findSystemFonts  # slow to import

    def rank(path: str) -> tuple[bool, bool, str]:
        return "regular" not in path.lower(), "sans" not in path.lower(), path

    return sorted(findSystemFonts(), key=rank)


@functools.cache
def _letters_in(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        if (font := FT2Font(path)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@functools.cache
def _font_for(letter: str) -> str | None:
    if letter < _FIRST_RARE_LETTER or ord(letter) in _letters_in(_usual_font()):
        return _usual_font()
    return next((path for path in _system_fonts() if ord(letter) in _letters_in(path)), None)


def missing_fonts(text: str) -> list[str]:
    """The Noto fonts that have the letters of `text` which no font on this machine has."""
    lacking = (letter for letter in set(text) if letter.isalpha() and not _font_for(letter))
    scripts = {unicodedata.name(letter, "CJK").split()[0].split("-")[0] for letter in lacking}
    return sorted({f"Noto Sans {'CJK' if s in _CJK else s.title()}" for s in scripts})


@functools.cache
def _warn_once(font: str) -> None:
    _log.warning("some names are drawn as boxes: install the font %s, and use --overwrite", font)


def font_runs(text: str) -> Iterator[tuple[str, str]]:
    """The pieces of `text`, each with the file of a font that has its letters."""
    for font in missing_fonts(text):
        _warn_once(font)
    for path, letters in itertools.groupby(text, lambda each: _font_for(each) or _usual_font()):
        yield "".join(letters), path
