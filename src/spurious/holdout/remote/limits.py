"""What one client may take of a server."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from spurious.core.errors import InputError

TABLE_BYTES = 100_000_000
ENTRY_BYTES = 1_000_000
RATE, BURST = 10.0, 50
"""A submitter's requests: so many a second, after so many at once."""
AT_ONCE = 4
"""A submitter's requests that write, under way at one time."""
WRITERS = 16
"""Threads for such requests. Owners and readers have their own, out of slow graders' way."""


class Refusal(InputError):
    def __init__(self, status: int, message: str, *, wait: bool = False) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


@dataclass
class _Bucket:
    requests: float
    time: float


class Throttle:
    """Used from the event loop alone, so it needs no lock."""

    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._busy: Counter[str] = Counter()

    def admit(self, who: str) -> None:
        now = time.monotonic()
        bucket = self._buckets.setdefault(who, _Bucket(BURST, now))
        bucket.requests, bucket.time = min(BURST, bucket.requests + RATE * (now - bucket.time)), now
        if bucket.requests < 1:
            raise Refusal(429, f"past the limit of {RATE:g} requests a second", wait=True)
        bucket.requests -= 1

    @contextmanager
    def writing(self, who: str) -> Iterator[None]:
        if who and self._busy[who] >= AT_ONCE:
            raise Refusal(429, f"past the limit of {AT_ONCE} requests at one time", wait=True)
        self._busy[who] += 1
        try:
            yield
        finally:
            self._busy[who] -= 1
