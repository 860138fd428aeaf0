"""Which frames a video file holds and when, from its packets: its header cannot be trusted."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from mmhand.errors import InputError
from mmhand.media.frame_starts import FrameStarts
from mmhand.media.truncation import is_cut_short


class VideoIndex(NamedTuple):
    """A video file's frames, in the order of showing.

    Attributes:
        timestamps_s: (frames,) presentation times, from 0 at the first frame.
        pts: (frames,) the same in the stream's own clock; None if frames can only be counted.
        keyframes: the rising times in that clock from which decoding can start.
        has_fields: whether a frame may take two packets.
    """

    timestamps_s: np.ndarray
    pts: np.ndarray | None
    keyframes: np.ndarray
    has_fields: bool


def from_keyframe(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Some decoders paint what comes before one on grey, and do not say so."""
    return itertools.dropwhile(lambda packet: not packet.is_keyframe, packets)


class _Opening:
    """Decodes the first packets, to learn which of them give a frame.

    After a cut, some lean on frames that are gone. Those are all decoded before the second frame
    that is shown, so the decoder is asked no further.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._decoder = stream.codec_context
        self.first: av.VideoFrame | None = None
        self.shown: list[int] = []
        self.asked = 0
        self.is_over = False

    def ask(self, packet: av.Packet | None, frames_so_far: int) -> None:
        if packet is not None:
            # A frame comes out with its packet's time, which so can carry the packet's place.
            packet.pts, self.asked = frames_so_far - 1, frames_so_far
        for frame in self._decoder.decode(packet):
            self.first = self.first or frame
            self.shown.append(frame.pts or 0)
        self.is_over = packet is None
        if len(self.shown) > 1 and not self.is_over:
            self.ask(None, frames_so_far)


def index_video(
    path: Path, container: av.container.InputContainer, stream: av.VideoStream
) -> tuple[VideoIndex, av.VideoFrame]:
    """The index, and the first frame."""
    starts_frame = FrameStarts(stream.codec_context.name, stream.codec_context.extradata)
    opening = _Opening(stream)
    times: list[int | None] = []
    keyframes: list[int | None] = []
    whole_packets, ends_badly = 0, False
    for packet in container.demux(stream):
        if not packet.size:
            continue
        ends_badly = packet.is_corrupt
        whole_packets += not ends_badly
        if not (keyframes or packet.is_keyframe):
            continue
        if starts_frame(packet):
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if not packet.is_discard:  # an edit list hides some frames
                times.append(packet.pts)
        if not opening.is_over and not ends_badly:
            opening.ask(packet, len(times))
    if not opening.is_over:
        opening.ask(None, len(times))

    is_avi = container.format.name == "avi"
    # AVI's header also counts dropped frames, which have no packet but leave a gap in time.
    present = max(whole_packets, (times[-1] or 0) + 1) if is_avi and times else whole_packets
    # In a transport stream, the mark is for packets lost on the way.
    ends_badly &= container.format.name != "mpegts"
    is_cut = present < stream.frames or ends_badly or is_cut_short(path, container.format.name)
    if opening.first is None:
        cause = "is cut short before its first frame" if is_cut else "no frame of it can be decoded"
        raise InputError(f"{path}: {cause}")

    start = times[opening.shown[0]]
    # A frame that is missing after the first stays, so that reading it names the damage.
    times[: opening.asked] = [
        time
        for place, time in enumerate(times[: opening.asked])
        if place in opening.shown or not (is_avi or time is None or start is None or time < start)
    ]
    stamped = None not in times and None not in keyframes and len(set(times)) == len(times)
    # AVI stores frames in the order of decoding, with no times of showing.
    if stamped and not (is_avi and stream.codec_context.has_b_frames):
        pts = np.sort(np.array(times))
        timestamps_s = (pts - pts[0]) * float(stream.time_base or 0)
        index = VideoIndex(timestamps_s, pts, np.sort(np.array(keyframes)), starts_frame.has_fields)
    else:
        timestamps_s = np.arange(len(times)) / float(stream.guessed_rate or 25)
        index = VideoIndex(timestamps_s, None, np.empty(0), starts_frame.has_fields)
    if is_cut:
        stated = f" of {stream.frames}" if present < stream.frames else ""
        place = f"frame {len(times) - ends_badly}{stated}, at {timestamps_s[-1]:.2f} s"
        raise InputError(f"{path}: is cut short: it ends after {place}")
    return index, opening.first
