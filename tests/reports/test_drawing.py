import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from mmhand.reports import drawing, fonts


@pytest.fixture
def installed(monkeypatch):
    """The machine's fonts, which a test may add to."""

    def forget():
        for cached in (fonts._font_for, fonts._warn_once, drawing._label_image):
            cached.cache_clear()

    paths = []
    monkeypatch.setattr(fonts, "_system_fonts", lambda: paths)
    forget()
    yield paths
    forget()


def captioned(text):
    return drawing.Overlay(np.zeros((360, 640, 3), np.uint8)).captions([(text, "#0000ff")]).frame


def test_a_long_caption_wraps_at_the_top():
    short, long = captioned("open"), captioned("open the lid of the bottle " * 5)
    assert short[0, -1].any() and not long[180:].any()
    assert long.any((1, 2)).sum() == 2 * short.any((1, 2)).sum()
    assert (captioned("x" * 200 + "a") != captioned("x" * 200 + "b")).any()


def test_a_missing_font_is_named(installed, monkeypatch):
    warnings = []
    monkeypatch.setattr(fonts._log, "warning", lambda text, font: warnings.append(text % font))
    captioned("Åsa, Юля"), captioned("手"), captioned("拧")
    assert len(warnings) == 1 and "Noto Sans CJK" in warnings[0]
    assert fonts.missing_fonts("मुट्ठी 手") == ["Noto Sans CJK", "Noto Sans Devanagari"]


def test_an_installed_font_is_used(installed, tmp_path):
    """Its one letter is a filled square."""
    pen, font = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (1000, 800), (1000, 0)):
        pen.lineTo(corner)
    pen.closePath()
    font.setupGlyphOrder([".notdef", "hand"])
    font.setupCharacterMap({ord("手"): "hand"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "hand": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "hand": (1000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Square", "styleName": "Regular"})
    font.setupPost()
    font.save(tmp_path / "square.ttf")
    installed.append(str(tmp_path / "square.ttf"))
    assert not fonts.missing_fonts("a 手")
    assert (captioned("手")[6:16, -18:-5] == 255).all()
