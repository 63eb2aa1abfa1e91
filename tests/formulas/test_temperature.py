"""A temperature for each row, and a temperature of 0."""

import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.arithmetic import cast, compute_type, finfo

pytestmark = pytest.mark.usefixtures("backend")
inf, nan = np.inf, np.nan


@pytest.mark.variant
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmin", "softmax_backward"])
def test_each_row_has_its_own(name, dtype, rng):
    for shape in [(70, 5), (3, 5, 100), (3, 5000), (2, 70_001)]:
        arrays = cast(rng.normal(0, 3, (1 + ("backward" in name), *shape)), dtype)
        temperature = cast(2.0 ** rng.uniform(-4, 9, (shape[-2], 1)), compute_type(dtype))
        got = getattr(fastact, name)(*arrays, temperature=temperature)
        getattr(rows, name)(*arrays, (1 / temperature).astype(float)).check(got)


def test_along_another_axis_and_with_a_bias(rng):
    x, bias, temperature = *rng.normal(size=(2, 6, 40)), rng.uniform(0.5, 2, 40)
    expected = fastact.softmax((x * 3 + bias) / temperature, 0)
    got = fastact.softmax(x, 0, scale=3, bias=bias, temperature=temperature)
    np.testing.assert_allclose(got, expected, 1e-13)


@pytest.mark.variant
@pytest.mark.parametrize("zero", [0, -0.0, np.zeros((7, 1))], ids=["0", "-0", "array"])
def test_at_zero_the_maxima_share_their_row(zero, dtype):
    tiny, huge = float(finfo(dtype).smallest_subnormal), float(finfo(dtype).max)
    x = [
        [1, 3, 3],
        [0, tiny, 0],
        [-huge, huge, 0],
        [inf, 0, 1],
        [-inf] * 3,
        [-9, -9, -inf],
        [0, nan, 1],
    ]
    p = [[0, 0.5, 0.5], [0, 1, 0], [0, 1, 0], [1, 0, 0], [0, 0, 0], [0.5, 0.5, 0], [nan] * 3]
    x, p = cast(x, dtype), np.array(p)
    for options in {}, {"bias": np.zeros_like(x)}:
        got = fastact.softmax(x, temperature=zero, **options)
        np.testing.assert_array_equal(got.astype(float), p)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(
            fastact.log_softmax(x, temperature=zero).astype(float), np.log(p), 0.01
        )
    for name in "softmax_backward", "log_softmax_backward", "softmax_backward_from_output":
        given = cast(p, dtype) if "output" in name else x
        slope = getattr(fastact, name)(cast([1, 2, 5], dtype), given, temperature=zero)
        np.testing.assert_array_equal(slope.astype(float), 0 * p)


def test_a_greedy_row_leaves_its_neighbours_alone(rng):
    for length in 5, 100, 5000:
        x = rng.normal(size=(64, length)).astype(np.float32)
        temperature = np.resize(np.float32([0.7, 0, 0.7]), (64, 1))
        expected = np.where(
            temperature, fastact.softmax(x, temperature=np.float32(0.7)), fastact.hardmax(x)
        )
        np.testing.assert_array_equal(fastact.softmax(x, temperature=temperature), expected)
