"""The softmax family, logsumexp, sparsemax and hardmax, forward and backward."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.array_utils import normalize_axis_tuple

import fastact
from oracle import rows
from oracle.arithmetic import cast, compute_type, finfo, wide_type
from oracle.layouts import broadcastable, generators, laid_out, shapes
from oracle.search import worst_row
from oracle.ulp import bits

pytestmark = pytest.mark.usefixtures("backend")

SOFTMAXES = ("softmax", "log_softmax", "softmin")
MASKABLE = (*SOFTMAXES, "logsumexp")
FUNCTIONS = (*MASKABLE, "sparsemax", "hardmax")


def for_each(names):
    return pytest.mark.parametrize("name", names)


def check(name, x, axis=-1, *, backward=True, **keywords):
    """Compare the function and its backward functions with their references."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    outer = [a for a in range(x.ndim) if a not in axes]

    def as_rows(array):
        count = math.prod(x.shape[a] for a in outer)
        length = math.prod(array.shape[a] for a in axes)
        return array.transpose(*outer, *axes).reshape(count, length)

    options = {}
    if name in SOFTMAXES:
        scale, temperature = keywords.get("scale", 1), keywords.get("temperature", 1)
        options["scale"] = wide_type(x.dtype).type(compute_type(x.dtype).type(scale / temperature))
    if name in MASKABLE:
        keep = np.broadcast_to(keywords.get("where", True), x.shape)
        if "bias" in keywords:
            keep = keep & (keywords["bias"] != -np.inf)
        if keywords.get("causal"):
            keep = keep & np.tri(*x.shape[-2:], x.shape[-1] - x.shape[-2], bool)
        options["keep"] = as_rows(keep)
    if name == "logsumexp":
        keywords["keepdims"] = True

    def compare(function, *arrays):
        with np.errstate(all="raise"):
            got = getattr(fastact, function)(*arrays, axis, **keywords)
        assert got.dtype == x.dtype
        if "bias" in keywords:
            arrays = *arrays, np.broadcast_to(keywords["bias"], x.shape)
            reference = partial(rows.with_bias, function, scale, temperature)
        else:
            reference = getattr(rows, function)
        expected = reference(*map(as_rows, arrays), **options)
        expected.check(as_rows(got), f"{function} of {x.shape} along {axis}")
        return got

    y = compare(name, x)
    if backward:
        grad = cast(np.random.default_rng(1).normal(size=y.shape), x.dtype)
        compare(f"{name}_backward", grad, x)
        if name in SOFTMAXES:
            compare(f"{name}_backward_from_output", grad, y)
    return y


def logits(rng, shape, dtype, spread=3):
    return cast(rng.normal(0, spread, shape), dtype)


@pytest.mark.variant
@for_each(FUNCTIONS)
def test_short_rows(name, dtype, rng):
    for length in [*range(19), 31, 32, 33, 63, 64, 65, 100, 127, 129, 257]:
        check(name, logits(rng, (35, length), dtype))


@pytest.mark.variant
@for_each(FUNCTIONS)
def test_rows_too_few_for_a_plan(name, dtype, rng):
    """The counts and lengths lie on both sides of each limit."""
    shapes = [*itertools.product([2, 5, 8, 9, 16, 17, 32, 33], [2, 19]), (4, 1024), (1, 4097)]
    for shape in shapes:
        x = logits(rng, shape, dtype)
        x.flat[rng.integers(x.size)] = rng.choice([np.nan, np.inf, -np.inf, 6e4])
        check(name, x[::-1])


@for_each(FUNCTIONS)
def test_long_rows(name, dtype, rng):
    for shape, spread in [((3, 1025), 3), ((2, 4099), 0.1), ((131_101,), 1)]:
        check(name, logits(rng, shape, dtype, spread))


@for_each(FUNCTIONS)
def test_rounding_errors_do_not_pile_up_along_a_row(name, dtype):
    """Equal terms all round the same way."""
    x = np.full((20_011, 2), -0.1, dtype)
    x[7] = 0
    check(name, x, 0)
    check(name, x.T.copy())


@for_each(["softmax", "log_softmax", "softmax_backward"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [7, 64, 256])
def test_a_directed_search_finds_no_row_beyond_the_bound(name, axis, length, rng):
    grad = rng.standard_normal(length, np.float32)

    def errors(x):
        arrays = [np.broadcast_to(grad, x.shape), x] if "backward" in name else [x]
        y = getattr(fastact, name)(*(np.moveaxis(a, 1, axis).copy() for a in arrays), axis)
        true = getattr(rows, name)(*arrays)
        size = np.maximum(abs(true.value), true.size).astype(np.float32)
        return (abs(np.moveaxis(y, axis, 1) - true.value) / np.spacing(size)).max(1)

    error, row = worst_row(errors, rng, length, np.float32, rounds=150)
    assert 2 < error <= rows.BOUND, row.tolist()


def test_many_equal_entries():
    first = [-0.0059038093, -0.25609183, 0.04050462, 0.070262924, 0.028416917, 0.20995843]
    check("softmax", np.float32([[*first, -0.094946496, *[0.039532997] * 249]] * 2), backward=False)


@pytest.mark.variant
@for_each(["softmax", "log_softmax", "logsumexp"])
def test_enough_rows_for_the_passes_to_overlap(name, dtype, rng):
    """With rare values among them, and lines that end within a block."""
    for shape, axis in [((3, 203, 77), 2), ((37, 9, 26), 1), ((2, 45, 301), 1), ((9, 4200), 1)]:
        x = logits(rng, shape, dtype)
        x.flat[rng.integers(x.size, size=9)] = [np.nan, np.inf, 6e4] * 3
        check(name, x, axis, backward=False)
        check(name, x, axis, backward=False, where=rng.random(shape[-2:]) < 0.7)


@for_each(FUNCTIONS)
def test_a_few_interleaved_rows(name, dtype, rng):
    for shape in [(9001, 3), (300, 4, 3), (2, 700, 5), (40, 3, 16), (3, 5000, 17)]:
        check(name, logits(rng, shape, dtype), -2, backward=False)


@pytest.mark.variant
@for_each(["softmax", "logsumexp", "sparsemax"])
@pytest.mark.parametrize("shape", [(29, 41, 5), (2, 4101, 3), (2, 4101, 35), (2, 70, 544)])
def test_folds_and_strips_keep_each_row_apart(name, shape, rng):
    """Their rows share lanes or pieces, so each gets a centre of its own, and some a rare value."""
    x = logits(rng, shape, np.dtype("float32")) + rng.uniform(-50, 50, shape[::2])[:, None]
    x = x.astype(np.float32)
    x.flat[rng.integers(x.size, size=2)] = np.nan, 6e4
    check(name, x, 1)


@pytest.mark.parametrize("shape", [(29, 41, 5), (2, 4101, 19)])
def test_folds_and_strips_give_each_row_its_own_label_and_temperature(shape, rng):
    x = rng.standard_normal(shape)
    labels = rng.integers(shape[1], size=shape[::2])
    temperature = rng.choice([0.5, 1, 2], (shape[0], 1, shape[2]))
    log_p = rows.log_softmax(np.moveaxis(x / temperature, 1, 2)).value
    np.testing.assert_allclose(
        np.moveaxis(fastact.log_softmax(x, 1, temperature=temperature), 1, 2), log_p, rtol=1e-14
    )
    losses, dlogits = fastact.softmax_cross_entropy(
        x / temperature, labels, axis=1, reduction="none"
    )
    is_label = np.arange(shape[1]) == labels[..., None]
    np.testing.assert_allclose(losses, -log_p[is_label].reshape(labels.shape), rtol=1e-14)
    np.testing.assert_allclose(np.moveaxis(dlogits, 1, 2), np.exp(log_p) - is_label, atol=1e-15)


@for_each(FUNCTIONS)
def test_narrow_wide_and_distant_rows(name, dtype, rng):
    spreads = np.repeat([1e-6, 0.01, 1, 10, 40, 300, 3000], 6)[:, None]
    centres = np.resize([0, 1000, -1e4], len(spreads))[:, None]
    for length in (2, 5, 70):
        check(name, cast(rng.normal(centres, spreads, (len(spreads), length)), dtype))


@for_each(FUNCTIONS)
def test_one_entry_dominates(name, dtype):
    gaps = np.concatenate([np.arange(0, 110, 0.7), np.arange(700, 750, 1.3)])
    x = cast(np.stack([-gaps, 0 * gaps, -gaps - 1], axis=-1), dtype)
    check(name, -x if name == "softmin" else x)


@for_each(["softmax_backward", "log_softmax_backward", "softmin_backward"])
def test_gradient_of_a_single_entry(name, dtype, rng):
    x, grad = logits(rng, (500, 3), dtype, 15), np.eye(3, dtype=dtype)[rng.integers(3, size=500)]
    getattr(rows, name)(grad, x, 0.75).check(getattr(fastact, name)(grad, x, scale=0.75))


@for_each(FUNCTIONS)
def test_rows_that_ascend_or_descend(name, dtype):
    ramp = np.linspace(-60, 60, 3001)
    check(name, cast([ramp, -ramp, ramp / 1000], dtype))


@for_each(FUNCTIONS)
def test_each_axis_of_each_layout(name, dtype, rng):
    x = logits(rng, (5, 37, 22), dtype)
    for view, axis in itertools.product([x, x.T, x[::-1, ::2, 1::3]], range(3)):
        check(name, view, axis)


@pytest.mark.variant
@for_each(MASKABLE)
def test_several_axes(name, dtype, rng):
    x = logits(rng, (3, 5, 4, 18), dtype)
    for axis in [None, (2, 3), (0, 1), (1, 2), (0, 2), (3, 1), (0, 1, 3), ()]:
        check(name, x, axis)
        check(name, x[:, 1:, :, :17], axis, where=rng.random((4, 1, 17)) < 0.7)


@pytest.mark.variant
@for_each(FUNCTIONS)
@settings(max_examples=12)
@given(shape=shapes(min_dims=1), rng=generators, data=st.data())
def test_any_shape_layout_and_options(name, dtype, shape, rng, data):
    axis, options = st.integers(0, len(shape) - 1), {}
    if name in MASKABLE:
        axis |= st.none() | st.lists(axis, unique=True).map(tuple)
        options["where"] = broadcastable(shape).flatmap(
            lambda s: laid_out(np.asarray(rng.random(s) < 0.7))
        )
    if name in SOFTMAXES:
        options["scale"] = options["temperature"] = st.floats(0.05, 20)
    keywords = data.draw(st.fixed_dictionaries({}, optional=options))
    check(name, data.draw(laid_out(logits(rng, shape, dtype))), data.draw(axis), **keywords)


@pytest.mark.parametrize("length", [4, 70, 5000])
@pytest.mark.parametrize("ties", [1, 2, 4])
def test_round_probabilities_are_exact(length, ties, dtype):
    tops = cast(np.linspace(-30, 30, 97), dtype)[:, None]
    x = np.where(np.arange(length) < ties, tops, cast(np.array(-np.inf), dtype))
    assert (fastact.softmax(x)[:, :ties] == 1 / ties).all()
    if ties == 1:
        grad = np.where(np.arange(length) == 0, tops, np.zeros_like(tops))
        assert not fastact.softmax_backward(grad, x).any()
        assert not fastact.log_softmax_backward(grad, x).any()
        assert not fastact.softmax_cross_entropy(x, np.zeros(97, int))[1].any()


@for_each(SOFTMAXES)
def test_scale_and_temperature(name, dtype, rng):
    x = logits(rng, (9, 41), dtype)
    for scale, temperature in [(0.125, 1), (1, 0.2), (0.3, 7), (1e-20, 1), (1, 1e-3)]:
        check(name, x, scale=scale, temperature=temperature)
        check(name, cast(x.astype(float) + 1000, dtype), 0, scale=scale, temperature=temperature)


@for_each(FUNCTIONS)
def test_largest_finite_values(name, dtype):
    top = float(finfo(dtype).max)
    x = cast([[top, -top, 0], [top, top, top], [-top, -top, -top], [-top, 1, top / 2]], dtype)
    check(name, x)
    check(name, np.tile(x, (9, 1)))  # enough for each row to get a lane
    if name in SOFTMAXES:
        check(name, x, scale=1e30, backward=False)
        check(name, x, scale=4 / top, backward=False)  # the differences overflow, but not d


@pytest.mark.variant
@for_each(MASKABLE)
def test_entries_left_out_may_hold_anything(name, dtype, rng):
    for shape, axis in [((20, 3), 1), ((20, 70), 1), ((70, 20), 0), ((3, 5000), 1)]:
        keep = rng.random(shape) < 0.6
        np.moveaxis(keep, axis, -1)[:2] = [[False], [True]]
        litter = rng.choice([np.nan, np.inf, -np.inf, 6e4, -6e4], shape)
        check(name, cast(np.where(keep, rng.normal(0, 3, shape), litter), dtype), axis, where=keep)


@pytest.mark.variant
@for_each(MASKABLE)
def test_mask_broadcasts(name, dtype, rng):
    x = logits(rng, (4, 6, 35), dtype)
    for shape, axis in itertools.product([(35,), (6, 1), (4, 1, 35)], [1, 2]):
        check(name, x, axis, where=rng.random(shape) < 0.6)


@pytest.mark.variant
@for_each([f"{name}_backward{end}" for name in SOFTMAXES for end in ("", "_from_output")])
def test_gradient_of_an_entry_left_out_is_ignored(name, dtype):
    x, keep = cast([0.25, 0.5, 0.75, 0.5], dtype), np.array([True, False, True, False])
    clean, littered = cast([[1, 0, -2, 0], [1, np.nan, -2, np.inf]], dtype)
    function = getattr(fastact, name)
    assert np.array_equal(function(littered, x, where=keep), function(clean, x, where=keep))


@pytest.mark.variant
@for_each(SOFTMAXES)
def test_causal(name, dtype, rng):
    for shape in [(2, 37, 37), (3, 1, 70), (2, 5, 40), (9, 4), (20, 3, 3), (2, 0, 3), (2, 3, 0)]:
        visible = np.tri(*shape[-2:], shape[-1] - shape[-2], bool)
        x = cast(np.where(visible, rng.normal(0, 3, shape), np.nan), dtype)
        check(name, x, causal=True, scale=0.125)
        check(name, np.asfortranarray(x), causal=True, where=rng.random(shape[-1]) < 0.7)


@pytest.mark.variant
@for_each(["softmax", "log_softmax"])
def test_causal_rows_that_are_long_enough_to_cut_short(name, dtype, rng):
    for shape in [(300, 300), (5, 130, 130), (2, 70, 300), (2, 300, 140), (3, 70_001)]:
        check(name, logits(rng, shape, dtype), causal=True, backward=name == "softmax")


@for_each(FUNCTIONS)
@pytest.mark.parametrize("length", [3, 40, 300])
def test_infinities_and_nan(name, length, dtype):
    """Every triple of special values, spread over a row that is otherwise empty."""
    nothing = np.inf if name == "softmin" else -np.inf
    triples = list(itertools.product([-np.inf, 0.5, np.inf, np.nan], repeat=3))
    x = np.full((len(triples), length), nothing, dtype)
    x[:, [0, length // 2, -1]] = triples
    check(name, x)
    check(name, x.T.copy(), 0)


@pytest.mark.variant
@for_each(MASKABLE)
def test_entry_left_out_of_a_nan_row_is_still_left_out(name, dtype):
    x = cast([[0.5, np.nan, 1], [np.nan, np.inf, 1], [np.inf, -np.inf, -np.inf]], dtype)
    check(name, x, where=[False, True, True])


@for_each(FUNCTIONS)
def test_special_values_in_a_row_that_threads_share(name, rng, set_threads):
    set_threads(3)
    sign = -1 if name == "softmin" else 1
    for where, value in [([5], np.nan), ([5, -5], np.inf), (slice(250_000), -np.inf), ([-1], 200)]:
        x = logits(rng, 300_007, np.float32)
        x[where] = sign * value
        check(name, x, backward=name == "softmax")


@for_each(["softmax", "softmin"])
def test_probabilities_are_never_subnormal(name, dtype):
    smallest = float(np.finfo(compute_type(dtype)).smallest_normal)
    x = np.concatenate([np.zeros(50), np.log(smallest) + np.linspace(-20, 10, 999)])
    x = cast(x if name == "softmax" else -x, dtype)
    for y in [check(name, x), check(name, np.tile(x[:, None], 17), 0)]:
        y = y.astype(float)
        assert ((y == 0) | (y >= smallest)).all()


@for_each([name for name in FUNCTIONS if name != "logsumexp"])
def test_in_place(name, dtype, rng):
    forward, backward = getattr(fastact, name), getattr(fastact, f"{name}_backward")
    for shape, axis in [((21, 5), 1), ((3, 300), 1), ((40, 21), 0), ((70_001,), 0)]:
        x, grad = logits(rng, (2, *shape), dtype)
        for function, arrays in [(forward, [x]), (backward, [grad, x])]:
            expected = bits(function(*arrays, axis))
            for index in range(len(arrays)):
                copies = [array.copy() for array in arrays]
                function(*copies, axis, out=copies[index])
                assert np.array_equal(bits(copies[index]), expected)


@pytest.mark.variant
@for_each(SOFTMAXES)
def test_bias(name, dtype, rng):
    for shape, bias_shape, axis in [
        ((40, 3), (3,), 1),
        ((2, 9, 70), (9, 70), 2),
        ((70, 40), (70, 1), 0),
        ((2, 70_001), (2, 70_001), 1),
    ]:
        x, bias = logits(rng, shape, dtype), logits(rng, bias_shape, dtype)
        check(name, x, axis, bias=bias)
        check(name, x, axis, bias=bias, scale=0.125, temperature=0.75)


@pytest.mark.variant
@for_each(SOFTMAXES)
def test_an_infinitely_low_bias_leaves_an_entry_out(name, dtype, rng):
    keep = rng.random((2, 9, 40)) < 0.6
    keep[0, :2] = [[False], [True]]
    litter = rng.choice([np.nan, np.inf, -np.inf], keep.shape)
    x = cast(np.where(keep, rng.normal(0, 3, keep.shape), litter), dtype)
    x[1, 3, keep[1, 3].argmax()] = np.nan
    bias = cast(np.where(keep, rng.normal(size=keep.shape), -np.inf), dtype)
    check(name, x, bias=bias)
    check(name, x, bias=bias, causal=True, where=rng.random(40) < 0.8)


@pytest.mark.variant
@for_each(MASKABLE)
@pytest.mark.parametrize(
    "shape", [(2, 3, 5, 7), (1, 150, 6, 3), (3, 40, 13, 13), (2, 5, 50, 50), (1, 2, 61, 70)]
)
def test_matrices_that_share_a_mask_or_a_bias(name, shape, dtype, rng, set_threads):
    set_threads(3)
    x, (batch, _, queries, keys) = logits(rng, shape, dtype), shape
    for shared in [(queries, keys), (batch, 1, queries, keys), (batch, 1, 1, keys)]:
        keep, bias = rng.random(shared) < 0.7, logits(rng, shared, dtype)
        check(name, x, where=keep, backward=name == "softmax")
        if name in SOFTMAXES:
            check(name, x, where=keep[..., ::-1], bias=bias, causal=True, backward=False)
    if name in SOFTMAXES:
        check(name, x, causal=True)
        check(name, x, bias=np.asfortranarray(logits(rng, (queries, keys), dtype)))


@pytest.mark.parametrize("length", [30, 1000, 10**6])
@pytest.mark.parametrize("lead", [1e-3, 0.3, 0.9, 0.99999])
@pytest.mark.parametrize("noise", [0, 1e-7, 1e-4])
def test_sparsemax_sums_to_one_whatever_the_ties(length, lead, noise, rng):
    x = rng.normal(0, noise, length).astype(np.float32)
    x[length // 2] = lead
    assert check("sparsemax", x, backward=False).sum(dtype=float) == pytest.approx(1, abs=4e-6)


def test_sparsemax_of_rows_that_converge_slowly(dtype):
    """An iterative search for the threshold drops only a few of these entries a round."""
    steps = np.arange(2000)
    for depths in [
        1 - 0.5**steps,
        1 - 1 / (1 + steps),
        steps / 2e6,
        (steps / 2000) ** 4,
        0.999 * (steps > 0),
    ]:
        check("sparsemax", cast(-depths, dtype), backward=False)


@for_each(FUNCTIONS)
def test_finite_gradients_never_give_nan(name, dtype):
    top = float(finfo(dtype).max)
    x = cast([[0, 0, -1000, 0]] * 3, dtype)
    grad = cast([[top, top, top, top], [top, top, -top, -top], [-top, -top, top, -top]], dtype)
    dx = getattr(fastact, f"{name}_backward")(grad[:, 0] if name == "logsumexp" else grad, x)
    assert not np.isnan(dx.astype(float)).any()
    if name in ("softmax", "softmin"):  # their results are in range, although a sum may not be
        getattr(rows, f"{name}_backward")(grad, x).check(dx)


def test_hardmax_picks_the_first_of_equals(dtype, rng):
    for shape, axis in [((50, 7), 1), ((50, 300), 1), ((300, 50), 0), ((2, 70_001), 1)]:
        x = cast(rng.integers(0, min(shape[axis] // 3, 200), shape), dtype)
        assert np.array_equal(check("hardmax", x, axis).argmax(axis), x.argmax(axis))


def test_logsumexp_drops_the_axes_unless_told_to_keep_them(rng):
    x, grad = rng.normal(size=(3, 4, 5)), rng.normal(size=4)
    kept = fastact.logsumexp(x, (0, 2), keepdims=True)
    assert np.array_equal(fastact.logsumexp(x, (0, 2)), kept.ravel())
    assert np.array_equal(
        fastact.logsumexp_backward(grad, x, (0, 2)),
        fastact.logsumexp_backward(grad.reshape(kept.shape), x, (0, 2), keepdims=True),
    )
