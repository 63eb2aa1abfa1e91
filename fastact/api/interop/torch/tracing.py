"""A call by way of its operator, which traces, transforms, modes and subclasses can all see."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.call import Call, Results
from fastact.api.entry import way_into
from fastact.api.interop.torch import memory, operands, schemas, watchers


def takes(call: Call) -> bool:
    return _misfit(call) is None


def _misfit(call: Call) -> str | None:
    """What is wrong with the first argument that an operator cannot take."""
    for name, value in call.arrays.items():
        if not (isinstance(value, Tensor) or operands.is_plain_data(value)):
            return f"{name} must be a tensor or a plain array, not {type(value).__name__}"
    for out in call.out:
        if out is not None and not isinstance(out, Tensor):
            return f"out must be a tensor, not {type(out).__name__}"
    return None


def run(call: Call) -> Results:
    if fault := _misfit(call):
        raise TypeError(f"{call.name}: under a trace or a transform of PyTorch, {fault}")
    call = operands.as_tensors(call)
    for name in (parameter.name for parameter in call.function.parameters):
        value = call.options[name]
        if isinstance(value, Tensor) and not watchers.is_constant(value):
            raise TypeError(
                f"{call.name}: under a trace or a transform of PyTorch, {name} must be a number,"
                " not a tensor"
            )
    results = schemas.operator(schemas.NAME[call.function])(*schemas.to_arguments(call))
    results = (results,) if isinstance(results, Tensor) else tuple(results)
    written = [(o, r) for o, r in zip(call.out, results, strict=True) if o is not None]
    for out, result in written:
        _check_out(call, out, result)
    for out, result in written:
        out.copy_(result)
    return call.deliver(*results)


def _check_out(call: Call, out: Tensor, result: Tensor) -> None:
    if not out.is_floating_point():
        raise TypeError(
            f"{call.name}: out must be float16, bfloat16, float32 or float64, not {out.dtype}"
        )
    if out.shape != result.shape:
        raise ValueError(
            f"{call.name}: out must have shape {tuple(result.shape)}, not {tuple(out.shape)}"
        )


def call_by_name(name: str, *arguments: Any) -> Any:
    """How a call stands in a graph of Python functions: by its operator's name, and `arguments`."""
    return way_into(schemas.NAMED[name])(*arguments)


def add_to_graph(call: Call, proxy: torch.fx.Proxy) -> Results:
    """For `fx.symbolic_trace`, whose proxies have not even a type."""
    if any(
        out is not None for out in call.out
    ):  # passes over the graph would not know of the write
        raise NotImplementedError(f"{call.name}: fx.symbolic_trace cannot record out. Drop it")
    call = call.converted(np.ndarray, lambda array: memory.as_tensor(array.copy()))
    named = schemas.NAME[call.function], *call.arguments()
    results = proxy.tracer.create_proxy("call_function", call_by_name, named, {})
    return tuple(results[index] for index in range(len(call.out))) if call.out[1:] else (results,)
