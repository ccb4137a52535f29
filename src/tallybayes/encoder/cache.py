"""A bounded cache that threads can share.

`functools.lru_cache` does not suit: vectors are computed in batches, apart from their look-up, and they
differ in size.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class LruCache(Generic[Key, Value]):
    """Keeps the most recently used values whose sizes add up to at most `capacity`."""

    def __init__(self, capacity: int, measure: Callable[[Value], int] = lambda _: 1) -> None:
        self._free = capacity
        self._measure = measure
        self._values: OrderedDict[Key, Value] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Key, value: Value) -> None:
        with self._lock:
            if key in self._values:
                self._free += self._measure(self._values.pop(key))
            self._values[key] = value
            self._free -= self._measure(value)
            while self._free < 0:
                self._free += self._measure(self._values.popitem(last=False)[1])
