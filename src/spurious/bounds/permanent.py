"""Two-sided bounds on the mean, over all matchings, of a product of a matrix's entries."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Product = Callable[[NDArray[np.float64]], NDArray[np.float64]]

ROUNDS = 200


def log_brackets(
    times: Product, transposed_times: Product, shape: tuple[int, int], least: float
) -> Iterator[tuple[float, float]]:
    """Yield a floor and a ceiling for each round of Sinkhorn's scaling, until the two meet.

    M is a k × N matrix with k ≤ N and entries ≥ `least` > 0, known only by its products with
    vectors. Let Z be the mean of Π M[i, σ(i)] over the injections σ. Every floor is below ln Z,
    by van der Waerden's bound. No floor, of any round, is above any ceiling.
    The proof is in docs/theory/metrics.md.
    """
    rows, columns = shape
    # The products are running sums, so their rounding grows with the number of columns.
    margin = 1e-7 + 1e-9 * columns
    weights = np.ones(columns)
    for _ in range(ROUNDS):
        row_means = times(weights) / columns
        column_sums = weights * (columns - rows + transposed_times(1 / row_means)) / columns
        imbalance = max(column_sums.max() - 1, 1 - column_sums.min())
        smallest = weights.min() * min(1, least / row_means.max())
        ceiling = float(np.log(row_means).sum() - np.log(weights).sum())
        penalty = float(columns * imbalance / smallest) if imbalance <= smallest else math.inf
        yield ceiling - penalty - margin, ceiling
        if penalty < margin:
            return
        weights /= column_sums
        weights /= weights.mean()
