"""A result's bits depend on its inputs alone: not on position, neighbours, layout or threads."""

import ctypes
import platform

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastact
from fastact.catalogue import KERNEL
from fastact.systems import system
from oracle.arithmetic import cast
from oracle.cases import CASES, ORDINARY_PARAMETERS
from oracle.layouts import broadcastable, dtypes, generators, laid_out, shapes
from oracle.samples import whole_range
from oracle.ulp import bits

pytestmark = pytest.mark.usefixtures("backend")

cases = st.sampled_from(CASES).flatmap(
    lambda case: st.sampled_from([case, *case.variations(ORDINARY_PARAMETERS)])
)


def assert_same_bits(got, expected):
    np.testing.assert_array_equal(bits(got), bits(expected), strict=True)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_position_and_neighbours(case, dtype, rng):
    """Sorted, a vector holds like values and takes one path. Shuffled, it takes several."""
    x = whole_range(dtype, 3000, rng)
    x = x[np.argsort(cast(x, float))]
    grad = cast(rng.normal(size=x.shape), dtype)
    expected, order = case(x, grad), rng.permutation(len(x))
    assert_same_bits(case(x[order], grad[order]), expected[order])
    short_runs = np.split(order, np.cumsum(range(1, 40)))
    assert_same_bits(np.concatenate([case(x[i], grad[i]) for i in short_runs]), expected[order])


@pytest.mark.parametrize("case", [case for case in CASES if KERNEL[case.kernel].smooth], ids=str)
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_a_far_neighbour_changes_nothing(case, real):
    """It sends the whole vector down the careful path."""
    reach = 110 if real is np.float32 else 760
    x = np.concatenate([np.linspace(-reach, reach, 200_000), np.geomspace(1e-320, 1, 5000)])
    x, grad = x.astype(real), np.ones(len(x), real)
    mixed = np.where(np.arange(len(x)) % 4 == 0, real(-1e4), x)
    assert_same_bits(case(mixed, grad)[x == mixed], case(x, grad)[x == mixed])


def rows_of_every_kind(real, length, rng):
    """Near 0 and far from it, peaked, spoilt and empty. One such row can change its block's way."""
    noise = rng.normal(0, 2, (12, 40, length))
    faint = 100 if real is np.float32 else 730  # the rest is subnormal, beside the top
    kinds = [
        noise[0],
        noise[1] - 1000,
        noise[2] + 300,
        noise[3] - 1e5,
        noise[4] * 40,
        noise[5] - 15,
    ]
    kinds += [noise[6] * 3 - 1000 - faint, noise[7] - 40, noise[8] - 500, noise[9], noise[10]]
    kinds[6][:, 1], kinds[7][:, -1], kinds[8][:, -1] = -1000, 0, 0
    kinds[9][:, 2], kinds[10][:] = np.nan, -np.inf
    return np.array(kinds, real)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("length", [5, 130, 1700])
@pytest.mark.parametrize("backward", [False, True])
def test_a_row_owes_nothing_to_the_other_rows(name, real, length, backward, rng):
    kinds = rows_of_every_kind(real, length, rng)
    grad = rng.normal(size=length if name != "logsumexp" else ()).astype(real)

    def function(x):
        if backward:
            return getattr(fastact, f"{name}_backward")(grad, x)
        return getattr(fastact, name)(x)

    expected = np.concatenate([function(rows) for rows in kinds])
    x = kinds.reshape(-1, length)
    for part in np.split(rng.permutation(len(x)), len(x) // 40):
        np.testing.assert_array_equal(function(x[part]), expected[part], strict=True)


@pytest.mark.parametrize("lead", [-64, 0, 16, 64, 704, 1024])
def test_distance_from_input_to_output(lead, dtype, rng):
    """With the output just past the input, modulo a page, the compiled loops run backwards."""
    memory = cast(rng.normal(0, 5, 20_000), dtype)
    x, out = memory[:5003], memory[8192 + lead // dtype.itemsize :][:5003]
    expected = np.concatenate([fastact.gelu(part) for part in np.array_split(x, 50)])
    assert_same_bits(fastact.gelu(x, out=out), expected)


@pytest.mark.variant
@settings(max_examples=40)
@given(case=cases, shape=shapes(), rng=generators, data=st.data())
def test_layout_and_broadcasting(case, dtype, shape, rng, data):
    pool = whole_range(dtype, 300, rng)
    arrays = {"x": shape, "grad": data.draw(broadcastable(shape))}
    if KERNEL[case.kernel].takes_bias and data.draw(st.booleans()):
        arrays["bias"] = data.draw(broadcastable(shape))
    arrays = {name: np.asarray(pool[rng.integers(len(pool), size=s)]) for name, s in arrays.items()}
    flat = {name: np.broadcast_to(array, shape).flatten() for name, array in arrays.items()}
    expected = case(**flat).reshape(shape)

    arrays = {name: data.draw(laid_out(array)) for name, array in arrays.items()}
    out = data.draw(st.sampled_from([None, arrays["x"]]) | laid_out(np.zeros(shape, dtype)))
    assert_same_bits(case(**arrays, out=out), expected)


@settings(max_examples=40)
@given(st.sampled_from(["swiglu", "geglu", "reglu"]), dtypes, shapes(), generators, st.data())
def test_layout_of_gated_operands(name, dtype, shape, rng, data):
    forward, backward = getattr(fastact, name), getattr(fastact, f"{name}_backward")
    arrays = [cast(rng.normal(0, 5, shape), dtype) for _ in range(3)]
    views = [data.draw(laid_out(array)) for array in arrays]
    assert_same_bits(forward(*views[1:]), forward(*arrays[1:]))
    assert_same_bits(backward(*views), backward(*arrays))


@settings(max_examples=60)
@given(cases, dtypes, st.integers(1, 200), st.integers(0, 40), st.sampled_from([1, -1]), generators)
def test_overlap_acts_as_a_copy(case, dtype, length, start, step, rng):
    memory = cast(rng.normal(size=length + 40), dtype)
    x, grad = memory[20 : 20 + length], memory[25 : 25 + length]
    expected = case(x.copy(), grad.copy())
    assert_same_bits(case(x, grad, out=memory[start : start + length][::step]), expected)


@pytest.mark.variant
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmax_backward"])
@pytest.mark.parametrize("length", [40, 197, 1000, 5000])
def test_the_number_of_rows(name, length, dtype, rng):
    """Among many rows, the passes overlap. On a few, they run one after another."""
    arrays = cast(rng.normal(0, 3, (1 + ("backward" in name), 60_000 // length, length)), dtype)
    function = getattr(fastact, name)
    for options in {}, {"where": rng.random(length) < 0.7}:
        one_by_one = [function(*rows, **options) for rows in zip(*arrays, strict=True)]
        assert_same_bits(function(*arrays, **options), np.array(one_by_one))


def at_offset(array, items):
    """A copy that starts so many items into a cache line."""
    memory = np.zeros(array.size + 64, array.dtype)
    start = -memory.ctypes.data % 64 // array.itemsize + items
    copy = memory[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize("shape", [(3, 5, 528), (1, 70, 1024), (1, 4100, 512)], ids=str)
def test_the_alignment_of_rows_along_an_inner_axis(shape, dtype, rng):
    """It decides which rows share a group."""
    grad, x = cast(rng.normal(0, 3, (2, *shape)), dtype)
    labels = rng.integers(shape[1], size=shape[::2])

    def results(x):
        return [
            fastact.softmax_backward(grad, x, 1),
            fastact.logsumexp(x, 1),
            *fastact.softmax_cross_entropy(x, labels, axis=1),
            *fastact.softmax_cross_entropy(x, labels, axis=1, where=np.ones(shape, bool)),
            fastact.softmax(x, 1, out=x),
        ]

    expected = results(at_offset(x, 0))
    for items in 1, 4, 15:
        for got, aligned in zip(results(at_offset(x, items)), expected, strict=True):
            assert_same_bits(got, aligned)


@pytest.mark.parametrize("items", [0, 4])
def test_arrays_beyond_the_cache(items, rng):
    """Their results may be streamed, which depends on the alignment, and their input fetched."""
    wide = np.tile(rng.normal(0, 3, (100, 352)).astype(np.float32), (600, 1))
    out = at_offset(np.zeros((len(wide), 176), np.float32), items)
    for x in wide[:, :176], wide[:, 176:].copy(), wide[:, :176].astype(np.float16):
        expected = fastact.silu(x[:100], bias=wide[0, :176])
        fastact.silu(x, bias=wide[0, :176], out=out)
        assert (bits(out).reshape(-1, 100, 176) == bits(expected)).all()


def labels_for(x):
    return np.arange(len(x)) % x.shape[-1]


THREADED = {
    "gelu": lambda g, x: [fastact.gelu(x), fastact.gelu_backward(g, x, bias=x[0])],
    "swiglu": lambda g, x: fastact.swiglu_backward(g, x, g),
    "softmax": lambda g, x: [fastact.softmax(x), fastact.softmax(x, 0), fastact.softmax(x, None)],
    "softmax_backward": lambda g, x: [fastact.softmax_backward(g, x, axis) for axis in (0, 1)],
    "log_softmax": lambda g, x: [fastact.log_softmax(x, causal=True)],
    "attention": lambda g, x: [fastact.softmax(np.resize(x, (499, 5, 17, 17)), causal=True)],
    "logsumexp": lambda g, x: [fastact.logsumexp(x, axis, where=g > 0) for axis in (0, 1, None)],
    "sparsemax": lambda g, x: [fastact.sparsemax(x), fastact.hardmax(x)],
    "cross_entropy": lambda g, x: fastact.softmax_cross_entropy(x, labels_for(x)),
    "prelu": lambda g, x: [
        *fastact.prelu_backward(g, x, x[0]),
        *fastact.prelu_backward(g, x, x[0, :1]),
    ],
}


@pytest.mark.parametrize("shape", [(1, 700_001), (701, 1003), (100_003, 7)], ids=str)
@pytest.mark.parametrize("name", THREADED)
def test_thread_count(name, shape, rng, set_threads):
    grad, x = rng.standard_normal((2, *shape), np.float32)
    set_threads(1)
    expected = THREADED[name](grad, x)
    for count in (2, 7):
        set_threads(count)
        for got, serial in zip(THREADED[name](grad, x), expected, strict=True):
            assert_same_bits(got, serial)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86's numbers")
@pytest.mark.parametrize("mode", [0x400, 0x800, 0xC00], ids=["down", "up", "to zero"])
@pytest.mark.parametrize("threads", [1, 3])
def test_the_callers_rounding_mode(mode, threads, dtype, set_threads):
    set_threads(threads)
    x = cast(np.linspace(-30, 30, 600 * 1001).reshape(600, 1001), dtype)
    functions = fastact.tanh, fastact.gelu, fastact.softplus, fastact.softmax
    expected, libc = [function(x) for function in functions], ctypes.CDLL(system.C_RUNTIME)
    mode >>= 2 * (platform.system() == "Windows")
    assert libc.fesetround(mode) == 0
    try:
        results, mode_afterwards = [function(x) for function in functions], libc.fegetround()
    finally:
        libc.fesetround(0)
    assert mode_afterwards == mode
    for result, nearest in zip(results, expected, strict=True):
        assert_same_bits(result, nearest)
