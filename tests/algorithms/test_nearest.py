import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tabwright.algorithms.nearest import nearest_others, smallest

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("width", [3, 400, 5003])
def test_smallest_agrees_with_a_sort(width):
    values = RANDOM.random((20, width))
    np.testing.assert_array_equal(np.sort(smallest(values, 3)), np.sort(values.argsort()[:, :3]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [5, 700])
@pytest.mark.parametrize("categories", [0, 2])
@pytest.mark.parametrize(("gap", "unit"), [(0, 1), (1e4, 1), (0, 1e30), (0, 1e-30)])
def test_neighbours_are_exact_where_32_bits_are_not_enough(rows, categories, gap, unit):
    numbers = (RANDOM.normal(size=(rows, 10)) + gap * RANDOM.choice([-1, 1], (rows, 1))) * unit
    levels = RANDOM.integers(3, size=(rows, categories))
    squares = cdist(numbers, numbers, "sqeuclidean") + unit**2 * (levels[:, None] != levels).sum(axis=2)
    np.testing.assert_array_equal(nearest_others(numbers, levels, unit**2, 4), squares.argsort()[:, 1:5])
