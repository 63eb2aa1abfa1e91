"""Operands of another type than the call's are converted on the way, and results round once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_same
from oracle.arithmetic import compute_type, finfo
from oracle.layouts import broadcastable, dtypes, generators, laid_out, shapes
from oracle.ulp import bits

pytestmark = pytest.mark.usefixtures("backend")

HALVES = [np.dtype(np.float16), np.dtype(bfloat16)]
WHOLE = [*map(np.dtype, [*"?bBhHiIqQ", ">i2", ">u4", ">i8"])]
any_types = dtypes | st.sampled_from([*WHOLE, *map(np.dtype, [">f2", ">f4", ">f8"])])


def rare(*types):
    """Numba compiles a kernel for each mix of types, so it takes these only in a thorough run."""
    return pytest.param(*types, marks=pytest.mark.variant)


def every_number(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


@pytest.mark.parametrize("narrow", HALVES, ids=str)
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_widening_is_exact(narrow, wide):
    x = every_number(narrow)
    with np.errstate(invalid="ignore"):
        expected = x.astype(wide)
    got = fastact.identity(x, out=np.empty(x.shape, wide))
    np.testing.assert_array_equal(bits(got), bits(expected))


@pytest.mark.parametrize("narrow", HALVES, ids=str)
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_narrowing_rounds_once_to_even(narrow, wide):
    """At and on both sides of every tie, the one between the largest number and infinity too."""
    lower = np.arange(np.array(np.inf, narrow).view(np.uint16), dtype=np.uint16)
    values = np.append(lower.view(narrow).astype(float), 2.0 ** finfo(narrow).maxexp)
    ties = ((values[:-1] + values[1:]) / 2).astype(wide)
    x = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    expected = np.stack([lower, lower + lower % 2, lower + 1])
    for sign, sign_bit in (1, 0), (-1, 0x8000):
        got = fastact.identity(sign * x, out=np.empty(x.shape, narrow))
        np.testing.assert_array_equal(got.view(np.uint16), expected + sign_bit)


@pytest.mark.parametrize("narrow", HALVES, ids=str)
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_narrowing_keeps_nan_and_infinity(narrow, wide):
    x = np.array([np.inf, -np.inf, np.finfo(wide).max, np.inf, np.nan, -np.nan], wide)
    words = x.view(f"u{x.itemsize}")
    words[3] += 1
    words[4:] |= np.iinfo(words.dtype).max >> 1  # payloads that would carry into the sign
    got = fastact.identity(x, out=np.empty(x.shape, narrow))
    assert_same([got], [np.array([np.inf, -np.inf, np.inf, np.nan, np.nan, np.nan], narrow)])


@pytest.mark.parametrize(
    ("whole", "real"),
    [("i1", "f8"), ("u8", "f4"), (">i2", bfloat16)]
    + [rare(whole, real) for whole in WHOLE for real in [*HALVES, "f4", "f8"]],
    ids=str,
)
def test_integers_take_the_type_of_the_floats(whole, real, rng):
    words = rng.integers(0, 2**64, 700, np.uint64) >> rng.integers(0, 64, 700, np.uint64)
    numbers = np.append(words, ~words).astype(whole)
    with np.errstate(over="ignore"):
        expected = numbers.astype(compute_type(np.dtype(real))).astype(real)
    assert_same([fastact.identity(np.zeros(1400, real), bias=numbers)], [expected])


def test_any_byte_that_is_not_zero_is_true():
    flags = np.tile(np.arange(256, dtype=np.uint8), (5, 1)).view(bool)
    got = fastact.identity(np.zeros(flags.shape, np.float16), bias=flags)
    assert got.tolist() == [[0] + [1] * 255] * 5


@pytest.mark.variant
@settings(max_examples=150)
@given(st.data(), shapes(), any_types, any_types, dtypes, generators)
def test_elementwise_in_any_layout(data, shape, of_x, of_grad, of_out, rng):
    x = rng.integers(0, 9, shape).astype(of_x)
    grad = rng.integers(0, 9, data.draw(broadcastable(shape))).astype(of_grad)
    out = data.draw(laid_out(np.zeros(shape, of_out)))
    fastact.relu_squared_backward(data.draw(laid_out(grad)), data.draw(laid_out(x)), out=out)
    assert_same([out], [(2 * x.astype(float) * grad.astype(float)).astype(of_out)])


# A shape and an axis for each way in which the rows meet memory.
ROWS = {
    "contiguous": ((9, 300), 1),
    "short": ((300, 5), 1),
    "inner axis": ((3, 20, 40), 1),
    "long": ((3, 9000), 1),
    "long, inner axis": ((2000, 20), 0),
    "long and interleaved": ((5000, 2), 0),
}
each_kind_of_row = pytest.mark.parametrize(("shape", "axis"), ROWS.values(), ids=ROWS)
each_order = pytest.mark.parametrize("order", "CF")


def true_softmax(z, axis):
    weights = np.exp(z - z.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def assert_rounded_once(got, true, slack=0.0):
    """`slack` is for a difference of terms, whose error goes by their size."""
    info = finfo(got.dtype)
    relative = float(info.eps) / 2 + 2e-6
    absolute = float(info.smallest_subnormal) / 2 + slack
    np.testing.assert_allclose(got.astype(float), true, relative, absolute)


@each_kind_of_row
@each_order
@pytest.mark.parametrize(
    ("of_x", "of_bias", "of_out"),
    [
        ("f2", "f4", "f2"),
        rare("i1", "f2", "f4"),
        rare("f8", bfloat16, bfloat16),
        (">f4", "f4", ">f2"),
    ],
)
def test_softmax(shape, axis, order, of_x, of_bias, of_out, rng):
    x = rng.integers(-4, 5, shape).astype(of_x)
    bias = (rng.integers(-8, 8, shape[-1]) / 8).astype(of_bias)
    got = fastact.softmax(x, axis, bias=bias, out=np.empty(shape, of_out, order))
    assert_rounded_once(got, true_softmax(x.astype(float) + bias.astype(float), axis))


@each_kind_of_row
@pytest.mark.parametrize(
    ("of_x", "of_rows"), [rare("f2", "f8"), rare("f4", "f2"), rare("u1", ">f4")]
)
def test_values_for_each_row(shape, axis, of_x, of_rows, rng):
    x = rng.integers(0, 9, shape).astype(of_x)
    true = np.log(np.exp(x.astype(float)).sum(axis))
    assert_rounded_once(fastact.logsumexp(x, axis, out=np.empty(true.shape, of_rows)), true)
    grad = rng.integers(1, 9, true.shape).astype(of_rows)
    dx = fastact.logsumexp_backward(grad, x, axis)
    assert_rounded_once(dx, np.expand_dims(grad, axis) * true_softmax(x.astype(float), axis))


@each_kind_of_row
@pytest.mark.parametrize(("of_logits", "of_out"), [("f2", "f4"), rare("i2", "f8")])
def test_the_entry_at_a_label(shape, axis, of_logits, of_out, rng):
    logits = rng.integers(-4, 5, shape).astype(of_logits)
    labels = rng.integers(shape[axis], size=np.delete(shape, axis))
    weight = rng.integers(1, 5, shape[axis]).astype(">f2")  # which the binder leaves uncast
    loss, dlogits = fastact.softmax_cross_entropy(
        logits, labels, axis=axis, weight=weight, reduction="none", out=np.empty(shape, of_out)
    )
    p, at = true_softmax(logits.astype(float), axis), np.expand_dims(labels, axis)
    is_label = np.indices(shape)[axis] == at
    assert_rounded_once(loss, -weight[labels] * np.log(np.take_along_axis(p, at, axis)).sum(axis))
    assert_rounded_once(dlogits, weight[at] * (p - is_label))


@each_kind_of_row
@each_order
@pytest.mark.variant
def test_16_bit_logits_with_float32_probabilities(shape, axis, order, rng):
    logits = rng.normal(0, 3, shape).astype(np.float16)
    labels = true_softmax(rng.normal(size=shape), axis).astype(np.float32, order)
    loss, dlogits = fastact.softmax_cross_entropy(logits, labels, axis=axis, reduction="sum")
    p = true_softmax(logits.astype(float), axis)
    assert (loss.dtype, dlogits.dtype) == (np.float32, np.float16)
    assert_rounded_once(loss, -(labels * np.log(p)).sum())
    assert_rounded_once(dlogits, p - labels, slack=2e-7)


@pytest.mark.parametrize("shape", [(70, 300), (3, 6000), (6000, 3), (20, 3, 300)], ids=str)
@pytest.mark.parametrize("orders", ["CC", "FC", "CF"])
@pytest.mark.parametrize(
    ("of_logits", "of_targets", "of_weights"),
    [rare("f2", "f4", "f8"), (bfloat16, "?", "f2"), rare("f4", "i8", "u1"), rare("f4", "f4", "f4")],
)
def test_binary_loss(shape, orders, of_logits, of_targets, of_weights, rng):
    logits = rng.normal(0, 3, shape).astype(of_logits, orders[0])
    targets = (1.5 * rng.random(shape)).clip(0, 1).astype(of_targets, orders[1])
    weights = rng.integers(0, 4, shape).astype(of_weights)
    loss, dlogits = fastact.sigmoid_cross_entropy(logits, targets, sample_weight=weights, grad=1024)
    z, t, share = logits.astype(float), targets.astype(float), weights / weights.sum(dtype=float)
    assert (dlogits.dtype, dlogits.strides) == (logits.dtype, logits.strides)
    assert_rounded_once(loss, (share * (np.logaddexp(0, z) - t * z)).sum())
    assert_rounded_once(dlogits, 1024 * share * (1 / (1 + np.exp(-z)) - t), slack=3e-8)


@pytest.mark.variant
@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [
        ("sample_weight", "f2", np.nan),
        ("sample_weight", "i1", -1),
        ("sample_weight", "f8", -1e-300),
        ("pos_weight", "f8", 1e300),
        ("targets", "i8", 2**32),
    ],
)
def test_a_bad_value_of_another_type_is_found(name, kind, value):
    arrays = {"targets": np.ones(20_000, np.float32), name: np.ones(20_000, kind)}
    arrays[name][-1], out = value, np.zeros(20_000, np.float16)
    with pytest.raises(ValueError, match=name):
        fastact.sigmoid_cross_entropy(out + 1, **arrays, out=out)
    assert not out.any()


@pytest.mark.variant
@pytest.mark.parametrize("scale", [1.0, 1e-50, 1e50])
def test_small_integers_keep_the_parameters_of_float64(scale):
    """With a narrow `out` they are computed in float32, but only where that can take the scale."""
    x = np.arange(-8, 8, dtype=np.int8)
    got = fastact.softmax(x, scale=scale, out=np.empty(16, np.float32))
    assert_rounded_once(got, true_softmax(x * scale, 0))


@pytest.mark.variant
def test_large_integers_keep_their_digits():
    x = np.array([2**30, 2**30 + 1], np.int32)
    got = fastact.softmax(x, out=np.empty(2, np.float32))
    assert_rounded_once(got, true_softmax(x.astype(float), 0))


@pytest.mark.variant
def test_a_result_beyond_the_cache():
    """It is streamed past the caches, from the middle of a cache line on."""
    x = np.resize(np.arange(-500, 503, dtype=np.float16), (3000, 3001))
    bias = np.arange(3001, dtype=np.float32)
    out = np.empty(x.size + 1, np.float32)[1:].reshape(x.shape)
    assert np.array_equal(fastact.relu(x, out=out), np.maximum(x.astype(np.float32), 0))
    assert np.array_equal(fastact.relu(x, bias=bias, out=out), np.maximum(x + bias, 0))
