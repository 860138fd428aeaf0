"""H.264 with a packet for each field (PAFF), written bit by bit: FFmpeg has no encoder for it.

Its macroblocks are raw samples (I_PCM), so a picture is one grey level.
"""

from fractions import Fraction

import av

SIDE = 32


def _golomb(*values):
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def _bytes(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8, "big")


def _unit(header, payload):
    return b"\0\0\0\1" + bytes([header]) + payload.replace(b"\0\0", b"\0\0\3")


def _parameters():
    size = _golomb(SIDE // 16 - 1, SIDE // 32 - 1)
    # Main profile, 4 bits of frame number and 8 of order, and fields allowed.
    sequence = f"{77:08b}{0:08b}{30:08b}" + _golomb(0, 0, 0, 4, 2) + "0" + size + "00100" + "1"
    picture = _golomb(0, 0) + "00" + _golomb(0, 0, 0) + "000" + _golomb(0, 0, 0) + "000" + "1"
    return _unit(0x67, _bytes(sequence)) + _unit(0x68, _bytes(picture))


def _picture(place, field, level):
    """`place` counts frames from the keyframe. `field` is 0 (top), 1 (bottom) or None (both)."""
    is_key, is_reference = place == 0 and not field, place % 2 == 0
    bits = _golomb(0, 7, 0) + f"{(place + 1) // 2:04b}" + ("0" if field is None else f"1{field}")
    bits += _golomb(0) * is_key + f"{2 * place + (field or 0):08b}"
    bits += ("00" if is_key else "0") * is_reference + _golomb(0)
    samples = bytes([level] * 256 + [128] * 128)
    blocks = (SIDE // 16) ** 2 // (1 if field is None else 2)
    payload = _bytes(bits + _golomb(25)) + _bytes(_golomb(25)).join([samples] * blocks) + b"\x80"
    unit = _unit(0x60 * is_reference + (5 if is_key else 1), payload)
    return _unit(0x09, b"\x10") + _parameters() * is_key + unit


def encode_fields(path, levels, as_fields):
    """25 frames a second. Where `as_fields` is true, the second field is white."""
    with av.open(str(path), "w", format="mpegts") as container:
        stream = container.add_stream("h264", rate=25)
        stream.width = stream.height = SIDE
        for number, (level, split) in enumerate(zip(levels, as_fields)):
            for field in (0, 1) if split else (None,):
                packet = av.Packet(_picture(number % 6, field, 235 if field else level))
                packet.stream, packet.time_base = stream, Fraction(1, 50)
                packet.pts = packet.dts = 2 * number + (field or 0)
                packet.is_keyframe = number % 6 == 0 and not field
                container.mux(packet)
    return path
