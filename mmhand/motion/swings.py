"""Cuts a noisy curve at its reversals."""

from collections.abc import Iterator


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
