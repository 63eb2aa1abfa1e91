"""PyTorch tensors share their memory with NumPy, in both directions, and are left as they were."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact import dispatch
from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import DType
from fastact.api.interop import cuda
from fastact.protocol import Array

HAS_BFLOAT16 = find_spec("ml_dtypes") is not None


@cache
def bfloat16() -> DType | None:
    """Found on first use, since importing it takes longer than importing fastact."""
    return np.dtype(import_module("ml_dtypes").bfloat16) if HAS_BFLOAT16 else None


def tensors_of(call: Call) -> list[tuple[str, Tensor]]:
    """Each with its argument's name."""
    named = [*call.arrays.items(), *(("out", out) for out in call.out)]
    return [(name, value) for name, value in named if isinstance(value, Tensor)]


def run(call: Call, proceed: Proceed) -> Results:
    tensors = tensors_of(call)
    resolved = call.with_arrays(**{n: _values_in_memory(t) for n, t in tensors if n != "out"})
    if any(tensor.is_cuda for _, tensor in tensors):
        results = cuda.run(resolved, proceed)
    else:
        backend = dispatch.current()
        former_cap = backend.cap_threads(torch.get_num_threads())
        try:
            results = proceed(resolved.converted(Tensor, _to_numpy))
        finally:
            backend.cap_threads(former_cap)
        if any(name != "out" for name, _ in tensors):
            results = tuple(
                _from_numpy(r) if out is None else r
                for r, out in zip(results, call.out, strict=True)
            )
    for out in (tensor for name, tensor in tensors if name == "out"):
        note_written(out.neg_() if out.is_neg() else out)
    return call.deliver(*results)


def may_write(tensor: Tensor) -> bool:
    return not tensor.is_inference() or torch.is_inference_mode_enabled()


def note_written(tensor: Tensor) -> None:
    """So that autograd notices, if it had saved what was just overwritten."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


def type_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _values_in_memory(tensor: Tensor) -> Tensor:
    """Autograd's zero tensors have no memory, and with the negative bit it holds the negatives."""
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    return tensor.detach().resolve_neg()


def _to_numpy(tensor: Tensor) -> Array:
    """Not by `Tensor.numpy`, which makes the storage unresizable for good."""
    dtype = np.dtype(bfloat16() if tensor.dtype == torch.bfloat16 else type_name(tensor))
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
    return as_tensor(np.asarray(result))


def as_tensor(array: Array) -> Tensor:
    """It shares the array's memory."""
    if array.dtype.type.__name__ == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
