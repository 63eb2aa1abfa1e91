"""PyTorch tensors on the CPU share their memory with NumPy, in both directions."""

from importlib import import_module
from typing import Any

import numpy as np
import torch

from fastact.backends.protocol import Array
from fastact.interop import cuda
from fastact.operations.base import Call
from fastact.operations.dtypes import DType


def run(call: Call) -> tuple[Any, ...]:
    named = [*call.arrays.items(), *(("out", out) for out in call.out)]
    tensors = [(name, value) for name, value in named if isinstance(value, torch.Tensor)]
    for name, tensor in tensors:
        _check(call, name, tensor)
    if any(tensor.is_cuda for _, tensor in tensors):
        results = cuda.run(call)
    else:
        results = call.converted(torch.Tensor, _to_numpy).run()
        if any(name != "out" for name, _ in tensors):
            results = tuple(map(_from_numpy, results))
    # So that autograd notices, if it had saved what was just overwritten.
    for name, tensor in tensors:
        if name == "out" and not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)
    return call.deliver(*results)


def _check(call: Call, name: str, tensor: torch.Tensor) -> None:
    if tensor.requires_grad:
        raise ValueError(
            f"{call.name}: {name} requires grad, but autograd cannot see through fastact."
            f" Pass {name}.detach(), and use the backward function for the gradient"
        )
    if tensor.layout != torch.strided or not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(
            f"{call.name}: {name} must be a dense tensor on the CPU or a CUDA device,"
            f" not {tensor.layout} on {tensor.device}"
        )


def _to_numpy(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        bfloat16: DType = np.dtype(import_module("ml_dtypes").bfloat16)
        return np.asarray(tensor.view(torch.int16)).view(bfloat16)
    return np.asarray(tensor)


def _from_numpy(result: Any) -> torch.Tensor:
    array = np.asarray(result)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
