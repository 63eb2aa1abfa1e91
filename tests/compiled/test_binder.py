"""The binder takes the common calls, and whatever it takes, it handles as the general way does."""

import pickle
import sys
import threading
import zlib
from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_close, assert_same, each_example
from fastact.api import entry
from fastact.catalogue import FUNCTIONS
from random_calls import random_call


@pytest.fixture(autouse=True)
def compiled():
    if "cython" not in fastact.available_backends():
        pytest.skip("the cython backend is not installed")
    with fastact.use_backend("cython"):
        yield


@pytest.fixture
def close_general_path(monkeypatch):
    def refuse(call):
        pytest.fail(f"{call.name} took the general way")

    return lambda: monkeypatch.setattr(entry, "proceed", refuse)


class Subclass(np.ndarray):
    """The binder takes exact ndarrays alone."""


@each_example
@pytest.mark.parametrize("with_out", [False, True])
def test_both_paths_agree(example, dtype, with_out, close_general_path, monkeypatch):
    monkeypatch.setattr(entry, "resume", entry.proceed)
    out = example.out(lambda shape: np.zeros(shape, dtype))[1] if with_out else None
    expected = example(lambda array: array.astype(dtype).view(Subclass))
    close_general_path()
    assert_same(example(lambda array: array.astype(dtype), out=out), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fastact.sigmoid(x[:, :6], out=x[:, :6]),
        lambda x: fastact.sigmoid(x[:, :4], out=x[:, 4:]),
        lambda x: fastact.sigmoid(x.T),
        lambda x: fastact.sigmoid(x[::-1, ::2]),
        lambda x: fastact.sigmoid_backward(0.5, x),
        lambda x: fastact.swiglu(x[:, :4], x[:, 4:], out=x[:, :4]),
        lambda x: fastact.glu(x, 0, out=x[3:]),
        lambda x: fastact.glu_backward(0.5, x, out=x),
        lambda x: fastact.softmax(x.T, (0, 1)),
        lambda x: fastact.softmax(x, scale=np.float32(0.3)),
        lambda x: fastact.prelu_backward(x, x, 0.5)[1],
        lambda x: fastact.softmax_cross_entropy(x, np.arange(6, dtype=">i2")[::-1])[0],
    ],
)
def test_common_layouts_are_fast(call, rng, close_general_path):
    x = rng.standard_normal((6, 8)).astype(np.float32)
    expected = call(x.copy().view(Subclass))
    close_general_path()
    assert_same([call(x)], [expected])


@pytest.mark.parametrize(
    "call",
    [
        lambda: fastact.tanh([1, 2.5]),
        lambda: fastact.tanh(np.arange(3)),
        lambda: fastact.tanh_backward(np.ones(3), np.ones(3, np.float32)),
        lambda: fastact.softmax(np.ones(3, np.float16), where=[1, 0, 1], bias=2),
        lambda: fastact.softmax_cross_entropy(np.ones((1, 2), np.float32), [[0, 1]]),
    ],
)
def test_small_conversions_are_fast(call, close_general_path):
    close_general_path()
    assert np.isfinite(call()[0])


@pytest.mark.parametrize(
    ("library", "kind"),
    [("torch", "tensor"), ("pandas", "Series"), ("pandas", "DataFrame"), ("xarray", "DataArray")],
)
def test_other_libraries_are_fast(library, kind, close_general_path):
    x = getattr(pytest.importorskip(library), kind)([-1.0, 2.0])
    fastact.relu(x)  # loads the adapter
    close_general_path()
    result = fastact.relu_backward(x, x)
    assert (type(result), np.ravel(result).tolist()) == (type(x), [0, 2])


TYPES = [np.float32] * 4 + [np.float64, np.float16, bfloat16, np.int64, np.uint8, np.bool_, ">f4"]
ODDITIES = [
    lambda a: a.tolist(),
    lambda a: a.copy(order="F"),
    lambda a: np.flip(np.flip(a).copy()),
    lambda a: np.broadcast_to(a[..., :1], a.shape) if a.ndim else a[()],
    lambda a: a[..., :1] if a.ndim else a,
    lambda a: a[:1] if a.ndim else a,
    lambda a: a[1:] if a.ndim else a,
    lambda a: a[None],
    lambda a: a.T,
    lambda a: a.flat[0].item(),
]
ODD_OPTIONS = [None, True, 0, -1, 1, 3, 0.0, 1.0, 1e-50, np.nan, np.float32(0.5), (0, 0), (), "sum"]


def disturbed(call, rng):
    """Valid or not. Each array owns its memory, so a copy of the call has the same overlaps."""
    common = TYPES[rng.integers(7)]
    arguments = dict(call.options)
    for name, array in call.arrays.items():
        if array.dtype.kind == "f" or rng.random() < 0.2:
            with np.errstate(all="ignore"):
                array = array.astype(
                    TYPES[rng.integers(len(TYPES))] if rng.random() < 0.2 else common
                )
        arguments[name] = (
            ODDITIES[rng.integers(len(ODDITIES))](array) if rng.random() < 0.3 else array.copy()
        )
    if call.options and rng.random() < 0.2:
        arguments[rng.choice(list(call.options))] = ODD_OPTIONS[rng.integers(len(ODD_OPTIONS))]
    if rng.random() < 0.5:
        inputs = [a for a in arguments.values() if isinstance(a, np.ndarray) and a.ndim]
        candidates = (
            [np.zeros(result.shape, common) for result in call()] * 2
            + inputs
            + [a[::-1] for a in inputs]
        )
        outs = tuple(candidates[rng.integers(len(candidates))] for _ in range(2))
        arguments["out"] = outs if len(call()) == 2 and "logits" not in arguments else outs[0]
    return arguments


def outcome(call, seed):
    arguments = disturbed(call, np.random.default_rng(seed))
    try:
        results = call(**arguments)
        forms = [(type(result), result.dtype, result.shape) for result in results]
    except (TypeError, ValueError) as error:
        results, forms = (), repr(error)
    return forms, [*results, *(a for a in arguments.values() if isinstance(a, np.ndarray))]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_random_calls_end_the_same_both_ways(function, monkeypatch):
    rng = np.random.default_rng(zlib.crc32(function.name.encode()))
    count = 40 if function.module == "activations" else 400
    calls = [random_call(function, rng) for _ in range(count)]
    quick = [outcome(call, seed) for seed, call in enumerate(calls)]
    module = sys.modules[f"fastact.functions.{function.module}"]
    for field in "", "approximated", "signed", "alone":
        if form := getattr(function, field, function):
            way = f"_{field}_{function.name}".replace("__", "_")
            monkeypatch.setattr(module, way, partial(entry.general_way, form))
    for seed, call in enumerate(calls):
        forms, arrays = outcome(call, seed)
        assert forms == quick[seed][0], disturbed(call, np.random.default_rng(seed))
        for general, bound in zip(arrays, quick[seed][1], strict=True):
            # A conversion may change the layout, and so the order of a row's sum.
            tolerance = function.kernel.rowwise * (1e-2 if general.itemsize == 2 else 1e-5)
            assert_close([general], [bound], tolerance)


def test_an_unpickled_array_is_as_fast_as_any(close_general_path):
    x = pickle.loads(pickle.dumps(np.ones((200, 100), np.float32)))  # too large to convert
    close_general_path()
    assert (fastact.relu(x, bias=1.0) == 2).all()


def test_more_places_than_the_binder_has_at_hand(close_general_path):
    x = np.zeros((2,) * 7)
    close_general_path()
    for _ in range(2):
        for bits in range(2**7):
            axes = tuple(axis for axis in range(7) if bits >> axis & 1)
            expected = np.log(np.exp(x).sum(axes))
            np.testing.assert_allclose(fastact.logsumexp(x, axes), expected, strict=True)


def test_scalars_are_fast(close_general_path):
    close_general_path()
    assert_same([fastact.relu(2.0), fastact.relu(np.float32(2))], [np.float64(2), np.float32(2)])


@pytest.mark.parametrize("function", [fastact.tanh, fastact.softmax])
def test_other_threads_run_during_a_call(function):
    x, go, ran = np.ones(2**18), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that the interpreter itself never hands over the GIL
    try:
        other.start()
        go.set()
        assert any(function(x, out=x) is x and ran for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
