"""Which packets start a frame. In most video all do, and the rest say so in their first bytes."""

from collections.abc import Iterator

import av

_SLICES, _SEQUENCE_PARAMETERS = (1, 5), 7
# Those whose sequence parameters state a chroma format (H.264, 7.3.2.1.1).
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)


class _Bits:
    """The fields of an H.264 unit, in order. Past its end, every bit is 1."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def fixed(self, count: int) -> int:
        if count > self._left:
            return 2**count - 1
        self._left -= count
        return self._value >> self._left & 2**count - 1

    def golomb(self) -> int:
        zeros = 0
        while zeros < 32 and not self.fixed(1):
            zeros += 1
        return 2**zeros - 1 + self.fixed(zeros)

    def skip_golombs(self, count: int) -> None:
        for _ in range(min(count, 255)):
            self.golomb()

    def skip_scaling_list(self, length: int) -> None:
        scale = 8
        for _ in range(length):
            code = self.golomb()
            scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
            if scale == 0:
                return


def _bits_before_field_flag(sequence_parameters: bytes) -> int | None:
    """How many lie between a slice's parameter set and its field flag; None if it has no flag."""
    bits = _Bits(sequence_parameters)
    profile, plane_bits = bits.fixed(24) >> 16, 0
    bits.golomb()
    if profile in _HIGH_PROFILES:
        is_444 = bits.golomb() == 3
        plane_bits = 2 * bits.fixed(is_444)
        bits.skip_golombs(2)
        bits.fixed(1)
        for index in range((12 if is_444 else 8) * bits.fixed(1)):
            if bits.fixed(1):
                bits.skip_scaling_list(16 if index < 6 else 64)
    frame_number_bits = min(bits.golomb() + 4, 16)
    order_type = bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.fixed(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    bits.golomb()  # reference frames
    bits.fixed(1)
    bits.skip_golombs(2)  # width and height
    has_frames_only = bits.fixed(1)
    return None if has_frames_only else plane_bits + frame_number_bits


def _units(data: bytes, length_bytes: int) -> Iterator[bytes]:
    """The start of each H.264 unit. MP4 and Matroska give their lengths, and others mark them."""
    at = 0
    while length_bytes and at + length_bytes < len(data):
        start = at + length_bytes
        at = start + int.from_bytes(data[at:start], "big")
        yield data[start : start + 512]
    while not length_bytes and 3 <= (at := data.find(b"\0\0\1", at) + 3) < len(data):
        yield data[at : at + 512]


class FrameStarts:
    """Call it on each packet in the order of decoding.

    H.264 from camcorders may give each field of a frame a packet of its own, and choose so frame
    by frame. VP8 has packets that only prepare later frames.

    Attributes:
        has_fields: whether the stream may hold single fields.
        always: whether every packet starts a frame, so that there is no need to ask.
    """

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._codec, self._length_bytes = codec, 0
        self._skipped_bits: int | None = None
        self._unpaired: tuple[int, int] | None = None
        header = extradata or b""
        if codec == "h264" and header[:1] == b"\1" and len(header) > 8:  # an `avcC` record
            self._length_bytes, header = (header[4] & 3) + 1, b"\0\0\1" + header[8:]
        self.has_fields = codec == "h264"
        for unit in _units(header, 0) if codec == "h264" else ():
            if unit[0] & 31 == _SEQUENCE_PARAMETERS:
                self._skipped_bits = _bits_before_field_flag(unit)
                self.has_fields = self._skipped_bits is not None
        self.always = not self.has_fields and codec != "vp8"

    def __call__(self, packet: av.Packet) -> bool:
        if self._codec == "vp8":
            return bool(memoryview(packet)[0] & 0x10)  # show_frame (RFC 6386, 9.1)
        if not self.has_fields:
            return True
        starts = False
        for unit in _units(bytes(packet), self._length_bytes):
            if unit[0] & 31 == _SEQUENCE_PARAMETERS:
                self._skipped_bits = _bits_before_field_flag(unit)
            elif unit[0] & 31 in _SLICES:
                starts |= self._starts_frame(_Bits(unit[:16]))
        return starts

    def _starts_frame(self, header: _Bits) -> bool:
        if header.golomb():  # its first macroblock: a further slice of the same picture
            return False
        header.skip_golombs(2)
        number = header.fixed(self._skipped_bits or 0)
        is_field = self._skipped_bits is not None and header.fixed(1)
        is_bottom = header.fixed(1)
        is_second = is_field and self._unpaired == (number, 1 - is_bottom)
        self._unpaired = (number, is_bottom) if is_field and not is_second else None
        return not is_second
