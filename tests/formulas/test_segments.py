"""The functions on segments, forward and backward, against the dense references."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastact
from oracle import rows
from oracle.arithmetic import cast
from oracle.layouts import generators, laid_out
from oracle.ulp import bits

pytestmark = pytest.mark.usefixtures("backend")

# Numba compiles each kernel anew, and its driver treats the two softmaxes alike.
for_each = pytest.mark.parametrize(
    ("backend", "name"),
    [
        *itertools.product(["cython", "numba"], ["softmax", "logsumexp"]),
        ("cython", "log_softmax"),
        pytest.param("numba", "log_softmax", marks=pytest.mark.thorough),
    ],
    indirect=["backend"],
)


def check(name, x, ids, count, axis=0, backward=True, **segments):
    """Compare each segment, as `ids` has them, with its reference. The calls get `segments`."""
    order = ids.argsort(kind="stable")
    sizes = np.bincount(ids, minlength=count)
    starts = sizes.cumsum() - sizes

    def compare(function, *arrays):
        with np.errstate(all="raise"):
            got = getattr(fastact, f"segment_{function}")(*arrays, axis=axis, **segments)
        assert got.dtype == x.dtype
        for size in np.unique(sizes):  # segments of one size are the rows of an array
            chosen = np.flatnonzero(sizes == size)[:, None]
            entries = order[starts[chosen] + np.arange(size)]
            places = [entries] * (len(arrays) + 1)
            if name == "logsumexp":
                places[0 if arrays[1:] else -1] = chosen
            *inputs, result = (
                np.moveaxis(array, axis, -1)[..., place]
                for array, place in zip([*arrays, got], places, strict=True)
            )
            getattr(rows, function)(*inputs).check(result, f"{function} on segments of {size}")
        return got

    y = compare(name, x)
    if backward:
        grad = cast(np.random.default_rng(1).normal(size=y.shape), x.dtype)
        compare(f"{name}_backward", grad, x)
        if name != "logsumexp":
            compare(f"{name}_backward_from_output", grad, y)
    return y


def check_lengths(name, lengths, dtype, rng, others=(), axis=0, **options):
    ids, offsets = np.repeat(np.arange(len(lengths)), lengths), np.r_[0, np.cumsum(lengths)]
    x = cast(rng.normal(0, 3, (*others[:axis], ids.size, *others[axis:])), dtype)
    return check(name, x, ids, len(lengths), axis, offsets=offsets, **options)


@pytest.mark.variant
@for_each
def test_every_way_that_a_length_can_take(name, dtype, rng):
    """Full buckets and part ones, segments that run where they lie, and the dense drivers."""
    lengths = [*rng.integers(20, size=1500), *range(0, 300, 7), 256, 257, 3072, 3073, 6145, 0]
    check_lengths(name, rng.permutation(lengths), dtype, rng)


@for_each
@pytest.mark.parametrize("heads", [2, 3, 8, 31, 700, 4097])
def test_further_axes(name, heads, rng):
    lengths = [*rng.integers(12, size=200 // heads), 0, 1, 4, 2, *[128, 129, 40] * (heads < 99), 0]
    for others, axis in ((heads,), 0), ((heads,), 1), ((2, heads), 1):
        check_lengths(name, lengths, np.float32, rng, others, axis)


@pytest.mark.variant
def test_heads_of_every_type(dtype, rng):
    check_lengths("softmax", rng.integers(24, size=40), dtype, rng, (31,), backward=False)


@for_each
@settings(max_examples=25)
@given(data=st.data(), rng=generators)
def test_any_layout_and_any_order(name, data, rng):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 5, 17, 40, 0]), min_size=1, max_size=3))
    axis, count = data.draw(st.integers(0, len(shape) - 1)), data.draw(st.integers(1, 9))
    x = data.draw(laid_out(np.float32(rng.normal(0, 3, shape))))
    ids = rng.integers(count, size=shape[axis])
    ids = np.sort(ids) if data.draw(st.booleans()) else ids
    own = data.draw(laid_out(ids.astype(data.draw(st.sampled_from(["i8", "i4", "u1", ">i8"])))))
    counted = {"num_segments": count} if name == "logsumexp" else {}
    y = check(name, x, ids, count, axis, segment_ids=own, **counted)
    out = data.draw(laid_out(np.zeros_like(y)))
    assert getattr(fastact, f"segment_{name}")(x, own, axis=axis, out=out, **counted) is out
    np.testing.assert_allclose(out, y, 1e-5, 1e-6)


@for_each
@pytest.mark.parametrize("kind", [np.int64, np.int32])
def test_many_ids_with_gaps(name, kind, rng):
    x, ids = np.float32(rng.normal(0, 3, 5000)), rng.integers(3, 900, 5000, kind) // 3 * 2
    nearly_sorted = np.r_[np.sort(ids)[1:], ids.max() - 2]
    for each in ids, np.sort(ids), np.sort(ids)[::-1].copy(), nearly_sorted:
        check(name, x, each, each.max() + 1, segment_ids=each)


@for_each
def test_special_entries_are_those_of_the_dense_function(name):
    values = [-np.inf, np.inf, np.nan, 0, -3e38, 3e38, 200]
    triples = np.float32([*itertools.product(values, repeat=3)])
    for padding in 0, 8, 300:
        x = np.pad(triples, [(0, 0), (0, padding)], constant_values=-np.inf)
        got = getattr(fastact, f"segment_{name}")(x.ravel(), np.arange(x.size) // x.shape[1])
        np.testing.assert_allclose(got, getattr(fastact, name)(x).ravel(), 1e-6)


@for_each
def test_bits_depend_neither_on_threads_nor_on_other_segments(name, rng, set_threads):
    """There are more than the driver queues at once, and one is shared among the threads."""
    lengths = rng.geometric(0.2, 70_000) - 1
    lengths[[5, 9000, 9001, -1]] = 300_000, 7000, 500, 0
    offsets, function = np.r_[0, lengths.cumsum()], getattr(fastact, f"segment_{name}")
    x = np.float32(rng.normal(0, 3, offsets[-1]))
    set_threads(1)
    alone = check(name, x, np.repeat(range(70_000), lengths), 70_000, 0, False, offsets=offsets)
    set_threads(3)
    assert np.array_equal(bits(function(x, offsets=offsets)), bits(alone))
    later = function(x[offsets[77] :], offsets=offsets[77:] - offsets[77])
    assert np.array_equal(bits(later), bits(alone[-later.size :]))


def test_shuffled_ids_beyond_the_cache(rng):
    x, ids = np.float32(rng.normal(0, 3, (2**15 + 1, 16))), rng.integers(5000, size=2**15 + 1)
    check("softmax", x, ids, 5000, backward=False, segment_ids=ids)
