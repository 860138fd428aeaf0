"""Single images, upright by their EXIF tag as mmcv reads them."""

import re
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from mmhand.errors import InputError
from mmhand.files import atomic_path

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_FRAME_SIDE = 16384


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


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    try:
        with Image.open(path) as image:
            width, height = image.size
            # PNG's getexif would decode the whole picture.
            has_exif = "exif" in image.info
            turned = has_exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from None
    check_frame_size(path, width, height)
    return (height, width) if turned else (width, height)


def read_image(path: Path, *, size: tuple[int, int] | None = None) -> np.ndarray:
    """(height, width, 3) uint8 RGB, scaled to `size` (width, height)."""
    import cv2  # slow to import, and `check` never needs it

    full = image_size(path)
    size = size or full
    # JPEG decodes straight to a half or a quarter of its size, in far less time.
    shrink = min(full[0] // size[0], full[1] // size[1])
    reduced = cv2.IMREAD_REDUCED_COLOR_4 if shrink >= 4 else cv2.IMREAD_REDUCED_COLOR_2
    is_jpeg = path.suffix.lower() in (".jpg", ".jpeg")
    mode = reduced if is_jpeg and shrink >= 2 else cv2.IMREAD_COLOR
    image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    if image is None:
        raise InputError(f"{path}: the image is damaged")
    if image.shape[1::-1] != tuple(size):
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def write_image(path: Path, image: np.ndarray) -> None:
    """Save (height, width, 3) uint8 RGB in the format that the suffix names."""
    with atomic_path(path) as partial:
        Image.fromarray(image).save(partial, quality=95)
