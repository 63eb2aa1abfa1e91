"""PyTorch's tensors, whose other features get the right result or a clear error."""

import ctypes
import subprocess
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_same, each_example

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def warm():
    """The first call registers the binder's short way, which the tests must then meet too."""
    fastact.relu(torch.ones(1))


@each_example
def test_tensors_come_back_as_tensors(example):
    results = example(torch.from_numpy)
    assert all(isinstance(result, torch.Tensor) for result in results)
    assert_same(results, example())


def test_tensors_pass_without_a_copy(dtype):
    x = torch.tensor([[-1, 2], [3, -4]], dtype=getattr(torch, dtype.name))
    view = x.T
    assert fastact.relu(view).dtype == x.dtype
    assert fastact.relu(view, out=view) is view
    assert x.tolist() == [[0, 2], [3, 0]]


def test_bfloat16_tensors_give_the_bits_of_bfloat16_arrays():
    x = np.linspace(-3, 3, 13)
    result = fastact.gelu(torch.from_numpy(x).bfloat16())
    assert result.tolist() == fastact.gelu(x.astype(bfloat16)).tolist()


def test_no_graph_is_corrupted_silently():
    x = torch.ones(3, requires_grad=True)
    y = x.exp()
    fastact.tanh(y.detach(), out=y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_tensors_that_numpy_cannot_see():
    with pytest.raises(TypeError, match="relu: x must be a dense tensor"):
        fastact.relu(torch.ones(2).to_sparse())


@pytest.mark.parametrize(
    "call",
    [
        lambda t: fastact.relu(t),
        lambda t: fastact.relu(t, out=t),
        lambda t: fastact.relu(np.ones(4), bias=t),
        lambda t: fastact.softmax(np.ma.ones(4), bias=t),
        lambda t: fastact.elu(np.ones(4), t[0]),
    ],
)
def test_a_tensor_can_still_be_resized(call, backend):
    tensor = torch.ones(4)
    call(tensor)
    assert tensor.resize_(100).shape == (100,)


def test_the_negative_bit():
    def negated(*values):
        return torch.complex(torch.zeros(len(values)), -torch.tensor(values)).conj().imag

    x, out = negated(-1.0, 2.0), negated(7.0, 7.0)
    assert x.is_neg()
    assert fastact.relu(x).tolist() == fastact.relu(x, out=out).tolist() == [0, 2]
    assert fastact.relu(x, out=x).tolist() == [0, 2]


def test_a_tangent_is_not_dropped():
    with torch.autograd.forward_ad.dual_level():
        plain = torch.ones(1)
        dual = torch.autograd.forward_ad.make_dual(torch.ones(1), torch.ones(1))
        assert fastact.relu(plain) == 1
        for arguments in (plain, dual), (dual, plain):
            with pytest.raises(NotImplementedError, match=r"reglu: \w+ has a tangent"):
                fastact.reglu(*arguments)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_0_d_tensor_widens_no_other(requires_grad, backend):
    x = torch.ones(2, 3, dtype=torch.float16)
    wide = torch.tensor(0.5, dtype=torch.float64, requires_grad=requires_grad)
    for y in [
        fastact.relu(x, bias=wide),
        fastact.prelu(x, wide),
        fastact.softmax(x, bias=wide),
        fastact.logaddexp(wide, x),
        fastact.swiglu(x, wide),
        fastact.tanh_backward(wide, x),
    ]:
        assert y.dtype == torch.float16
    assert fastact.relu(x[0, 0], bias=wide).dtype == torch.float64  # as x[0, 0] + wide is
    assert fastact.relu(x, bias=wide[None]).dtype == torch.float64
    assert fastact.relu(x.long(), bias=wide.float()).dtype == torch.float32
    if requires_grad:
        (gradient,) = torch.autograd.grad(fastact.relu(x, bias=wide).sum(), wide)
        assert (gradient.dtype, gradient.item()) == (torch.float64, 6)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_under_autocast_parameters_do_not_widen_x(requires_grad, dtype, backend):
    x = torch.linspace(-2, 2, 6).view(2, 3).to(dtype).requires_grad_(requires_grad)
    parameter = torch.tensor([0.1, 0.2, 0.3], requires_grad=requires_grad)
    for function in [
        lambda p: fastact.gelu(x, bias=p),
        lambda p: fastact.softmax(x, bias=p, scale=2),
        lambda p: fastact.prelu(x, p),
    ]:
        with torch.autocast("cpu", dtype):
            y = function(parameter)
            assert fastact.swiglu(x, parameter).dtype == torch.float32  # as x * parameter is
        expected = function(parameter.to(dtype))
        torch.testing.assert_close(y, expected, rtol=0, atol=0)
        assert function(parameter).dtype == torch.float32
        if requires_grad:
            gradients = (torch.autograd.grad(e[0, 0], (x, parameter)) for e in (y, expected))
            torch.testing.assert_close(*gradients)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_call_uses_no_more_threads_than_pytorch_would(backend):
    """Workers start when they are first needed, so the threads of the process show the most."""
    program = f"""if True:
        import os, numpy as np, torch, fastact
        fastact.set_backend("{backend}")
        fastact.set_num_threads(1)
        torch.set_num_threads(1)
        x = torch.from_numpy(np.ones((2048, 1024), np.float32))

        def work():
            fastact.tanh(x), fastact.tanh(x, out=x.numpy()), fastact.tanh(x.numpy(), bias=x)
            fastact.tanh(x.detach().requires_grad_()).backward(x)

        def count():
            return len(os.listdir("/proc/self/task"))

        work()
        before = count()
        fastact.set_num_threads(4)
        work()
        assert count() == before and fastact.get_num_threads() == 4
        fastact.tanh(x.numpy())
        assert count() > before
    """
    subprocess.run(
        [sys.executable, "-c", program], cwd=Path(fastact.__file__).parents[1], check=True
    )


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_call_follows_its_inputs():
    compiled = torch.compile(lambda t: fastact.softmax(t * 2, where=t > 0) + 1, backend="eager")
    assert compiled(torch.tensor([1.0, 1, -1])).tolist() == [1.5, 1.5, 1]
    assert compiled(torch.tensor([1.0, -1, -1])).tolist() == [2, 1, 1]


def test_an_inference_tensor_is_written_only_in_inference_mode():
    with torch.inference_mode():
        x = -torch.ones(2)
    with pytest.raises(ValueError, match="relu: out is an inference tensor"):
        fastact.relu(x, out=x)
    assert x.tolist() == [-1, -1]
    with torch.inference_mode():
        assert fastact.relu(x, out=x).tolist() == [0, 0]


def test_a_tensor_into_any_array():
    out = np.zeros(2, np.float32)[::-1]
    assert fastact.relu(torch.tensor([1.0, 2]), out=out) is out
    assert out.tolist() == [1, 2]


def test_a_tensor_of_zeros_that_has_no_memory():
    x = torch.ones(2, requires_grad=True)
    (zeros,) = torch.autograd.grad(x.sgn().sum(), x)
    assert not zeros.data_ptr()
    assert fastact.sigmoid(zeros).tolist() == [0.5, 0.5]
    with pytest.raises(TypeError, match="relu: out has no memory"):
        fastact.relu(x.detach(), out=zeros)


def test_an_old_pytorch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.2.2+cpu"))
    monkeypatch.delitem(sys.modules, "fastact.api.interop.torch")
    with pytest.raises(ImportError, match=r"needs PyTorch 2\.3 or later, not 2\.2\.2"):
        import_module("fastact.api.interop.torch")


class Exchange(ctypes.Structure):
    """DLPack's table of C functions."""

    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("major", "minor")),
        *((name, ctypes.c_void_p) for name in ("earlier", "new", "give", "take", "view", "stream")),
    )


@pytest.mark.parametrize(
    ("chain", "is_usable"),
    [
        ([(1, True)], True),
        ([(1, False)], False),
        ([(2, True)], False),
        ([(3, False), (2, False), (1, True)], True),
        ([(2, True), (1, False)], False),
    ],
)
def test_only_a_dlpack_table_of_version_1_that_can_view_is_used(chain, is_usable):
    binding = pytest.importorskip("fastact.compiled.binding.tensors")
    tables = [Exchange(major=major, view=int(has_view)) for major, has_view in chain]
    for table, earlier in pairwise(tables):
        table.earlier = ctypes.addressof(earlier)
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    name = b"dlpack_exchange_api"
    capsule = signature(("PyCapsule_New", ctypes.pythonapi))(ctypes.byref(tables[0]), name, None)
    assert binding.can_view(SimpleNamespace(__dlpack_c_exchange_api__=capsule)) == is_usable
    assert not binding.can_view(SimpleNamespace(__dlpack_c_exchange_api__=id(capsule)))
    assert not binding.can_view(object)
