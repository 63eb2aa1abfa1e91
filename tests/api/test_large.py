"""Arrays past 2**31 elements, and very long rows. Run with `-m large`: it needs 10 GB of memory."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.ulp import Expected, bits

pytestmark = [pytest.mark.large, pytest.mark.usefixtures("backend")]

PERIOD = 1021  # a prime, so that an index that wraps around shows
REPEATS = 2**31 // PERIOD + 1000


def assert_repeats(array, expected):
    """Every row of `array` has the bits of `expected`."""
    for part in np.array_split(array.view(np.uint16), 200):
        assert (part == bits(expected)).all()


def test_elementwise_past_2_to_the_31(rng):
    pattern = rng.normal(0, 2, PERIOD).astype(np.float16)
    x = np.tile(pattern, REPEATS)
    assert x.size > 2**31
    assert_repeats(fastact.gelu(x).reshape(-1, PERIOD), fastact.gelu(pattern))


def test_softmax_of_many_rows_past_2_to_the_31(rng):
    pattern = rng.normal(0, 2, PERIOD).astype(np.float16)
    x = np.tile(pattern, (REPEATS, 1))
    fastact.softmax(x, out=x)
    rows.softmax(pattern).check(x[-1])
    assert_repeats(x, x[-1])


def test_softmax_of_one_row_past_2_to_the_31(rng):
    pattern = rng.normal(0, 2, PERIOD).astype(ml_dtypes.bfloat16)
    x = np.tile(pattern, REPEATS)
    y = fastact.softmax(x, out=x).reshape(-1, PERIOD)
    expected = rows.softmax(pattern)
    expected._replace(value=expected.value / REPEATS).check(y[-1])
    assert_repeats(y, y[-1])


@pytest.mark.parametrize("spread", [0, 1, 4])
def test_row_of_10_to_the_8_sums_to_1(spread, rng):
    x = rng.standard_normal(10**8, np.float32) * spread
    assert abs(fastact.softmax(x, out=x).sum(dtype=np.float64) - 1) < 1e-6


def test_row_of_10_to_the_8_equal_entries_keeps_its_bound():
    """Equal terms all round the same way, and so do their rounding errors."""
    x = np.full(10**8, -0.1, np.float32)
    weight = np.exp(np.float64(x[0]))
    x[0] = 0
    true = np.array([1, weight]) / (1 + weight * (x.size - 1))
    Expected(true, 8).check(fastact.softmax(x, out=x)[[0, -1]])


@pytest.mark.parametrize("name", ["gelu", "softmax", "log_softmax", "sparsemax"])
def test_memory_beside_the_result_does_not_grow(name, rng):
    function = getattr(fastact, name)
    for size in (25_000_000, 250_000_000):
        x = np.resize(rng.standard_normal(PERIOD, np.float32), size)
        function(x[:100_000])  # Numba compiles here
        tracemalloc.start()
        function(x, out=x)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2**22
