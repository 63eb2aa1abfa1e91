"""CUDA arrays. Numba's simulator runs the kernel, on host memory that poses as a device's."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact.catalogue import KERNEL
from oracle.arithmetic import finfo

numba = pytest.importorskip("numba")
cuda = pytest.importorskip("numba.cuda")
simulator = pytest.importorskip("numba.cuda.simulator")


DEVICES = {}  # by address, as the driver would tell


class OnDevice:
    """Like a CuPy array."""

    def __init__(self, host, stream=None, device=0):
        self.host, self.dtype, self.stream = host, host.dtype, stream
        self.device = Device(id=device, index=device, entered=False)

    @property
    def __cuda_array_interface__(self):
        # CuPy names a stream of the current device, which need not be the array's.
        is_cupy = getattr(sys.modules.get("cupy"), "ndarray", None) is type(self)
        stream = self.stream if self.device.entered or not is_cupy else 666
        return {**self.host.__array_interface__, "stream": stream}


class Device(SimpleNamespace):
    def __enter__(self):
        self.entered = True

    def __exit__(self, *_):
        self.entered = False


@pytest.fixture
def events(monkeypatch):
    """Simulates a device, and lists what is done to its streams."""
    from fastact.jit.cuda import kernels, operands

    kernels.device_function.cache_clear()
    events = []

    def stream(handle=0):
        return SimpleNamespace(handle=handle, synchronize=lambda: events.append(("wait", handle)))

    class Simulated:
        def __init__(self, function):
            self.kernel = simulator.jit(function)

        def __getitem__(self, launch):
            blocks, threads, stream = launch
            events.append(("launch", stream.handle))
            return self.kernel[blocks, threads]

    replacements = {
        "jit": Simulated,
        "gpus": simulator.gpus,
        "current_context": lambda: SimpleNamespace(device=SimpleNamespace(id=0)),
        "is_available": lambda: True,
        "legacy_default_stream": lambda: stream(1),
        "external_stream": stream,
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(cuda, name, replacement)
    monkeypatch.setattr(operands, "device_of", lambda label, address: DEVICES.get(address, 0))
    monkeypatch.setattr(kernels, "THREADS_PER_BLOCK", 8)  # each is a Python thread
    monkeypatch.setattr(kernels, "FEWEST_BLOCKS", 2)
    cupy = SimpleNamespace(ndarray=OnDevice, empty=lambda *args: OnDevice(np.empty(*args)))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with fastact.use_backend("numba"):
        yield events
    kernels.device_function.cache_clear()


def assert_near(got, expected):
    """A device has no tables, so its last bits may differ from the host's."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.dtype == expected.dtype
    eps = float(finfo(got.dtype).eps)
    ulps = 1 if got.itemsize == 2 else 12
    assert_allclose(got.astype(float), expected.astype(float), ulps * eps, eps / 8)


def test_results_stay_on_the_device_and_agree_with_the_hosts(events, dtype, rng):
    grad, x = rng.normal(0, 3, (2, 75)).astype(dtype)
    dx = fastact.elu_backward(OnDevice(grad), OnDevice(x), alpha=0.5)
    assert isinstance(dx, OnDevice)
    assert_near(dx.host, fastact.elu_backward(grad, x, alpha=0.5))


def test_strides_bias_and_scalars(events, rng):
    x = rng.normal(0, 3, (5, 6, 8)).astype(np.float32)[::-1, ::2, 1:]
    bias = rng.normal(size=7).astype(np.float32)
    room = np.zeros((7, 3, 6), np.float32)
    out = OnDevice(room.T[:5])
    assert fastact.gelu_backward(0.1, OnDevice(x), bias=OnDevice(bias), out=out) is out
    assert_near(out.host, fastact.gelu_backward(0.1, x, bias=bias))
    assert not room.T[5].any()


def test_two_results_in_place_on_the_halves_of_one_array(events, rng):
    gate, up = np.hsplit(rng.normal(size=(6, 10)), 2)
    expected = fastact.swiglu_backward(1.0, gate, up)
    halves = OnDevice(gate), OnDevice(up)
    fastact.swiglu_backward(1.0, *halves, out=halves)
    assert_near((gate, up), expected)


def test_mixed_types_promote(events, rng):
    x, weight = rng.normal(size=(4, 3)).astype(np.float16), rng.normal(size=3)
    y = fastact.prelu(OnDevice(x), OnDevice(weight))
    assert_array_equal(y.host, np.where(x > 0, x, x * weight), strict=True)


def test_an_empty_array_launches_nothing(events):
    assert fastact.relu(OnDevice(np.empty((0, 3)))).host.shape == (0, 3)
    assert events == []


def test_work_is_ordered_on_the_callers_stream(events):
    x = OnDevice(np.ones(3), stream=70)
    fastact.relu(x, out=x)
    assert events == [("launch", 70)]
    fastact.relu(x, out=OnDevice(np.ones(3), stream=80))
    assert events[1:] == [("wait", 80), ("launch", 70), ("wait", 70)]


@pytest.mark.parametrize(("current", "other", "used"), [(90, 90, 90), (0, 1, 1)])
def test_a_tensor_runs_on_pytorchs_current_stream(events, monkeypatch, current, other, used):
    """PyTorch calls the legacy default stream 0, and others call it 1."""
    from fastact.api import interop

    class Tensor(OnDevice):
        def new_empty(self, shape, dtype):
            return Tensor(np.empty(shape, dtype))

    streams = SimpleNamespace(current_stream=lambda device: SimpleNamespace(cuda_stream=current))
    torch = SimpleNamespace(Tensor=Tensor, cuda=streams, float64=np.float64)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(interop, "_ADAPTERS", ())
    y = fastact.relu(Tensor(np.array([-1.0, 2.0])), bias=OnDevice(np.zeros(2), other))
    assert (type(y), list(y.host), events) == (Tensor, [0, 2], [("launch", used)])


def test_arrays_of_unknown_libraries_have_devices_and_are_waited_for(events, monkeypatch):
    monkeypatch.delitem(sys.modules, "cupy")
    x, out = OnDevice(np.ones(3)), OnDevice(np.zeros(3))
    fastact.relu(x, out=out)
    assert events == [("launch", 1), ("wait", 1)]
    monkeypatch.setitem(DEVICES, out.host.ctypes.data, 1)
    with pytest.raises(ValueError, match="relu: the arrays are on different devices"):
        fastact.relu(x, out=out)


def test_numbas_arrays_and_those_of_unknown_libraries(events, monkeypatch):
    def device_array(shape, dtype, stream):
        array = OnDevice(np.full(shape, -2, dtype), stream)
        array.__cuda_ndarray__ = True
        return array

    monkeypatch.delitem(sys.modules, "cupy")
    monkeypatch.setattr(cuda, "device_array", device_array)
    y = fastact.linear(device_array(1, np.float32, 60), 3)
    assert (list(y.host), y.stream, events) == ([-6], 60, [("launch", 60)])
    with pytest.raises(TypeError, match="relu: give out"):
        fastact.relu(OnDevice(np.ones(1)))


X = np.ones(8, np.float32)
X_ON_DEVICE = OnDevice(X)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"bias": X}, TypeError, "bias must be on the device"),
        ({"out": X}, TypeError, "out must be on the device"),
        ({"x": 1.0, "out": X_ON_DEVICE}, TypeError, "x must be on the device"),
        ({"x": OnDevice(np.arange(3))}, TypeError, "x must be float16"),
        ({"x": OnDevice(X.view(np.uint8)[1:5].view(np.float32))}, ValueError, "not aligned"),
        ({"bias": OnDevice(X[:3])}, ValueError, "does not broadcast"),
        ({"bias": OnDevice(X[None])}, ValueError, "does not broadcast"),
        ({"bias": OnDevice(X, device=1)}, ValueError, "different devices"),
        ({"out": OnDevice(X[:3])}, ValueError, "out must have shape"),
        ({"out": OnDevice(np.broadcast_to(X, 8))}, ValueError, "read-only"),
        ({"out": OnDevice(X[::-1])}, ValueError, "overlaps an input"),
        ({"out": OnDevice(np.ndarray(8, "f", X, 0, [0]))}, ValueError, "overlaps itself"),
        ({"alpha": np.nan}, ValueError, "alpha"),
    ],
)
def test_bad_input_launches_nothing(events, arguments, error, message):
    with pytest.raises(error, match=f"elu: .*{message}"):
        fastact.elu(**{"x": X_ON_DEVICE, **arguments})
    assert events == []


@pytest.mark.parametrize("function", [fastact.softmax, fastact.logsumexp, fastact.glu])
def test_what_cuda_lacks_is_refused(events, function):
    with pytest.raises(NotImplementedError, match="only elementwise functions run on CUDA"):
        function(X_ON_DEVICE)


def test_prelu_along_an_axis(events, rng):
    x, weight = rng.normal(size=(2, 3, 4)), rng.normal(size=3)
    y = fastact.prelu(OnDevice(x), OnDevice(weight), axis=1)
    assert_array_equal(y.host, np.where(x > 0, x, x * weight[:, None]))


@pytest.fixture
def compile_ptx(monkeypatch):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    device = SimpleNamespace(compute_capability=(8, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    return lambda function, *types: cuda.compile_ptx(function, types, cc=(8, 0))[0]


@pytest.mark.parametrize("code", "fdeE")
@pytest.mark.parametrize("name", ["gelu", "softplus", "squareplus_backward", "swiglu_backward"])
def test_kernels_compile_to_ptx(compile_ptx, name, code):
    from fastact.jit.cuda.kernels import device_function

    kernel = KERNEL[name]
    arrays = len(kernel.inputs + kernel.outputs)
    plan = numba.types.UniTuple(numba.int64, 2 + 2 * arrays)
    scalars = numba.types.UniTuple(numba.float64, len(kernel.parameters) + 1)
    ptx = compile_ptx(
        device_function(
            kernel, code, tuple((name, code) for name in kernel.outputs + kernel.inputs)
        ).py_func,
        plan,
        scalars,
    )
    assert ptx.count("ld.global") == 4 * len(kernel.inputs)
    assert set(re.findall(r"(?:fma|mul|add)\S*\.(f\d\d)", ptx)) == {"f64" if code == "d" else "f32"}


def test_a_cuda_ufunc_compiles_to_ptx(compile_ptx):
    _, kernel = fastact.jit.ufunc("elu", target="cuda").functions[X.dtype, X.dtype]
    ptx = compile_ptx(kernel.py_func, *[numba.float32[:]] * 3)
    assert "fma.rn.f32" in ptx
    assert "f64" not in ptx
