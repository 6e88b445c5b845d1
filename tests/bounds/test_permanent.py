import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spurious.bounds.permanent import log_brackets


def brackets(matrix, least):
    return np.array([*log_brackets(matrix.dot, matrix.T.dot, matrix.shape, least)])


def log_mean_product(matrix):
    rows, columns = matrix.shape
    injections = np.array([*itertools.permutations(range(columns), rows)])
    return math.log(matrix[np.arange(rows), injections].prod(axis=1).mean())


def wins(positives, negatives):
    return (np.sign(np.subtract.outer(positives, negatives)) + 1) / 2


NEW, OLD = wins([9, 8, 6, 4], [7, 4, 3, 2, 1, 0]), wins([9, 3, 6, 1], [7, 5, 3, 2, 4, 0])


@pytest.mark.parametrize(
    ("kernel", "shift", "floor", "exact", "bound"),
    [(NEW, 0.5, 1.291114, 1.306642, 0.661244), (NEW - OLD, 1.5, 2.271175, 2.279189, -0.0163476)],
)
def test_reference_values(kernel, shift, floor, exact, bound):
    found = brackets(shift + kernel, 0.5)[-1, 0]
    assert found == pytest.approx(floor, abs=5e-7)
    assert log_mean_product(shift + kernel) == pytest.approx(exact, abs=5e-7)
    assert math.exp((found - math.log(2)) / 4) - shift == pytest.approx(bound, rel=1e-6)


@given(
    arrays(float, st.tuples(st.integers(1, 4), st.integers(4, 6)), elements=st.floats(0, 2)),
    st.sampled_from([0.02, 0.5, 30.0]),
)
def test_every_floor_is_below_the_explicit_permanent_and_every_ceiling(kernel, shift):
    floors, ceilings = brackets(shift + kernel, shift).T
    assert floors.max() < min(log_mean_product(shift + kernel), ceilings.min())


def test_the_bound_is_exact_for_rank_one_but_only_with_its_penalty():
    matrix = np.outer([1.0, 2, 3], [0.5, 1, 4])
    floors, ceilings = brackets(matrix, 0.5).T
    assert floors[-1] == pytest.approx(math.log(12), abs=1e-6)
    assert floors.max() < math.log(12) < ceilings[0] - 1
