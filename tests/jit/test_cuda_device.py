"""The arrays of each library on a real GPU. Without one, all of this is skipped."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from oracle.cases import CASES
from oracle.samples import inputs_for

cuda = pytest.importorskip("numba.cuda")
pytestmark = pytest.mark.skipif(not cuda.is_available(), reason="there is no CUDA device")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_bounds_hold(case, dtype, rng):
    x = inputs_for(case, dtype, 20_000, rng)
    case.check(x, case(cuda.to_device(x), grad=1.0).copy_to_host())


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float32", "float64"])
def test_tensors_with_strides_and_a_bias(torch, kind):
    x = torch.randn(300, 70, dtype=getattr(torch, kind))
    y = fastact.gelu(x.cuda().T[::2], bias=x.cuda()[:, 0])
    assert (y.is_cuda, y.dtype) == (True, x.dtype)
    torch.testing.assert_close(y.cpu(), fastact.gelu(x.T[::2], bias=x[:, 0]))


def test_the_negative_bit(torch):
    x = torch.tensor([1 + 2j, 3 - 4j], device="cuda").conj().imag
    assert x.is_neg()
    assert fastact.relu(x).tolist() == [0, 4]


def test_work_keeps_its_place_on_pytorchs_stream(torch):
    x = torch.zeros(1 << 20, device="cuda")
    fastact.relu(x)  # compiles
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        assert fastact.relu(x.add_(3)).min().item() == 3


def test_cupy_on_its_stream_and_into_a_tensor(cupy, torch):
    out = torch.zeros(1 << 22, device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.arange(1 << 22, dtype="f") - 5
        assert_array_equal(fastact.relu(x).get(), np.maximum(x.get(), 0))
        fastact.relu(x * 2, out=out)
        assert_array_equal(out.cpu(), np.maximum(2 * x.get(), 0))


def test_two_results_and_an_axis(cupy, rng):
    gate, up = rng.normal(size=(2, 5, 33, 7))
    got = fastact.swiglu_backward(1.0, cupy.asarray(gate), cupy.asarray(up))
    assert_allclose([each.get() for each in got], fastact.swiglu_backward(1.0, gate, up), 1e-12)
    y = fastact.prelu(cupy.asarray(gate), cupy.asarray(up[0, :, 0]), axis=1)
    assert_array_equal(y.get(), np.where(gate > 0, gate, gate * up[0, :, :1]))


@pytest.mark.parametrize("kind", ["bfloat16", "float32"])
def test_a_jax_array_stays_on_the_device(torch, kind):
    x = pytest.importorskip("jax.numpy").array([-1, 2, 3], kind)
    out = torch.zeros(3, dtype=getattr(torch, kind), device="cuda")
    assert fastact.relu(x, out=out).tolist() == [0, 2, 3]
    with pytest.raises(TypeError, match="give out"):
        fastact.relu(x)


def test_more_than_2_to_the_32_elements(torch):
    if torch.cuda.mem_get_info()[0] < 1 << 34:
        pytest.skip("the device is too small")
    x = torch.full(((1 << 32) + 5,), 8, dtype=torch.float16, device="cuda")
    assert [end.item() for end in fastact.relu6(x, out=x).aminmax()] == [6, 6]


def test_a_cuda_ufunc(rng):
    x = rng.normal(size=1 << 20).astype(np.float32)
    y = fastact.jit.ufunc("tanh", target="cuda")(cuda.to_device(x))
    assert_allclose(y.copy_to_host(), np.tanh(x.astype(float)), 5e-7)
