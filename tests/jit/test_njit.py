"""Calls inside @njit code give the bits of the Numba backend or, on scalars, nearly those."""

import itertools
import re
import zlib

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal, assert_array_max_ulp

import fastact
from example_calls import assert_close
from fastact import special
from fastact.catalogue import ACTIVATIONS, FUNCTIONS
from oracle import rows as oracle_rows
from oracle.arithmetic import LONG_DOUBLE_IS_WIDER
from random_calls import random_call

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("njit_extension")


@pytest.fixture
def x(rng):
    return rng.normal(0, 3, (9, 40)).astype(np.float32)


def agree(function, *arguments):
    assert_array_equal(numba.njit(function)(*arguments), function(*arguments), strict=True)


def nearly_agree(got, expected):
    """Scalars have no tables. test_callers_options.py holds them to their bounds."""
    assert_array_max_ulp(np.array(got, np.array(expected).dtype), np.array(expected), 8)


def test_every_activation_on_a_scalar():
    calls = [
        f"fastact.{a.name}{form}{', 0.25' * sum(p.default is None for p in a.parameters)})"
        for a in ACTIVATIONS
        for form in ("(v", "_backward(0.5, v")
    ]
    function = eval(f"lambda v: ({', '.join(calls)})")
    nearly_agree(numba.njit(function)(-0.375), function(-0.375))  # far from any slope's zero


@pytest.mark.parametrize(
    "function",
    [
        lambda v: fastact.hard_tanh(v, max_val=0.5),
        lambda v: fastact.gelu(v, approximate="tanh", bias=1),
        lambda v: fastact.gelu_backward(0.1, v, True),
        lambda v: fastact.geglu_backward(1.0, v, v, approximate="tanh"),
    ],
)
def test_keywords_and_literals_keep_float32(function, x):
    compiled = numba.njit(function)
    nearly_agree(compiled(x[0, 0]), function(x[0, 0]))
    result = compiled.nopython_signatures[0].return_type
    assert getattr(result, "dtype", result) == numba.float32
    agree(function, x)


def test_a_users_loop_is_vectorised(x):
    @numba.njit
    def fused(x, beta, out):
        for i in range(x.size):
            out[i] = fastact.swish(x[i], beta) * x[i]
        return out

    x = x.ravel()
    nearly_agree(fused(x, 1.5, np.empty_like(x)), fastact.swish(x, 1.5) * x)
    assert re.search(r"llvm\.fmuladd\.v\d+f32", fused.inspect_llvm(fused.signatures[0]))


def test_arrays_broadcast_and_promote(x):
    cube = x.reshape(9, 4, 10)[::-2, :, 1:]
    agree(lambda grad, x: fastact.elu_backward(grad, x, alpha=2), x[:5, :1, None], cube[0])
    agree(lambda x, bias: fastact.silu(x, bias=bias), cube, np.arange(9))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (70, 1)])
def test_arrays_with_little_in_them(shape, rng):
    for function in SILU, SOFTMAX:
        x = rng.normal(size=shape)
        assert_array_equal(function(x), function.py_func(x), strict=True)


SILU = numba.njit(lambda x: fastact.silu(x))
SOFTMAX = numba.njit(lambda x, axis=-1, t=1.0: fastact.softmax(x, axis, temperature=t))


def test_out(x):
    expected = fastact.swiglu_backward(1.0, x[0], x[1]), fastact.softmax(x[2])

    @numba.njit
    def in_place(a, b, c):
        return fastact.swiglu_backward(1.0, a, b, out=(a, b)), fastact.softmax(c, out=c)

    in_place(*x[:3])
    assert_array_equal(x[:3], np.vstack(expected))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_along_any_axis(axis, x):
    cube = x.reshape(9, 2, 20)
    assert_array_equal(SOFTMAX(cube, axis, 0.5), fastact.softmax(cube, axis, temperature=0.5))


def test_the_other_row_functions(x):
    agree(lambda x, where: fastact.log_softmax(x, where=where, causal=True), x, x[0] < 2)
    agree(lambda grad, y: fastact.softmax_backward_from_output(grad, y, scale=2.0), x[0], x)
    agree(lambda x: fastact.sparsemax(x), x[0])
    agree(lambda x: fastact.softmin(x, 0, causal=False), x[0])


@pytest.mark.thorough
def test_operands_with_one_value_per_row(x):
    cube = x.reshape(9, 4, 10)
    for axis in 0, 1, -1:
        agree(lambda x, axis: fastact.logsumexp(x, axis), cube, axis)
        agree(lambda g, x, axis: fastact.logsumexp_backward(g, x, axis), cube.sum(axis), cube, axis)
        agree(
            lambda x, w, axis: fastact.prelu(x, w, axis=axis), cube, x[0, : cube.shape[axis]], axis
        )
    agree(lambda x: fastact.logsumexp(x, 0, keepdims=True), x)
    agree(lambda x: fastact.logsumexp(x[:, None], bias=x), x)
    agree(lambda x, t: fastact.softmax_entropy(x, temperature=t), x, abs(x[:, :1]))


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_logsumexp_of_a_lone_row_keeps_its_bound(real, rng):
    """It has an algorithm of its own."""
    if real is np.float64 and not LONG_DOUBLE_IS_WIDER:
        pytest.skip("the reference needs a wider long double")
    logsumexp = numba.njit(lambda x: fastact.logsumexp(x))
    rows = [
        rng.normal(c, s, n) for c in (0, -1e3, 1e30) for s in (1, 50) for n in (*range(20), 70_001)
    ]
    rows += [[tail * rng.uniform(0.01, 2), np.log(tail)] for tail in np.geomspace(1e-30, 1, 3000)]
    rows += itertools.product([-np.inf, np.inf, np.nan, -3e38, 3e38, 0], repeat=2)
    for row in (np.array(row, real) for row in rows):
        oracle_rows.logsumexp(row).check(real([logsumexp(row)]), str(row))
    column = rng.normal(size=(5, 3)).astype(real)[::-1, 1]
    assert logsumexp(column) == logsumexp(column.copy())


def test_a_tiny_row_on_scalars_keeps_its_bound(rng):
    rows = [rng.normal(c, s, n) for c in (0, 1e3) for s in (1, 30) for n in [*range(1, 6)] * 20]
    rows += itertools.product([-np.inf, np.inf, np.nan, -3e38, 3e38, 0], repeat=2)
    softmax = numba.njit(lambda x: fastact.softmax(x))
    for row in (np.array(row, np.float32) for row in rows):
        oracle_rows.softmax(row).check(softmax(row), str(row))
    for count in 1, 2, 4:
        assert (softmax(np.full(count, 0.3, np.float32)) == 1 / count).all()


def compiled_call(call):
    """The call as a function of its arrays, with its options as constants."""
    arguments = [f"{name}={name}" for name in call.arrays]
    arguments += [f"{name}={value!r}" for name, value in call.options.items()]
    return numba.njit(
        eval(f"lambda {', '.join(call.arrays)}: fastact.{call.name}({', '.join(arguments)})")
    )


def each_function(keep):
    """Compiling them all takes minutes, so the default tests take one of each kind."""
    kinds = {(f.module, f.axis, f.operands): f for f in reversed(FUNCTIONS)}.values()
    kinds = [f for f in kinds if f.module not in ("segments", "losses")]  # others test those
    marks = {f: () if f in kinds else pytest.mark.thorough for f in FUNCTIONS if keep(f)}
    return [pytest.param(f, marks=mark, id=f.name) for f, mark in marks.items()]


@pytest.mark.parametrize("function", each_function(lambda f: f.module != "activations"))
def test_every_other_function(function):
    rng = np.random.default_rng(zlib.crc32(function.name.encode()))
    for _ in range(3 if function.is_loss else 1):
        call = random_call(function, rng)
        results = compiled_call(call)(**call.arrays)
        results = results if isinstance(results, tuple) else (results,)
        assert_close([result for result in results if result is not None], call())


def test_every_gradient_from_an_output():
    calls = [f"fastact.{a.name}_backward_from_output(0.5, v)" for a in ACTIVATIONS if a.from_output]
    agree(eval(f"lambda v: ({', '.join(calls)})"), 0.75)


@pytest.mark.thorough
def test_special(x):
    on_arrays = [f"special.{name}(x)" for name in special.__all__]
    on_arrays += ["special.logsumexp(x, 1, x, return_sign=True)[1]", "special.expit(x[0, 0])"]
    function = eval(f"lambda x: ({', '.join(on_arrays)})")
    for got, expected in zip(numba.njit(function)(x), function(x), strict=True):
        np.testing.assert_allclose(got, expected, 1e-6)


@pytest.mark.thorough
def test_labels_as_a_column_of_floats(x):
    loss = numba.njit(lambda x, labels: fastact.softmax_cross_entropy(x, labels))
    labels = np.arange(9.0)[:, None]
    for got, expected in zip(loss(x, labels), loss.py_func(x, labels), strict=True):
        np.testing.assert_allclose(got, expected, 1e-6)


def test_a_short_row_allocates_nothing_but_its_result(x):
    @numba.njit
    def scalars(row):
        loss, _ = fastact.softmax_cross_entropy(row, 3, grad=None)
        return fastact.logsumexp(row) + loss + fastact.sigmoid_cross_entropy(row[0], True)[1]

    assert scalars(x[0]) == pytest.approx(scalars.py_func(x[0]))
    assert "NRT_MemInfo_alloc" not in scalars.inspect_llvm(scalars.signatures[0])


def test_a_bias_and_a_mask_of_zeros_and_ones(x):
    agree(
        lambda x, b, keep: fastact.softmax(x, bias=b, where=keep, scale=0.3),
        x,
        x[1],
        (x[0] < 2) * 1,
    )


@pytest.mark.thorough
@pytest.mark.parametrize(
    "function",
    [
        lambda x: fastact.relu(x, bias=x[0], out=x),
        lambda x: fastact.tanh(x[:-1], out=x[1:]),
        lambda x: fastact.tanh(x[:, :9].T, out=x[:, :9]),
        lambda x: fastact.softmax(x[::-1], out=x),
        lambda x: fastact.softmax(x, bias=x[0], out=x),
        lambda x: fastact.logsumexp(x, 0, out=x[0]),
        lambda x: fastact.swiglu_backward(1.0, x[:, :20], x[:, 20:], out=(x[:, 20:], x[:, :20])),
        lambda x: fastact.swiglu_backward(1.0, x[:, ::2], x[:, 1::2], out=(None, x[:, 1::2])),
    ],
)
def test_overlap_acts_as_a_copy(function, x):
    ours, theirs = x.copy(), x.copy()
    assert_array_equal(numba.njit(function)(ours), function(theirs))
    assert_array_equal(ours, theirs)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: fastact.relu(x[:, :1], bias=x[0], out=x[:, :1]),
            "relu: bias does not broadcast",
        ),
        (lambda x: fastact.relu(x[0], bias=x[:1]), "relu: bias does not broadcast"),
        (lambda x: fastact.relu(x[:1], out=x), "relu: out must have"),
        (lambda x: fastact.prelu(x[:, :1], x[0]), "prelu: weight does not broadcast"),
        (lambda x: fastact.prelu(x, x, axis=1), "prelu: weight .* being 2-D and not 1-D"),
        (lambda x: fastact.prelu(x.reshape(9, 4, 10), x[0, :4]), "prelu: say which axis"),
        (lambda x: fastact.softmax_backward(x, x[:1]), "softmax_backward: grad does not broadcast"),
        (lambda x: fastact.softplus(x, -1.0, out=x), "softplus: beta must be finite and positive"),
        (lambda x: fastact.elu(x, 1e39, out=x), "elu: alpha must be finite"),
        (lambda x: fastact.hard_tanh(x, 2.0, out=x), "hard_tanh: max_val must be"),
        (lambda x: fastact.softmax(x, where=np.arange(40)), "softmax: where must be boolean"),
        (lambda x: fastact.glu(x, 0), "glu: x must have an even length"),
        (lambda x: fastact.softmax(x, temperature=x[0] ** 2), "softmax: temperature does not"),
        (lambda x: fastact.softmax(x, temperature=x[:, :1], out=x), "softmax: temperature must"),
        (
            lambda x: fastact.sigmoid_cross_entropy(x, x, out=x),
            "sigmoid_cross_entropy: targets must",
        ),
        (lambda x: fastact.sigmoid_cross_entropy(x, x[:1] > 0), "sigmoid_cross_entropy: targets"),
        (
            lambda x: fastact.softmax_cross_entropy(x, np.arange(9) * 5, out=x),
            "softmax_cross_entropy: a label is",
        ),
        (lambda x: fastact.reglu_backward(x, x, x, out=(x, x)), "reglu_backward: out overlaps"),
        (
            lambda x: fastact.relu(x, out=as_strided(x, x.shape, (4, 4))),
            "relu: out overlaps itself",
        ),
    ],
)
def test_what_python_refuses_is_refused(function, message, x):
    before = x.copy()
    with pytest.raises(ValueError, match=message):
        numba.njit(function)(x)
    with pytest.raises(ValueError, match=message.split()[0]):
        function(x)
    assert_array_equal(x, before)


def test_bad_values(x):
    with pytest.raises(np.exceptions.AxisError):
        SOFTMAX(x, 2, 1.0)
    with pytest.raises(ValueError, match="temperature"):
        SOFTMAX(x, 1, -1.0)
    relu = numba.njit(lambda x, out: fastact.relu(x, out=out))
    out = np.ones(39, np.float32)
    with pytest.raises(ValueError, match="relu: out must have"):
        relu(x[0], out)
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: fastact.relu(1j), "relu: x must be float32"),
        (lambda x: fastact.elu(x, x), "elu: alpha must be a real number"),
        (lambda x: fastact.gelu(x, "erf"), "gelu: approximate must be"),
        (lambda x: fastact.relu(x, out=x[0]), "relu: out must be"),
        (lambda x: fastact.glu(1.0), "glu: x must be an array"),
        (lambda x: fastact.softmax(x, (0, 1, 2)), "softmax: axis names more axes"),
        (lambda x: fastact.softmax(((1, 2), (3, 4))), "softmax: x must be an array, or a flat"),
        (lambda x: fastact.sparsemax(x, None), "sparsemax: .* axis must be an integer"),
        (lambda x: fastact.softmax(x, where=x), "softmax: where must be a boolean"),
    ],
)
def test_bad_types(function, message, x):
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(function)(x)
