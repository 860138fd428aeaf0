"""Keeps what was loaded or computed last, up to a number of bytes and not of items."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class MemoryCache(Generic[Value]):
    def __init__(self, max_bytes: int, bytes_of: Callable[[Value], int]) -> None:
        self._free, self._bytes_of = max_bytes, bytes_of
        self._values = OrderedDict[Hashable, Value]()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._values:
            self._values[key] = make()
            self._free -= self._bytes_of(self._values[key])
        self._values.move_to_end(key)
        while self._free < 0 and len(self._values) > 1:
            self._free += self._bytes_of(self._values.popitem(last=False)[1])
        return self._values[key]
