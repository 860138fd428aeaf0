"""What the name of a picture or a video tells of where it came from."""

import re

# What Label Studio puts before the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
# Roboflow turns take-01.jpg into take-01_jpg.rf.<hash>.jpg, once for each augmented copy.
_ROBOFLOW = re.compile(
    r"(?:[-_](?:jpe?g|png|bmp|webp|tiff?))?[._-]rf[._-][0-9a-z]{16,}$", re.IGNORECASE
)
_COPY = re.compile(r"^copy of |(?:(?: - |[ _-])copy(?: [0-9]+)?| ?\(copy\))$", re.IGNORECASE)
_NUMBERED_COPY = re.compile(r" ?\([0-9]+\)$")
_COUNTER = re.compile(r"[-_ .]*[0-9]+$")
# Cameras and frame extractors give these to everyone's files.
_STOCK_NAME = re.compile(
    r"|frames?|im(?:g|age)|pic|photo|out(?:put)?|rgb|color|vid(?:eo)?|clip|take"
    r"|mvi|mov|dsc[fn_]?|dji|gopr|g[hx]|[cp]",
    re.IGNORECASE,
)


def original_stem(stem: str, *, numbered_too: bool = True) -> str:
    """Without the marks of uploading, exporting and copying. `numbered_too` counts ``x (1)``."""
    marks = [UPLOAD_PREFIX, _ROBOFLOW, _COPY] + [_NUMBERED_COPY] * numbered_too
    before = None
    while stem != before:
        before = stem
        for mark in marks:
            stem = mark.sub("", stem) or stem
    return stem


def is_from_roboflow(stem: str) -> bool:
    return _ROBOFLOW.search(stem) is not None


def series_of(stem: str) -> str:
    """``take2_0031`` is taken for a frame of the video ``take2``."""
    return _COUNTER.sub("", original_stem(stem))


def is_stock_name(stem: str) -> bool:
    """Whether, like ``IMG_0001``, it says nothing without its folder."""
    return _STOCK_NAME.fullmatch(series_of(stem)) is not None


def upload_key(name: str) -> str:
    """Equal for a name and what Django, which stores Label Studio's uploads, leaves of it."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_")).casefold()
