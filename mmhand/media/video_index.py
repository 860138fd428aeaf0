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

_RUN_UP_S = 2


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


def packets_from(
    container: av.container.InputContainer, stream: av.VideoStream, keyframe: int | None = None
) -> Iterator[av.Packet]:
    """From the keyframe at that time, or one near it; by default, from the first."""
    packets = container.demux(stream)
    if keyframe is not None and container.format.name == "mpeg":
        # A program stream states the time of one frame in each pack, and FFmpeg guesses the rest.
        # After a seek its guesses are off until it has read a whole pack, so take a run-up.
        container.seek(keyframe - round(_RUN_UP_S / (stream.time_base or 1)), stream=stream)
        stated = (packet for packet in packets if packet.pos is not None)
        next(itertools.islice(stated, 1, None), None)
        packets = itertools.dropwhile(lambda packet: (packet.pts or 0) < keyframe, packets)
    elif keyframe is not None:
        container.seek(keyframe, stream=stream)
    # Some decoders paint what comes before a keyframe on grey, and do not say so.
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
    decoded_at: list[int] = []
    whole_packets, ends_badly = 0, False
    is_avi = container.format.name == "avi"
    for packet in container.demux(stream):
        if not packet.size:
            continue
        ends_badly, is_keyframe = packet.is_corrupt, packet.is_keyframe
        whole_packets += not ends_badly
        if not (keyframes or is_keyframe):
            continue
        if starts_frame.always or starts_frame(packet):
            if is_keyframe:
                keyframes.append(packet.pts)
            if not packet.is_discard:  # an edit list hides some frames
                times.append(packet.pts)
            if is_avi:
                decoded_at.append(packet.dts or 0)
        if not opening.is_over and not ends_badly:
            opening.ask(packet, len(times))
    if not opening.is_over:
        opening.ask(None, len(times))

    # AVI's header also counts dropped frames, which have no packet.
    stated = 0 if is_avi else stream.frames
    # In a transport stream, the mark is for packets lost on the way.
    ends_badly &= container.format.name != "mpegts"
    is_cut = whole_packets < stated or ends_badly or is_cut_short(path, container.format.name)
    if opening.first is None:
        cause = "is cut short before its first frame" if is_cut else "no frame of it can be decoded"
        raise InputError(f"{path}: {cause}")

    # Times cannot tell which frames a cut has lost: muxers move them, or leave them out.
    times[: opening.asked] = [times[place] for place in sorted(opening.shown)]
    stamped = None not in times and None not in keyframes and len(set(times)) == len(times)
    # AVI stores frames in the order of decoding, with no times of showing.
    if stamped and not (is_avi and stream.codec_context.has_b_frames):
        pts = np.sort(np.array(times))
        timestamps_s = (pts - pts[0]) * float(stream.time_base or 0)
        index = VideoIndex(timestamps_s, pts, np.sort(np.array(keyframes)), starts_frame.has_fields)
    else:
        step_s = 1 / float(stream.guessed_rate or 25)
        if len(decoded_at) > 1:  # a copied stream gets twice the rate, and empty slots
            step_s = float(np.median(np.diff(decoded_at))) * float(stream.time_base or 0) or step_s
        timestamps_s = np.arange(len(times)) * step_s
        index = VideoIndex(timestamps_s, None, np.empty(0), starts_frame.has_fields)
    if is_cut:
        total = f" of {stated}" if whole_packets < stated else ""
        place = f"frame {len(times) - ends_badly}{total}, at {timestamps_s[-1]:.2f} s"
        raise InputError(f"{path}: is cut short: it ends after {place}")
    return index, opening.first
