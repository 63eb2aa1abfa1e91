"""softmax_entropy, forward and backward."""

import itertools

import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.arithmetic import cast, compute_type, finfo, wide_type
from oracle.search import worst_row
from oracle.ulp import ulp_errors

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.variant]
inf, nan = np.inf, np.nan


def check(x, axis=-1, temperature=1.0, where=None):
    def as_rows(array):
        return np.moveaxis(array, axis, -1)

    scale = wide_type(x.dtype).type(compute_type(x.dtype).type(1 / temperature))
    keep = True if where is None else as_rows(np.broadcast_to(where, x.shape))
    options = {"temperature": temperature, "where": where, "keepdims": True}
    label = f"{x.shape} along {axis}"
    y = fastact.softmax_entropy(x, axis, **options)
    rows.softmax_entropy(as_rows(x), scale, keep).check(as_rows(y), label)
    grad = cast(np.random.default_rng(1).normal(size=y.shape), x.dtype)
    dx = fastact.softmax_entropy_backward(grad, x, axis, **options)
    rows.softmax_entropy_backward(as_rows(grad), as_rows(x), scale, keep).check(as_rows(dx), label)


@pytest.mark.parametrize("spread", [1e-5, 0.1, 3, 40])
def test_rows_of_any_length_and_spread(spread, dtype, rng):
    for shape in [(19, 1), (90, 3), (203, 77), (3, 5000), (70_001,)]:
        centres = rng.choice([0, 30, -1e4], (*shape[:-1], 1))
        x = cast(rng.normal(centres, spread, shape), dtype)
        check(x)
        check(x.T.copy(), 0)


def test_one_entry_takes_nearly_all(dtype):
    """Down to where the entropy itself underflows."""
    gaps = np.concatenate([np.arange(0, 120, 0.3), np.arange(690, 760, 0.7)])
    for top in 0, 7.3, 2000:
        check(cast(top + np.stack([-gaps, 0 * gaps, -gaps - 1], axis=-1), dtype))


def test_temperatures(dtype, rng):
    top = float(finfo(dtype).max)
    x = rng.normal(0, 3, (9, 410))
    for temperature in 0.2, 7, 1e-3, 1e-30, 1e20:
        check(cast(x, dtype), temperature=temperature)
    for temperature in 1e-3, 1000, top / 30:  # with logits of the same size
        check(cast(x * temperature, dtype), temperature=temperature)


def test_each_row_may_have_its_own_temperature_and_0_leaves_the_maxima():
    x, temperatures = np.float32([[1, 3, 3, -inf]] * 3), np.float32([[0], [0.5], [4]])
    y = fastact.softmax_entropy(x, temperature=temperatures)
    dx = fastact.softmax_entropy_backward(1.0, x, temperature=temperatures)
    assert y[0] == np.log(np.float32(2)) and not dx[0].any()
    for row, (temperature,) in enumerate(temperatures.tolist()):
        assert y[row] == fastact.softmax_entropy(x, temperature=temperature)[row]
        assert (dx == fastact.softmax_entropy_backward(1.0, x, temperature=temperature))[row].all()


@pytest.mark.parametrize("length", [3, 40])
def test_infinities_and_nan(length, dtype):
    top = float(finfo(dtype).max)
    triples = list(itertools.product([-inf, -top, 0.5, top, inf, nan], repeat=3))
    x = np.full((len(triples), length), -inf, dtype)
    x[:, [0, length // 2, -1]] = triples
    check(x)
    check(x, where=np.arange(length) > 0)


def test_an_empty_row_and_a_certain_one_give_0():
    assert fastact.softmax_entropy(np.empty((2, 0), np.float32)).tolist() == [0, 0]
    assert fastact.softmax_entropy(np.float32([[-inf, -inf], [-inf, 5]])).tolist() == [0, 0]


def forward_errors(x):
    return ulp_errors(fastact.softmax_entropy(x), rows.softmax_entropy(x).value[:, 0])


def backward_errors(x):
    grad, scale = np.full((len(x), 1), 0.9, x.dtype), float(np.float32(0.7))
    dx = fastact.softmax_entropy_backward(grad, x, temperature=1 / scale, keepdims=True)
    true = rows.softmax_entropy_backward(grad, x, scale)
    return ulp_errors(dx, true.value, true.size, true.slack).max(1)


@pytest.mark.parametrize("errors", [forward_errors, backward_errors])
@pytest.mark.parametrize("length", [7, 100])
def test_a_directed_search_finds_no_row_beyond_the_bound(errors, length, rng):
    error, row = worst_row(errors, rng, length, np.float32, rounds=150)
    assert 2 < error <= rows.BOUND, row.tolist()
