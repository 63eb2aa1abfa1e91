"""logaddexp, logsumexp with factors, and the edges of the functions that have a domain."""

import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.activations import sigmoid, softplus
from oracle.arithmetic import cast, widen
from oracle.samples import whole_range
from oracle.ulp import Expected

pytestmark = pytest.mark.usefixtures("backend")
inf, nan = np.inf, np.nan


@pytest.mark.parametrize(
    ("name", "x", "value", "slope"),
    [
        ("logit", [0, -0.0, 0.5, 1], [-inf, -inf, 0, inf], [inf, inf, 4, inf]),
        ("log1mexp", [0, -0.0, inf], [-inf, -inf, 0], [inf, inf, 0]),
        ("softplus_inverse", [0, -0.0, inf], [-inf, -inf, inf], [inf, inf, 1]),
    ],
)
def test_the_limit_at_an_edge_and_nan_beyond(name, x, value, slope, dtype):
    outside = [nan, -inf, -1, -1e-4, *[1.01, inf] * (name == "logit")]
    x, undefined = cast(x + outside, dtype), [nan] * len(outside)
    backward = getattr(fastact, f"{name}_backward")
    np.testing.assert_array_equal(getattr(fastact, name)(x).astype(float), value + undefined)
    np.testing.assert_array_equal(backward(1.0, x).astype(float), slope + undefined)
    np.testing.assert_array_equal(backward(0.0, x).astype(float), [0] * len(slope) + undefined)


@np.errstate(all="ignore")
def test_logaddexp_over_the_whole_range(dtype, rng):
    x = whole_range(dtype, 40_000, rng)
    x = x[np.isfinite(x.astype(float))]
    gaps = rng.uniform(-1, 1, x.shape) * rng.choice([1e-3, 3, 20, 120, 800], x.shape)
    hardest = np.exp(-abs(gaps)), -abs(gaps)  # the larger is as small as what the other adds to it
    for a, b in (x, rng.permutation(x)), (x, x.astype(float) + gaps), hardest:
        a, b = cast(a, dtype), cast(b, dtype)
        high, gap = np.maximum(widen(a), widen(b)), widen(a) - widen(b)
        tail = softplus(-abs(gap))
        Expected(high + tail, 4, abs(high) + tail).check(fastact.logaddexp(a, b))
        for got, slope in zip(fastact.logaddexp_backward(1.0, a, b), (gap, -gap), strict=True):
            Expected(sigmoid(slope), 6).check(got)


def test_logaddexp_at_special_values_is_numpys(dtype):
    a, b = (cast(grid.ravel(), dtype) for grid in np.meshgrid(*[[-inf, inf, nan, -1000]] * 2))
    with np.errstate(all="ignore"):
        expected = cast(np.logaddexp(a.astype(float), b.astype(float)), dtype).astype(float)
    np.testing.assert_array_equal(fastact.logaddexp(a, b).astype(float), expected)
    da, db = fastact.logaddexp_backward(1.0, a, b)
    total = np.select([np.isnan(expected), expected == -inf], [nan, 0], 1)
    np.testing.assert_array_equal((da + db).astype(float), total)


@pytest.mark.parametrize("grad", [1, -2, inf, nan])
def test_two_impossible_events_get_no_gradient(grad, dtype):
    pair = cast([-inf, -inf], dtype)
    assert fastact.logaddexp_backward(grad, *pair) == (0, 0)
    assert fastact.logsumexp_backward(grad, pair).tolist() == [0, 0]


def check_with_factors(x, b):
    expected, sign = rows.logsumexp_with_factors(*np.broadcast_arrays(x, b))
    y, got = fastact.logsumexp(x, b=b, keepdims=True, return_sign=True)
    expected.check(y, f"{x.shape}")
    np.testing.assert_array_equal(got.astype(float), sign)
    unsigned = fastact.logsumexp(x, b=b, keepdims=True).astype(float)
    np.testing.assert_array_equal(unsigned, np.where(sign < 0, nan, y.astype(float)))


@pytest.mark.variant
@pytest.mark.parametrize("centre", [0, -1000, 1e4])
@pytest.mark.parametrize("low", [0, -1])
def test_logsumexp_with_factors(low, centre, dtype, rng):
    for shape in [(7,), (90, 3), (5, 150), (3, 5000), (2, 70_001)]:
        x, b = cast(rng.normal(centre, 5, shape), dtype), cast(rng.uniform(low, 2, shape), dtype)
        b[..., 1], x[..., 1] = 0, nan
        check_with_factors(x, b)
        check_with_factors(x, b[(0,) * (b.ndim - 1)])
        grad = cast(rng.normal(size=(*shape[:-1], 1)), dtype)
        expected = rows.logsumexp_backward_with_factors(grad, x, b)
        expected.check(fastact.logsumexp_backward(grad, x, b=b, keepdims=True))


@pytest.mark.parametrize(
    ("x", "b"),
    [
        ([0, -40], [1, 1]),
        ([0.1, -20], [1, 5e8]),
        ([30, 29], [1e37, 1e37]),
        ([-30, -29], [1e-30, 1e-30]),
        ([2, 2], [1, -1]),
        ([inf, 3], [-2, 1]),
        ([-inf, -inf], [1, 1]),
        ([1, 2], [0, 0]),
        ([0, -90], [1e-30, 1e30]),
        ([-0.1, -0.2], [3e38, 3e38]),
        ([0, -150], [1, 1e30]),
        ([0, -190], [1e-45, 3e38]),
        ([1e30, 1e30], [1e-45, 1e-45]),
    ],
)
def test_factors_at_the_extremes(x, b):
    check_with_factors(np.float32(x), np.float32(b))


@pytest.mark.variant
@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(300, 2), (40, 90), (70_001,)])
def test_a_term_counts_by_its_size(real, shape, rng):
    """Factors from the whole range, with logits that bring their terms back together."""
    limits = np.finfo(real)
    log_b = rng.uniform(np.log(limits.smallest_subnormal), np.log(limits.max) - 1, shape)
    b = np.exp(log_b).astype(real)
    x = (rng.normal(rng.choice([0, 1e4], (*shape[:-1], 1)), 9, shape) - log_b).astype(real)
    check_with_factors(x, b)
    grad = np.ones((*shape[:-1], 1), real)
    expected = rows.logsumexp_backward_with_factors(grad, x, b)
    expected.check(fastact.logsumexp_backward(grad, x, b=b, keepdims=True))


def test_x_broadcasts_to_the_factors(rng):
    check_with_factors(rng.normal(size=6), rng.random((4, 6)))
    assert fastact.logsumexp([0.0, 0.0], b=2, return_sign=True) == (pytest.approx(np.log(4)), 1)
    assert fastact.logsumexp([-inf], return_sign=True) == (-inf, 0)
