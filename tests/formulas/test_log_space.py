"""logaddexp, logdiffexp, logsumexp with factors or a bias, and the edges of each domain."""

import tracemalloc

import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.activations import sigmoid, softplus
from oracle.arithmetic import cast, finfo, widen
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


@pytest.mark.variant
@np.errstate(all="ignore")
def test_logdiffexp_over_the_whole_range(dtype, rng):
    x = whole_range(dtype, 40_000, rng)
    x = x[np.isfinite(x.astype(float))]
    gaps = rng.random(x.shape) * rng.choice([1e-30, 1e-3, 1, 3, 20, 120, 800], x.shape)
    tails = -np.log(-np.expm1(-gaps))
    hardest = tails * rng.uniform(0, 2, x.shape)  # a is about as large as what b takes from it
    wide = x.astype(float)
    for pair in (x, rng.permutation(x)), (x, wide - gaps), (0 * x, x), (hardest, hardest - gaps):
        b, a = cast(np.sort([cast(each, dtype).astype(float) for each in pair], 0), dtype)
        a, b = a[a > b], b[a > b]
        gap = widen(a) - widen(b)
        e, rest = np.exp(-gap), -np.expm1(-gap)
        tail = np.where(gap < 1, np.log(rest), np.log1p(-e))
        Expected(widen(a) + tail, 4, abs(widen(a)) - tail).check(fastact.logdiffexp(a, b))
        for got, slope in zip(fastact.logdiffexp_backward(1.0, a, b), (1, -e), strict=True):
            Expected(slope / rest, 6).check(got)


@pytest.mark.variant
def test_logdiffexp_at_its_edges(dtype):
    top = float(finfo(dtype).max)
    a, b, value, da, db = np.transpose(
        [
            (2, 2, -inf, inf, -inf),
            (0, -0.0, -inf, inf, -inf),
            (-0.0, 0, -inf, inf, -inf),
            (-inf, -inf, -inf, 0, 0),
            (-3, -inf, -3, 1, 0),
            (top, -top, top, 1, 0),
            (inf, top, inf, 1, 0),
            (inf, -inf, inf, 1, 0),
            *[(*pair, nan, nan, nan) for pair in [(1, 2), (-inf, 0), (0, inf), (inf, inf)]],
            *[(*pair, nan, nan, nan) for pair in [(nan, 0), (0, nan), (nan, -inf), (inf, nan)]],
        ]
    )
    a, b = cast(a, dtype), cast(b, dtype)
    np.testing.assert_array_equal(fastact.logdiffexp(a, b).astype(float), value)
    np.testing.assert_array_equal(np.float64(fastact.logdiffexp_backward(1.0, a, b)), [da, db])
    unneeded = np.float64(fastact.logdiffexp_backward(0.0, a, b))
    np.testing.assert_array_equal(unneeded, [np.where(np.isnan(value), nan, 0)] * 2)


@pytest.mark.parametrize("grad", [1, -2, inf, nan])
def test_two_impossible_events_get_no_gradient(grad, dtype):
    pair = cast([-inf, -inf], dtype)
    assert fastact.logaddexp_backward(grad, *pair) == (0, 0)
    assert fastact.logdiffexp_backward(grad, *pair) == (0, 0)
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


def check_with_bias(x, bias, axis=-1):
    z = np.moveaxis(rows.biased(*np.broadcast_arrays(x, bias)), axis, -1)
    y = fastact.logsumexp(x, axis, bias=bias, keepdims=True)
    rows.logsumexp(z).check(np.moveaxis(y, axis, -1), f"{x.shape} + {bias.shape}")
    grad = cast(np.random.default_rng(1).normal(size=y.shape), x.dtype)
    dx = fastact.logsumexp_backward(grad, x, axis, bias=bias, keepdims=True)
    expected = rows.logsumexp_backward(np.moveaxis(grad, axis, -1), z, z != -inf)
    expected.check(np.moveaxis(dx, axis, -1), f"{x.shape} + {bias.shape}")


@pytest.mark.variant
@pytest.mark.parametrize(
    ("shape", "bias_shape", "axis"),
    [
        ((90, 3), (3,), 1),
        ((203, 150), (150,), 1),  # the two halves of Sinkhorn's step
        ((150, 203), (150, 1), 0),
        ((150, 203), (203,), 0),
        ((40, 70), (40, 1), 1),
        ((2, 70_001), (2, 70_001), 1),
        ((9, 1, 50), (37, 50), 2),  # matrix products
        ((9, 50, 1), (50, 37), 1),
        ((1, 1), (5, 40), 1),
    ],
)
def test_logsumexp_with_a_bias(shape, bias_shape, axis, dtype, rng):
    x, bias = cast(rng.normal(0, 5, shape), dtype), cast(rng.normal(-100, 5, bias_shape), dtype)
    x.flat[1::997], bias.flat[2::499] = -inf, -inf
    check_with_bias(x, bias, axis)
    check_with_bias(x, np.asfortranarray(bias), axis)


@pytest.mark.variant
def test_an_infinitely_low_bias_hides_whatever_x_and_b_hold(dtype):
    x = cast([[0, nan, inf, 1], [nan, 0, 0, 1], [inf, 0, 0, 1], [-inf, nan, 0, -inf]], dtype)
    b, bias = cast([[2, inf, nan, -1], [1, -inf, -inf, -2]], dtype)
    check_with_bias(x, bias)
    seen, kept = x[0, ::3] + bias[::3], b[::3]
    assert fastact.logsumexp(x[0], b=b, bias=bias) == fastact.logsumexp(seen, b=kept)
    first, last = fastact.logsumexp_backward(1.0, seen, b=kept)
    assert fastact.logsumexp_backward(1.0, x[0], b=b, bias=bias).tolist() == [first, 0, 0, last]


def test_x_the_factors_and_the_bias_broadcast_together(rng):
    x, b, bias = (np.float32(rng.normal(size=s)) for s in [(3, 1, 1, 40), (4, 1, 40), (5, 1)])
    expected, sign = rows.logsumexp_with_factors(*np.broadcast_arrays(x + bias, b))
    y, got = fastact.logsumexp(x, b=b, bias=bias, keepdims=True, return_sign=True)
    expected.check(y)
    np.testing.assert_array_equal(got, sign)


def test_a_matrix_product_needs_no_temporary(rng):
    a, b = np.float32(rng.random((2, 100, 100)))
    fastact.logsumexp(np.log(a)[:, None], bias=np.log(b).T)  # which may compile
    tracemalloc.start()
    product = fastact.logsumexp(np.log(a)[:, None], bias=np.log(b).T)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(np.exp(product), a @ b, 1e-5)
    assert peak < 10 * a.nbytes
