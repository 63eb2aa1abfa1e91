"""fastact.jit.ufunc gives the bits of the Numba backend, whose numbers tests/formulas checks."""

import pickle
import subprocess
import sys
from functools import reduce
from itertools import accumulate

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact.catalogue import KERNEL

numba = pytest.importorskip("numba")
ufunc = fastact.jit.ufunc

# One for each number of inputs, parameters and outputs.
NAMES = ["gelu", "elu", "hard_tanh", "softplus_backward", "prelu", "swiglu_backward"]


@pytest.fixture(autouse=True)
def numba_backend():
    with fastact.use_backend("numba"):
        yield


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_equals_the_function_and_never_warns(name, real, rng):
    inputs = rng.normal(0, 50, (len(KERNEL[name].inputs), 203)).astype(real)
    inputs[-1, :3] = np.nan, np.inf, -np.inf
    parameters = (0.5, 3.0)[: len(KERNEL[name].parameters)]
    for step in 1, -3:
        arguments = *inputs[:, ::step], *parameters
        with np.errstate(all="raise"):
            result = ufunc(name)(*arguments)
        assert_array_equal(result, getattr(fastact, name)(*arguments), strict=True)


def test_parameters_may_be_arrays(rng):
    x, alphas = rng.normal(size=(2, 70))
    assert_array_equal(ufunc("elu")(x, alphas), list(map(fastact.elu, x, alphas)))


def test_in_place():
    x = np.array([-1.0, -2.0, 3.0])
    assert ufunc("prelu")(x, 0.5, out=x) is x
    assert list(x) == [-0.5, -1, 3]


def test_reduce_and_accumulate_go_in_order(rng):
    x = -rng.random(70) * np.r_[1, [-1] * 69]
    assert ufunc("prelu").reduce(x) == reduce(fastact.prelu, x)
    assert_array_equal(ufunc("prelu").accumulate(x), list(accumulate(x, fastact.prelu)))


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_logaddexp_reduces_as_numpys(real, rng):
    logaddexp, x = ufunc("logaddexp"), rng.uniform(0, 3, (2, 3, 4)).astype(real)
    assert logaddexp.identity == logaddexp.reduce(x[0, 0, :0]) == -np.inf
    for options in {"axis": None}, {"axis": (0, 2), "initial": 1.0}, {"axis": 1, "where": x > 2}:
        expected = np.logaddexp.reduce(x, **options)
        assert_allclose(logaddexp.reduce(x, **options), expected, 1e-6, strict=True)
    assert_array_equal(logaddexp(x, x[0]), fastact.logaddexp(x, x[0]), strict=True)


@pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
def test_logaddexp_reduces_inside_njit():
    logaddexp = ufunc("logaddexp")
    total = numba.njit(lambda x: logaddexp.reduce(x))
    assert (total(np.zeros(0)), total(np.zeros(3))) == (-np.inf, pytest.approx(np.log(3)))


def test_njit_code_can_call_it():
    elu, x = ufunc("elu"), np.linspace(-3, 3, 9)
    on_array, on_scalar = numba.njit(lambda x: (elu(x, 2.0), elu(x[0], 2.0)))(x)
    assert_array_equal(on_array, fastact.elu(x, 2.0))
    assert on_scalar == on_array[0]


def test_is_built_once_and_pickles():
    assert pickle.loads(pickle.dumps(ufunc("gelu"))) is ufunc("gelu")


def test_the_parallel_target():
    # In a process of its own, since Numba's threads would make this one unsafe to fork.
    program = """if True:
        import fastact, numpy as np
        x = np.linspace(-9, 9, 100_003, dtype=np.float32)
        for name, arguments in ("elu", (x, 2.0)), ("swiglu_backward", (x, x[::-1], x)):
            serial, parallel = (fastact.jit.ufunc(name, t)(*arguments) for t in ("cpu", "parallel"))
            np.testing.assert_array_equal(parallel, serial, strict=True)
        logaddexp = fastact.jit.ufunc("logaddexp", "parallel")
        assert logaddexp.reduce(x[:0]) == -np.inf
        zeros = np.zeros((1000, 1000))  # enough for two threads to meet
        np.testing.assert_allclose(logaddexp.reduce(zeros, None), np.log(1e6))
        np.testing.assert_allclose(logaddexp.reduce(zeros), np.log(1e3))
        np.testing.assert_allclose(logaddexp.accumulate(zeros.ravel())[-1], np.log(1e6))
    """
    subprocess.run([sys.executable, "-P", "-c", program], check=True)


@pytest.mark.parametrize("arguments", [("softmax",), ("gelu", "gpu"), ("swiglu_backward", "cuda")])
def test_what_does_not_exist(arguments):
    with pytest.raises(ValueError, match="ufunc: "):
        ufunc(*arguments)
