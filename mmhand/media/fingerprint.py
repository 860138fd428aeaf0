"""A cheap fingerprint of a file's or a frame folder's content, which its name has no part in."""

import hashlib
from pathlib import Path

from mmhand.media.images import list_images

_SAMPLES = 32
_BLOCK_BYTES = 2**16


def _evenly(last: int) -> list[int]:
    return sorted({last * step // (_SAMPLES - 1) for step in range(_SAMPLES)}) if last >= 0 else []


def fingerprint(path: Path) -> str:
    """From the length and 32 evenly spaced blocks, which cover all of a file under 2 MB.

    A folder's is from the number of its images, and those of 32 evenly spaced ones.
    """
    if path.is_dir():
        images = list_images(path)
        length = len(images)
        samples = [fingerprint(images[index]).encode() for index in _evenly(length - 1)]
    else:
        length, samples = path.stat().st_size, []
        with path.open("rb") as file:
            for start in _evenly(length - _BLOCK_BYTES) or [0]:
                file.seek(start)
                samples.append(file.read(_BLOCK_BYTES))
    return hashlib.sha256(b"%d:" % length + b"".join(samples)).hexdigest()[:32]
