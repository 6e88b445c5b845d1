"""The random stream that shares rows out."""

import hashlib
import math

import numpy as np


def split_stream(seed: int | np.random.Generator | None) -> np.random.Generator:
    """Return a generator that `seed` fixes, and that no ordinary use of that seed reproduces.

    A split must be independent of the rows' order. Rows are often sorted by class and then
    shuffled with a small seed, and a split drawn from that same stream would sort them again.
    A generator stands for the seed that it draws next, and None for system entropy.
    """
    if isinstance(seed, int | np.integer):
        key = f"{int(seed):x}"
    else:
        key = np.random.default_rng(seed).bytes(32).hex()
    digest = hashlib.sha256(f"spurious split {key}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def sealed_count(units: int, open_share: float) -> int:
    """Return how many to seal, leaving at least one on each side."""
    return min(units - 1, max(1, math.floor(units * (1 - open_share) + 1e-6)))
