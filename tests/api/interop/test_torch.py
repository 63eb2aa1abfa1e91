"""PyTorch's tensors, whose other features get the right result or a clear error."""

import ctypes
import sys
from importlib import import_module
from itertools import pairwise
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
    for x in torch.ones(2, device="meta"), torch.ones(2).to_sparse():
        with pytest.raises(TypeError, match="relu: x must be a dense tensor"):
            fastact.relu(x)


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: torch.jit.trace(f, x),
        lambda f, x: import_module("torch.fx.experimental.proxy_tensor").make_fx(f)(x),
        lambda f, x: torch.vmap(f)(x),
        lambda f, x: torch.func.grad(lambda t: f(t).sum())(x),
        lambda f, x: torch.jit.trace(f, x.requires_grad_()),
        lambda f, x: torch.func.jvp(f, (x,), (x,)),
        lambda f, x: torch.func.functionalize(f)(x),
    ],
)
def test_transforms_do_not_freeze_the_result(transform):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match="relu: "):
        transform(lambda t: fastact.relu(t) + 0, torch.ones(2))


@pytest.mark.filterwarnings("ignore")
def test_compile_runs_the_call_as_it_is():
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
