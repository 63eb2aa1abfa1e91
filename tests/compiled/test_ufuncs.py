"""fastact.ufuncs are true NumPy ufuncs over the kernels of the public functions."""

import functools
import itertools
import pickle

import numpy as np
import pytest
from ml_dtypes import finfo

import fastact
from example_calls import assert_same
from fastact.catalogue import KERNELS

ufuncs = pytest.importorskip("fastact.ufuncs", exc_type=ImportError)

each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def public(name, *arguments):
    """The public function that runs the same kernel."""
    if name.startswith("geglu_tanh"):
        return getattr(fastact, name.replace("_tanh", ""))(*arguments, "tanh")
    if name == "glu":
        return fastact.glu(np.concatenate(arguments[::-1]))
    if name == "glu_backward":
        grad, gate, up = arguments
        return tuple(np.split(fastact.glu_backward(grad, np.concatenate([up, gate])), 2)[::-1])
    return getattr(fastact, name)(*arguments)


@each_kernel
def test_is_a_ufunc_that_pickles(kernel):
    ufunc = getattr(ufuncs, kernel.name)
    assert isinstance(ufunc, np.ufunc)
    assert ufunc.nin == len(kernel.inputs) + len(kernel.parameters)
    assert ufunc.nout == len(kernel.outputs)
    assert pickle.loads(pickle.dumps(ufunc)) is ufunc


@each_kernel
@pytest.mark.parametrize("step", [1, -2])
def test_equals_the_public_function_and_never_warns(kernel, dtype, step, rng):
    special = [np.nan, np.inf, -np.inf, 0, 6e4, -6e4, 1e-7, -90]
    inputs = [np.r_[special, rng.normal(0, 3, 40), special].astype(dtype)[::step] for _ in range(3)]
    inputs = inputs[: len(kernel.inputs)]
    parameters = [0.25, 0.75][: len(kernel.parameters)]
    with np.errstate(all="raise"):
        results = getattr(ufuncs, kernel.name)(*inputs, *map(dtype.type, parameters))
    with fastact.use_backend("cython"):
        assert_same(as_tuple(results), as_tuple(public(kernel.name, *inputs, *parameters)))


def test_parameters_may_be_arrays(dtype):
    x, slopes = np.array([[-4], [2]], dtype), np.array([0.5, 2, -1], dtype)
    assert_same([ufuncs.leaky_relu(x, slopes)], [np.array([[-2, -8, 4], [2, 2, 2]], dtype)])


@pytest.mark.parametrize("kind", [np.bool_, np.int8, np.int16, np.int64, np.float16, ">f4"])
def test_promotes_as_numpy_does(kind):
    x = np.ones(2, kind)
    assert ufuncs.tanh(x).dtype == np.tanh(x).dtype
    assert ufuncs.elu(x, 0.5).dtype == np.hypot(x, 0.5).dtype


def test_python_floats_do_not_promote(dtype):
    x = np.array([-1, 2], dtype)
    results = [ufuncs.hard_tanh(x, -0.5, 1.0), ufuncs.leaky_relu_backward(2.0, x, 0.25)]
    assert_same(results, np.array([[-0.5, 1], [0.5, 2]], dtype))
    assert ufuncs.elu(x, 0.5, dtype=np.float64).dtype == np.float64


def test_where_and_out():
    out = np.full(3, 7.0)
    assert ufuncs.relu([-1.0, 2, 3], out=out, where=[True, False, True]) is out
    assert out.tolist() == [0, 7, 3]


@pytest.mark.parametrize("name", ["reglu", "linear"])
def test_reduce_and_accumulate_go_in_order(name, rng):
    values = rng.uniform(0.5, 2, 100)
    ufunc = getattr(ufuncs, name)
    assert ufunc.reduce(values) == functools.reduce(float.__mul__, values.tolist())
    assert ufunc.accumulate(values).tolist() == list(itertools.accumulate(values, np.multiply))


@pytest.mark.parametrize(
    "options",
    [
        {"axis": 1},
        {"axis": None},
        {"axis": (0, 2), "keepdims": True},
        {"axis": 1, "keepdims": True, "initial": 0},
        {"axis": ()},
        {"axis": 2, "initial": 1.5},
        {"axis": 0, "initial": None},
        {"axis": (1, 2), "where": np.array([True, False, True, True])},
        {"axis": 1, "where": False},
    ],
    ids=str,
)
def test_logaddexp_reduces_as_numpys(options, dtype, rng):
    x = rng.uniform(0, 3, (2, 3, 4)).astype(dtype)
    x[0, 1] = -np.inf
    with np.errstate(all="raise"):
        result = ufuncs.logaddexp.reduce(x, **options)
    expected = np.logaddexp.reduce(x.astype(float), **options)
    assert (result.dtype, result.shape) == (dtype, expected.shape)
    np.testing.assert_allclose(result.astype(float), expected, 4 * float(finfo(dtype).eps))


def test_only_logaddexp_has_an_identity(dtype):
    assert ufuncs.logaddexp.identity == -np.inf
    assert_same([ufuncs.logaddexp.reduce(np.empty((0, 2), dtype))], [np.full(2, -np.inf, dtype)])
    with pytest.raises(ValueError, match="no identity"):
        ufuncs.swiglu.reduce(np.empty(0, dtype))


def test_logaddexp_accumulates_and_reduces_slices_as_numpys(rng):
    x = rng.normal(size=(40, 3))
    for method in lambda f: f.accumulate(x), lambda f: f.reduceat(x, [0, 7, 7, 30]):
        np.testing.assert_allclose(method(ufuncs.logaddexp), method(np.logaddexp), 0, 1e-14)


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_running_sums_of_logs_never_fall_and_do_not_drift(real, rng):
    x = np.where(rng.random(20_000) < 0.1, -np.inf, rng.normal(0, 3, 20_000)).astype(real)
    x[0] = 1
    sums = ufuncs.logaddexp.accumulate(x)
    assert (np.diff(sums) >= 0).all() and not np.diff(sums)[x[1:] == -np.inf].any()
    true = np.log(np.exp(x.astype(np.longdouble)).cumsum())
    np.testing.assert_allclose(sums, true, 16 * np.finfo(real).eps)
    assert ufuncs.logaddexp.reduceat(x, [0])[0] == sums[-1]


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_running_sums_of_special_values_are_numpys_but_quiet(real):
    top = np.finfo(real).max
    x = real([*itertools.product([-np.inf, -top, -100, 0, top, np.inf, np.nan], repeat=3)])
    for method in (
        lambda f: f.accumulate(x, 1),
        lambda f: f.reduceat(x, [0], 1),
        lambda f: f.reduce(x, 1),
        lambda f: f.reduce(x, 1, initial=-np.inf),
    ):
        with np.errstate(all="ignore"):
            expected = method(np.logaddexp)
        with np.errstate(all="raise"):
            result = method(ufuncs.logaddexp)
        np.testing.assert_allclose(result, expected, 1e-6, 1e-38, strict=True)


def test_one_element_in_place_is_not_taken_for_a_reduction(rng):
    a, b = rng.normal(size=(2, 200, 1))
    expected = ufuncs.logaddexp(a, b)
    for first, second in zip(a, b, strict=True):
        ufuncs.logaddexp(first, second, out=first)
    assert_same([a], [expected])


def test_at_repeats_for_a_repeated_index():
    values = np.array([1.0, 3.0])
    ufuncs.linear.at(values, [0, 1, 1], 2.0)
    assert values.tolist() == [2, 12]


@pytest.mark.parametrize("shift", [1, -1])
def test_overlap(shift, rng):
    memory = rng.standard_normal(200)
    x, out = memory[1:-1], memory[1 + shift :][:198]
    expected = ufuncs.tanh(x.copy())
    assert_same([ufuncs.tanh(x, out=out)], [expected])
