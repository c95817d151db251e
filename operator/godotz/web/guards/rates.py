"""Limits on how often, and how much at once. Each replica counts for itself."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cachetools import LRUCache

from godotz.web.errors import RequestError


@dataclass(frozen=True)
class Limits:
    caller_per_second: float = 500
    caller_burst: int = 5000
    address_per_second: float = 20
    """Of requests to sign in, and of those whose token is missing or refused."""
    address_burst: int = 1000
    open_per_caller: int = 1000
    """Requests under way, streams among them."""
    open_in_all: int = 10_000


class Rate:
    """A token bucket for each key."""

    def __init__(self, what: str, per_second: float, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._what = what
        self._per_second = per_second
        self._burst = burst
        self._clock = clock
        self._buckets: LRUCache[str, tuple[float, float]] = LRUCache(50_000)

    def take(self, key: str) -> None:
        now = self._clock()
        left, at = self._buckets.get(key, (self._burst, now))
        left = min(self._burst, left + (now - at) * self._per_second)
        if left < 1:
            wait = math.ceil((1 - left) / self._per_second)
            raise _too_many(f"{self._what} are limited to {self._per_second:g} a second. Slow down.", wait)
        self._buckets[key] = left - 1, now

    def give_back(self, key: str) -> None:
        if bucket := self._buckets.get(key):
            self._buckets[key] = bucket[0] + 1, bucket[1]


class OpenRequests:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._by_caller = Counter[str]()
        self._in_all = 0

    @contextmanager
    def one_more(self, caller: str) -> Iterator[None]:
        if self._by_caller[caller] >= self._limits.open_per_caller:
            raise _too_many(f"You have {self._limits.open_per_caller:,} streams and requests open. Close some.", 5)
        if self._in_all >= self._limits.open_in_all:
            raise _too_many(f"This replica has {self._limits.open_in_all:,} streams and requests open.", 5)
        self._by_caller[caller] += 1
        self._in_all += 1
        try:
            yield
        finally:
            self._in_all -= 1
            self._by_caller[caller] -= 1
            if not self._by_caller[caller]:
                del self._by_caller[caller]


def _too_many(message: str, seconds: int) -> RequestError:
    return RequestError(429, "TooManyRequests", message, headers={"Retry-After": str(seconds)})
