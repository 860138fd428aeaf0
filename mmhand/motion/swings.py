"""Cuts a noisy curve at its reversals and its rests."""

from collections.abc import Iterator

import numpy as np

# A turn back by less than this share of a stroke does not end one.
_REVERSAL_SHARE = 1 / 3
# The least stroke may always take the first of these times, and never the second: that is an
# estimator's drift, or a change of posture.
_BRISK_S, _SLOWEST_S = 3.0, 15.0
_PACE_MARKS = 8
# Less is a wobble.
MIN_SWING_RAD = np.radians(25)


def swings(values: list[float], reversal: float) -> Iterator[tuple[int, int]]:
    """First and last index of each rise or fall between reversals of more than `reversal`."""
    low = high = 0
    rising = None
    for index, value in enumerate(values):
        if rising is not False and values[high] - value > reversal:
            if rising:
                yield low, high
            rising, low = False, index
        elif rising is not True and value - values[low] > reversal:
            if rising is False:
                yield high, low
            rising, high = True, index
        elif value < values[low]:
            low = index
        elif value > values[high]:
            high = index
    if rising is not None:
        yield (low, high) if rising else (high, low)


def _pace(times_s: np.ndarray, progress: np.ndarray) -> float:
    """The speed at which most of a swing's way was made, which no rest within it changes."""
    marks = np.linspace(0, progress[-1], _PACE_MARKS + 1)
    reached_s = np.interp(marks, np.maximum.accumulate(progress), times_s)
    return float(marks[1] / max(np.median(np.diff(reached_s)), 1e-9))


def strokes(times_s: np.ndarray, curve: np.ndarray, least: float) -> Iterator[tuple[int, int]]:
    """First and last index of each one-way move by `least` or more, without its rests."""
    reversal = _REVERSAL_SHARE * least
    for first, last in swings(curve.tolist(), reversal):
        times, progress = times_s[first : last + 1], np.abs(curve[first : last + 1] - curve[first])
        if progress[-1] < least:
            continue
        # A rest is slow beside the swing's own pace, so that slow motion is cut as real time is.
        resting = np.clip(_pace(times, progress) / 4, least / _SLOWEST_S, least / _BRISK_S)
        lead = progress - resting * (times - times[0])
        for start, end in swings(lead.tolist(), reversal):
            if lead[end] > lead[start] and progress[end] - progress[start] >= least:
                yield first + start, first + end
