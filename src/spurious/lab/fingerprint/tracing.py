"""What the fingerprinting attacks share: users with secret keys, and scores that trace them."""

import numpy as np

from spurious.core.analyst import Analyst
from spurious.core.arrays import Floats, Rows
from spurious.core.oracle import Plan
from spurious.core.query import Query
from spurious.core.scenario import Scenario
from spurious.core.validation import require_count
from spurious.lab.fingerprint import kernel
from spurious.lab.fingerprint.padded import PaddedSigns

RESIDUAL_LIMIT = 0.5
"""Without clipping, an oracle could cancel the scores' drift by negating its extreme answers."""
DEVIATIONS = 3.0


def require_sizes(rows: int, rounds: int, seed: int) -> None:
    require_count("rows", rows)
    require_count("rounds", rounds)
    require_count("seed", seed, least=0)


class Population:
    """Equally likely users, each with a random key. Held by the analyst and the referee only."""

    def __init__(self, users: int, seed: int) -> None:
        self.keys = np.random.default_rng(seed).integers(2**64, size=users, dtype=np.uint64)
        self.latest: tuple[Query, Floats] | None = None
        """The analyst's last query with its true mean, which saves the referee decrypting it."""

    def rows(self, users: np.typing.NDArray[np.integer]) -> Rows:
        return np.column_stack([users.astype(np.uint64), self.keys[users]])

    def scenario(self, analyst: Analyst, plan: Plan) -> Scenario:
        def draw(count: int, rng: np.random.Generator) -> Rows:
            return self.rows(rng.integers(len(self.keys), size=count))

        def truth(query: Query) -> Floats:
            if self.latest is not None and self.latest[0] is query:
                return self.latest[1]
            return query.mean(self.rows(np.arange(len(self.keys))))

        return Scenario(draw, analyst, plan, truth)


class Tracer:
    """One run of interactive fingerprinting in each of `blocks` equal blocks of users.

    Each round gives every user a random sign with a common random bias. An accurate answer must
    lean towards the signs of the sample's users, so their scores drift up until they are
    accused and zeroed, while the others' scores only wander.
    """

    def __init__(
        self, population: Population, seed: int, blocks: int = 1, *, centre_slope: bool = False
    ) -> None:
        shape = (blocks, len(population.keys) // blocks)
        self.scores = np.zeros(shape, np.float32)
        self._signs = np.ones(shape, np.int8)
        self._state = np.zeros((blocks, 5))
        self._state[:, [kernel.ANSWER_TREND, kernel.BIAS_TREND]] = 1 / 3
        self._keys, self._seed, self._centre_slope = population.keys, seed >> 1, centre_slope
        self._pads = np.empty(0, np.uint64)
        self._time = 0

    def advance(
        self,
        answers: Floats,
        limit: float = RESIDUAL_LIMIT,
        deviations: float = DEVIATIONS,
        threshold: float = 0.0,
    ) -> tuple[PaddedSigns, Floats]:
        """Score the last round's answers; return the next query and each block's true mean."""
        time, self._time = self._time, self._time + 1
        if time % 64 == 0:
            self._pads = kernel.pad_words(self._keys, 1 + time // 64).reshape(self.scores.shape)
        cipher = np.empty(len(self._keys), np.int8)
        means = kernel.advance(
            answers,
            time,
            self._seed,
            limit,
            deviations,
            threshold,
            self._centre_slope,
            self._state,
            self.scores,
            self._signs,
            self._pads,
            cipher,
        )
        cipher.setflags(write=False)
        return PaddedSigns(cipher, time), means
