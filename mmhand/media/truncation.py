"""Whether a file ends before its own structure says that it should. Nothing is decoded.

Video and image formats are chains of parts that state their lengths, so a file is cut short when
a part runs past its end. Bytes that are no part, such as a camera's trailer, end the chain.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES = 32
_TAIL_BYTES = 2**17  # more than an Ogg page or an MPEG pack can hold
# Bytes from the mark to the end of a packet, and to the next mark: plain, AVCHD, error-corrected.
_TS_PACKETS = ((188, 188), (188, 192), (204, 204))
_EBML, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF_HEADER, _ASF_DATA = b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75"
_MXF_KEY = b"\x06\x0e\x2b\x34"

# From the bytes at a part's start, how far on the next part starts; None if this is no part.
Step = Callable[[bytes], int | None]


def _big(data: bytes) -> int:
    return int.from_bytes(data, "big")


def _little(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _length(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read_at(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(max(start, 0))
    return file.read(count)


def _follow(file: BinaryIO, step: Step, start: int = 0, header: int = _HEADER_BYTES) -> int:
    """Where the chain of parts from `start` ends, which may be past the end of the file."""
    length = _length(file)
    while start < length and (ahead := step(_read_at(file, start, header).ljust(header, b"\0"))):
        start += ahead
    return start


def _overruns(step: Step, start: int = 0) -> Callable[[BinaryIO], bool]:
    return lambda file: _follow(file, step, start) > _length(file)


def _last_overruns(marker: bytes, step: Step, header: int) -> Callable[[BinaryIO], bool]:
    """For chains of very many parts, which can be picked up at a marker near the end."""

    def overruns(file: BinaryIO) -> bool:
        start = max(_length(file) - _TAIL_BYTES, 0)
        found = _read_at(file, start, _TAIL_BYTES).rfind(marker)
        return found >= 0 and _follow(file, step, start + found, header) > _length(file)

    return overruns


def _stops_in_zeros(file: BinaryIO, step: Step, start: int, end: int) -> bool:
    """A download that stopped may have its full length, and zeros for the rest."""
    return not any(_read_at(file, end - 256, 256)) and _follow(file, step, start) < end


def _ebml_element(head: bytes) -> tuple[int, int | None]:
    """The lengths of its header and its content. A live recording leaves the second open."""
    name = 9 - head[0].bit_length()
    width = min(9 - head[name].bit_length(), 8)
    all_ones = 2 ** (7 * width) - 1
    content = _big(head[name : name + width]) & all_ones
    return name + width, None if content == all_ones else content


def _ebml_step(head: bytes) -> int | None:
    if head[0] < 0x10:
        return None
    header, content = _ebml_element(head)
    return header + (content or 0)  # into an element of open length, and over any other


def _matroska(file: BinaryIO) -> bool:
    start = _follow(file, lambda head: None if head[:4] == _SEGMENT else _ebml_step(head))
    head = _read_at(file, start, _HEADER_BYTES).ljust(_HEADER_BYTES, b"\0")
    header, content = _ebml_element(head)
    if head[:4] != _SEGMENT or content is None:
        return _follow(file, _ebml_step, start) > _length(file)
    end = start + header + content
    return end > _length(file) or _stops_in_zeros(file, _ebml_step, start + header, end)


def _mp4_step(head: bytes) -> int | None:
    if head[4:8] not in b"ftyp moov mdat moof mfra free skip wide uuid meta styp sidx".split():
        return None
    return _big(head[8:16]) if _big(head[:4]) == 1 else _big(head[:4])


def _avi(file: BinaryIO) -> bool:
    def step(head: bytes) -> int | None:
        length = _little(head[4:8])
        if not head[:4].isalnum():
            return None
        is_list = head[:4] in (b"RIFF", b"LIST")
        return 12 if is_list and length in (0, 2**32 - 1) else 8 + length + length % 2

    def step_inside(head: bytes) -> int | None:
        return 12 if head[:4] in (b"RIFF", b"LIST") else step(head)

    is_open = _little(_read_at(file, 4, 4)) in (0, 2**32 - 1)
    end = _follow(file, lambda head: step(head) if is_open or head[:4] == b"RIFF" else None)
    # The last part may lack the byte that makes its length even.
    return end > _length(file) + 1 or _stops_in_zeros(file, step_inside, 0, end)


def _asf_step(head: bytes) -> int | None:
    return _little(head[16:24]) if head[:4] in (_ASF_HEADER, _ASF_DATA) else None


def _flv_step(head: bytes) -> int | None:
    return 11 + _big(head[1:4]) + 4 if head[0] in (8, 9, 18) else None


def _mxf_step(head: bytes) -> int | None:
    if head[:4] != _MXF_KEY:
        return None
    width = head[16] - 0x80
    return 17 + (head[16] if width < 0 else width + _big(head[17 : 17 + width]))


def _ogg_step(head: bytes) -> int | None:
    return 27 + head[26] + sum(head[27 : 27 + head[26]]) if head[:4] == b"OggS" else None


def _program_stream_step(head: bytes) -> int | None:
    if head[:3] != b"\0\0\1" or head[3] < 0xBA:
        return None
    if head[3] == 0xBA:  # a pack's header, of MPEG-2 or of MPEG-1
        return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
    return 6 + _big(head[4:6])


def _transport_stream(file: BinaryIO) -> bool:
    """Its packets are of one length and start with ``G``, so the last three show where it ends."""
    tail = _read_at(file, _length(file) - 1024, 1024)
    is_padded = len(set(tail[-188:])) == 1
    return not is_padded and not any(
        tail[-start::-step][:3] == b"GGG" for start, step in _TS_PACKETS
    )


def _jpeg_step(head: bytes) -> int | None:
    """Stops at the first scan, whose length is not stated."""
    if head[0] != 0xFF or head[1] == 0xDA:
        return None
    return 1 if head[1] == 0xFF else 2 + _big(head[2:4])


def _jpeg(file: BinaryIO) -> bool:
    end_marker = b"\xff\xd9"
    if _read_at(file, _length(file) - 2, 2) == end_marker:
        return False
    # A scan cannot hold the marker, but a thumbnail before the scan does.
    file.seek(_follow(file, _jpeg_step, 2))
    return end_marker not in file.read()


def _png(file: BinaryIO) -> bool:
    def step(head: bytes) -> int | None:
        return 12 + _big(head[:4]) if head[4:8].isalpha() and head[4:8] != b"IEND" else None

    if _read_at(file, _length(file) - 8, 4) == b"IEND":
        return False
    last = _read_at(file, _follow(file, step, 8), 12)
    return len(last) < 12 or last[4:8] != b"IEND"


def _bmp(file: BinaryIO) -> bool:
    head = _read_at(file, 0, 38)
    stated = _little(head[34:38]) if _little(head[14:18]) >= 40 else 0
    # The length of the pixels may be left at 0, and then that of the file serves.
    return (_little(head[10:14]) + stated if stated else _little(head[2:6])) > _length(file)


# By the names that FFmpeg and Pillow give the formats.
_IS_CUT_SHORT: dict[str, Callable[[BinaryIO], bool]] = {
    "asf": _overruns(_asf_step),
    "avi": _avi,
    "flv": _overruns(_flv_step, 13),
    "matroska": _matroska,
    "mov": _overruns(_mp4_step),
    "mpeg": _last_overruns(b"\0\0\1\xba", _program_stream_step, _HEADER_BYTES),
    "mpegts": _transport_stream,
    "mxf": _overruns(_mxf_step),
    "ogg": _last_overruns(b"OggS", _ogg_step, 27 + 255),
    "BMP": _bmp,
    "JPEG": _jpeg,
    "MPO": _jpeg,
    "PNG": _png,
}


def is_cut_short(path: Path, format_name: str) -> bool:
    """False also for a format that cannot tell."""
    check = _IS_CUT_SHORT.get(format_name.partition(",")[0])
    with path.open("rb") as file:
        return check is not None and check(file)
