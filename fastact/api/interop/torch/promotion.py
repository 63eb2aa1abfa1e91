"""The type of a result, where PyTorch's conventions differ from NumPy's."""

from collections.abc import Iterable
from functools import reduce

import torch
from torch import Tensor

from fastact.api.call import Call
from fastact.catalogue import BACKWARDS, Axis, Extent, Function, Operand


def by_pytorchs_rules(call: Call) -> Call:
    """The call, with each tensor that must not widen the result cast to the result's type."""
    floats = _deciding_floats(call)
    if len({tensor.dtype for tensor in floats.values()}) < 2:
        return call
    if call.function.principal in floats and _is_autocast(call.x):
        for operand in call.function.inputs:
            if operand.name in floats and _follows_x(call.function, operand):
                floats[operand.name] = floats[operand.name].to(call.x.dtype)
    if with_axes := [tensor for tensor in floats.values() if tensor.ndim]:
        dtype = _promoted(with_axes)
        floats |= {name: tensor.to(dtype) for name, tensor in floats.items() if not tensor.ndim}
    return call.with_arrays(**floats)


def result_type(call: Call) -> torch.dtype:
    """As the tensors among its inputs decide it."""
    return _promoted(_deciding_floats(call).values())


def compute_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def is_cpu_autocast() -> bool:
    return bool(
        torch.is_autocast_enabled("cpu") if _TAKES_DEVICE else torch.is_autocast_cpu_enabled()
    )


_TAKES_DEVICE = torch.__version__ >= "2.4.0a0"


def _is_autocast(x: Tensor) -> bool:
    return torch.is_autocast_enabled() if x.is_cuda else x.is_cpu and is_cpu_autocast()


def _follows_x(function: Function, operand: Operand) -> bool:
    """A model's parameters stay float32 under autocast, and are narrowed where they are used."""
    is_slope = function.axis is Axis.CHANNELS and operand.extent is Extent.ROW
    return function in BACKWARDS and (bool(operand.shifts) or is_slope)


def _deciding_floats(call: Call) -> dict[str, Tensor]:
    values = {name: call.arrays.get(name) for name in call.function.deciding}
    return {k: v for k, v in values.items() if isinstance(v, Tensor) and v.is_floating_point()}


def _promoted(floats: Iterable[Tensor]) -> torch.dtype:
    return reduce(torch.promote_types, [tensor.dtype for tensor in floats] or [torch.float64])
