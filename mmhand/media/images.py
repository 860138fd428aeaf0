"""Single images, upright by their EXIF tag as mmcv reads them."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from mmhand.errors import InputError
from mmhand.files import atomic_path
from mmhand.media.truncation import is_cut_short

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_FRAME_SIDE = 16384

_Tag = ExifTags.Base
# What cameras put into 16-bit files, mostly with no word of it.
_BIT_DEPTHS = (8, 10, 12, 14, 16)
# With fewer levels than this, as in a drawing, the gaps between them say nothing of the depth.
_TELLING_LEVELS = 16
_SAMPLED_FRAMES = 16


def check_frame_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise InputError(
            f"{path}: {width}x{height} is past the limit of {MAX_FRAME_SIDE} px a side"
        )


def is_image_file(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts ``frame_2`` before ``frame_10``."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_images(folder: Path) -> list[Path]:
    return sorted(filter(is_image_file, folder.iterdir()), key=natural_order)


class _Header(NamedTuple):
    """`size` is upright. A file with a colour profile says what its full range looks like."""

    size: tuple[int, int]
    orientation: int
    format: str | None
    has_profile: bool


def _tiff_is_cut_short(path: Path, tags: Mapping[int, Any]) -> bool:
    starts = tags.get(_Tag.StripOffsets) or tags.get(_Tag.TileOffsets, ())
    lengths = tags.get(_Tag.StripByteCounts) or tags.get(_Tag.TileByteCounts, ())
    return max(map(sum, zip(starts, lengths)), default=0) > path.stat().st_size


def _header(path: Path) -> _Header:
    try:
        with Image.open(path) as image:
            if isinstance(image, TiffImagePlugin.TiffImageFile):
                # Whether Pillow's size is upright depends on its version.
                tags: Mapping[int, Any] = image.tag_v2
                width, height = tags[_Tag.ImageWidth], tags[_Tag.ImageLength]
                is_cut = _tiff_is_cut_short(path, tags)
            else:
                # PNG's getexif would decode the whole picture.
                tags = image.getexif() if "exif" in image.info else {}
                width, height = image.size
                is_cut = is_cut_short(path, image.format or "")
            orientation = tags.get(_Tag.Orientation, 1)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from None
    check_frame_size(path, width, height)
    if is_cut:
        raise InputError(f"{path}: is cut short: it ends after {path.stat().st_size} bytes")
    size = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    return _Header(size, orientation, image.format, bool(image.info.get("icc_profile")))


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, with no decoding. A file that is cut short is refused."""
    return _header(path).size


def is_deep_image(path: Path) -> bool:
    """Whether it may hold more than 8 bits a channel, by its header."""
    if path.suffix.lower() != ".png":
        return path.suffix.lower() in (".tif", ".tiff")
    with path.open("rb") as file:
        return file.read(25)[24:] == b"\x10"  # the depth in the IHDR chunk


def _decode(path: Path, header: _Header, shrink: int = 1) -> np.ndarray:
    """(height, width, 3) uint8 or uint16 BGR. A JPEG comes up to `shrink` times smaller."""
    import cv2  # slow to import, and `check` never needs it

    reduced = cv2.IMREAD_REDUCED_COLOR_4 if shrink >= 4 else cv2.IMREAD_REDUCED_COLOR_2
    is_reduced = shrink >= 2 and header.format in ("JPEG", "MPO")
    mode = reduced if is_reduced else cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    # OpenCV 4.11 ignores a WebP's EXIF tag, and later ones do not.
    is_webp = header.format == "WEBP"
    mode |= cv2.IMREAD_IGNORE_ORIENTATION if is_webp else 0
    image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    if image is None:
        raise InputError(f"{path}: the image is damaged")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: holds {image.dtype} values; save it with 8 or 16 bits, unsigned")
    if is_webp:
        stored = Image.fromarray(image)
        stored.getexif()[_Tag.Orientation] = header.orientation
        return np.array(ImageOps.exif_transpose(stored))
    return image


def _bit_depth(image: np.ndarray) -> int:
    """The fewest bits that a camera may have used for these values."""
    levels = np.flatnonzero(np.bincount(image.ravel()))
    if levels[-1] and not (levels % 257).any():  # 8 bits, stretched to fill 16
        return 16
    holding = min(depth for depth in _BIT_DEPTHS if levels[-1] < 2**depth)
    # A picture has 256 levels or more, so gaps between them show the range even of a dark one.
    gap = np.diff(levels).min() if len(levels) >= _TELLING_LEVELS else 1
    return max(holding, *(depth for depth in _BIT_DEPTHS if 2 ** (depth - 8) <= gap))


def shared_bit_depth(paths: Sequence[Path]) -> int:
    """Of one camera's frames, from a sample, so that a dark frame stays darker than the others."""
    sample = np.unique(np.linspace(0, len(paths) - 1, _SAMPLED_FRAMES).astype(int))
    return max(_bit_depth(_decode(paths[index], _header(paths[index]))) for index in sample)


def read_image(
    path: Path,
    *,
    size: tuple[int, int] | None = None,
    least_bit_depth: Callable[[], int] = lambda: 8,
) -> np.ndarray:
    """(height, width, 3) uint8 RGB, scaled to `size` (width, height).

    A 16-bit file gives the top 8 of the bits that it uses, or of `least_bit_depth()` if that is more.
    """
    import cv2

    header = _header(path)
    size = size or header.size
    # JPEG decodes straight to a half or a quarter of its size, in far less time.
    shrink = min(header.size[0] // size[0], header.size[1] // size[1])
    image = _decode(path, header, shrink)
    if image.dtype == np.uint16:
        depth = 16 if header.has_profile else max(_bit_depth(image), least_bit_depth())
        image = (image >> depth - 8).astype(np.uint8)
    if image.shape[1::-1] != tuple(size):
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def write_image(path: Path, image: np.ndarray) -> None:
    """Save (height, width, 3) uint8 RGB in the format that the suffix names."""
    with atomic_path(path) as partial:
        Image.fromarray(image).save(partial, quality=95)
