"""The compiled fast paths take the common calls, and give the general path's bits."""

import sys
import threading

import numpy as np
import pytest

import fastact
from example_calls import assert_same, each_example
from fastact.operations.base import Operation


@pytest.fixture(autouse=True)
def compiled():
    if "cython" not in fastact.available_backends():
        pytest.skip("the cython backend is not installed")
    with fastact.use_backend("cython"):
        yield


@pytest.fixture
def close_general_path(monkeypatch):
    def refuse(operation, *arguments):
        pytest.fail(f"{operation.name} took the general path")

    return lambda: monkeypatch.setattr(Operation, "__call__", refuse)


class Subclass(np.ndarray):
    """The fast paths take exact ndarrays alone."""


@each_example
@pytest.mark.parametrize("with_out", [False, True])
def test_both_paths_agree(example, dtype, with_out, close_general_path):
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


def test_scalars_are_fast(close_general_path):
    close_general_path()
    assert_same([fastact.relu(2.0), fastact.relu(np.float32(2))], [np.float64(2), np.float32(2)])


def test_freed_results_lend_their_memory_and_live_ones_never_do():
    x = np.ones(2**16)
    address = fastact.relu(x).ctypes.data
    bystander = np.empty_like(x)
    assert fastact.relu(x).ctypes.data == address != bystander.ctypes.data
    for _ in range(2):
        results = [fastact.linear(x[index % 3 :], index) for index in range(20)]
        assert [(result.min(), result.max()) for result in results] == [(i, i) for i in range(20)]
        del results


def test_a_large_result_is_an_ordinary_array():
    result = fastact.relu(np.ones((512, 256), order="F"))
    assert result.flags.owndata and result.flags.f_contiguous
    result.resize(2**18, refcheck=False)
    assert result.sum() == 2**17


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        fastact.relu(np.broadcast_to(1.0, 2**55))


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
