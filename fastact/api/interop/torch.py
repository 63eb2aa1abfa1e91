"""PyTorch tensors share their memory with NumPy, in both directions, and are left as they were."""

from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from fastact import dispatch
from fastact.api.call import Call, Proceed, Results
from fastact.api.interop import autograd, cuda
from fastact.protocol import Array

# The first release that works with NumPy 2.
if torch.__version__ < "2.3.0a0":
    raise ImportError(
        f"fastact needs PyTorch 2.3 or later, not {torch.__version__}. Upgrade it, or pass NumPy"
        " arrays"
    )

_BFLOAT16 = np.dtype(import_module("ml_dtypes").bfloat16) if find_spec("ml_dtypes") else None


def run(call: Call, proceed: Proceed) -> Results:
    # The compiler would try to trace what follows. `is_compiling` would count other threads too.
    is_being_traced = torch.compiler.is_dynamo_compiling()
    return (torch.compiler.disable(_run) if is_being_traced else _run)(call, proceed)


def _run(call: Call, proceed: Proceed) -> Results:
    named = [*call.arrays.items(), *(("out", out) for out in call.out)]
    tensors = [(name, value) for name, value in named if isinstance(value, torch.Tensor)]
    for name, tensor in tensors:
        _check(call, name, tensor)
    if torch.is_grad_enabled() and any(tensor.requires_grad for _, tensor in tensors):
        return autograd.run(call)
    resolved = call.with_arrays(**{n: _values_in_memory(t) for n, t in tensors if n != "out"})
    if any(tensor.is_cuda for _, tensor in tensors):
        results = cuda.run(resolved, proceed)
    else:
        results = proceed(resolved.converted(torch.Tensor, _to_numpy))
        if any(name != "out" for name, _ in tensors):
            results = tuple(
                _from_numpy(r) if out is None else r
                for r, out in zip(results, call.out, strict=True)
            )
    for out in (tensor for name, tensor in tensors if name == "out"):
        _note_written(out.neg_() if out.is_neg() else out)
    return call.deliver(*results)


def _check(call: Call, name: str, tensor: torch.Tensor) -> None:
    prefix = f"{call.name}: {name}"
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(
            f"{prefix} has a tangent, but fastact has no forward mode. Use backward mode, or"
            " PyTorch's own function"
        )
    if _is_traced():
        raise NotImplementedError(
            f"{call.name}: a trace would record the result as a constant. Call fastact outside the"
            " traced function, or use PyTorch's own function in it"
        )
    if tensor.layout != torch.strided or tensor.is_nested or not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(
            f"{prefix} must be a dense tensor on the CPU or a CUDA device,"
            f" not {tensor.layout} on {tensor.device}"
        )
    if not (_has_memory(tensor) or (tensor._is_zerotensor() and name != "out")):
        raise TypeError(
            f"{prefix} has no memory of its own, as inside vmap and other transforms. Call fastact"
            " outside the transform, on the whole batch"
        )
    if name == "out" and not _may_write(tensor):
        raise ValueError(f"{prefix} is an inference tensor; pass a clone, or enter inference mode")
    if tensor.is_cpu and tensor.dtype == torch.bfloat16 and _BFLOAT16 is None:
        raise ImportError(
            f"{prefix} is bfloat16, which needs ml_dtypes; run `pip install ml_dtypes`"
        )
    if not (tensor.dtype == torch.bfloat16 or hasattr(np, _type_name(tensor))):
        raise TypeError(f"{prefix} must be of a float, integer or boolean type, not {tensor.dtype}")


def _is_traced() -> bool:
    if torch._C._len_torch_dispatch_stack():  # make_fx is one such mode; a profiler is harmless
        return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
    return bool(torch.jit.is_tracing())


def _has_memory(tensor: torch.Tensor) -> bool:
    try:
        return bool(tensor.data_ptr()) or not tensor.numel()
    except RuntimeError:
        return False


def _values_in_memory(tensor: torch.Tensor) -> torch.Tensor:
    """Autograd's zero tensors have no memory, and with the negative bit it holds the negatives."""
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    return tensor.detach().resolve_neg()


def _may_write(tensor: torch.Tensor) -> bool:
    return not tensor.is_inference() or torch.is_inference_mode_enabled()


def _note_written(tensor: torch.Tensor) -> None:
    """So that autograd notices, if it had saved what was just overwritten."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


def _type_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _to_numpy(tensor: torch.Tensor) -> Array:
    """Not by `Tensor.numpy`, which makes the storage unresizable for good."""
    dtype = np.dtype(_BFLOAT16 if tensor.dtype == torch.bfloat16 else _type_name(tensor))
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    interface = {
        "version": 3,
        "typestr": f"|V{dtype.itemsize}",
        "data": (tensor.data_ptr(), False),
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)


def _from_numpy(result: Any) -> Any:
    if not isinstance(result, np.ndarray | np.generic) or isinstance(result, np.ma.MaskedArray):
        return result  # it has another operand's labels, chunks or mask
    array = np.asarray(result)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


if dispatch.COMPILED:
    _binding = import_module("fastact.compiled.binding.tensors")
    if _binding.can_view(torch.Tensor):
        _binding.Tensors(torch, autograd.record, _may_write, _note_written, _from_numpy, _BFLOAT16)
