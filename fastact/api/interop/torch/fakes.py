"""The shapes, types and strides of an operator's results, without their values."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.call import Call
from fastact.api.dtypes import FLOAT32, FLOAT64, as_operands
from fastact.api.geometry import Geometry, lay_out
from fastact.api.interop.torch import memory, promotion
from fastact.api.scalars import parameter_values
from fastact.catalogue import Kind
from fastact.protocol import Array


class Unknown(float):
    """A length that depends on data, as after `x[mask]`. It is NaN, which fits any other length."""

    symbol: Any

    def __new__(cls, symbol: Any) -> "Unknown":
        length = super().__new__(cls, nan)
        length.symbol = symbol
        return length

    def __floordiv__(self, divisor: float) -> "Unknown":
        return Unknown(self.symbol // divisor)

    def __sub__(self, other: float) -> "Unknown":
        return Unknown(self.symbol - other)


def geometry_of(call: Call) -> Geometry:
    """Its lengths may be symbols, which `shape_of` gives back."""
    shapes = {name: tuple(map(_length, tensor.shape)) for name, tensor in call.arrays.items()}
    return lay_out(call.function, shapes, call.options, remember=False)


def shape_of(lengths: Sequence[Any]) -> list[Any]:
    return [length.symbol if isinstance(length, Unknown) else length for length in lengths]


def _length(length: Any) -> Any:
    return (
        Unknown(length)
        if isinstance(length, torch.SymInt) and not length.node.has_hint()
        else length
    )


def results(call: Call) -> list[Tensor]:
    """Empty ones. What is wrong with the call's shapes, types or parameters raises here."""
    devices = {tensor.device.type for tensor in call.arrays.values()}
    if len(devices) > 1:
        raise TypeError(f"{call.name}: the tensors must be on one device, not {sorted(devices)}")
    as_operands(call.function, {name: _one_like(tensor) for name, tensor in call.arrays.items()})
    call = promotion.by_pytorchs_rules(call)
    geometry, dtype = geometry_of(call), promotion.result_type(call)
    parameter_values(call.function, call.options, FLOAT64 if dtype.itemsize == 8 else FLOAT32)
    wide = promotion.compute_type(dtype)
    shapes = [[_new_length(call) if n is nan else n for n in s] for s in geometry.result_shapes]
    return [
        empty_beside(call.x, shape_of(shape), wide if output.kind is Kind.WIDE else dtype)
        for output, shape in zip(call.function.outputs, shapes, strict=True)
    ]


def _new_length(call: Call) -> Any:
    """For a result with an entry for each id up to the largest."""
    if getattr(getattr(call.x, "fake_mode", None), "shape_env", None) is None:
        raise ValueError(
            f"{call.name}: on tensors without values, the length of the result cannot come from"
            " segment_ids. Pass num_segments"
        )
    return torch.library.get_ctx().new_dynamic_size()


def _one_like(tensor: Tensor) -> Array:
    """An array that passes the same checks of its type. NumPy may lack bfloat16."""
    return np.ones(1, FLOAT32 if tensor.dtype is torch.bfloat16 else memory.type_name(tensor))


def empty_beside(x: Tensor, shape: Sequence[Any], dtype: torch.dtype, device: Any = None) -> Tensor:
    """With its axes in the memory order of x's if it has as many, and otherwise contiguous."""
    if len(shape) != x.ndim or x.is_contiguous():
        return torch.empty(shape, dtype=dtype, device=device or x.device)
    return torch.empty_permuted(shape, x.dim_order(), dtype=dtype, device=device or x.device)


def as_promised(result: Tensor, x: Tensor) -> Tensor:
    """The result with the strides of `empty_beside`, on which compiled code relies."""
    if result.is_contiguous() and x.is_contiguous():
        return result
    promised = empty_beside(x, result.shape, result.dtype, "meta").stride()
    strides = zip(result.shape, result.stride(), promised, strict=True)
    if all(length == 1 or actual == wanted for length, actual, wanted in strides):
        return result
    return empty_beside(x, result.shape, result.dtype).copy_(result)
