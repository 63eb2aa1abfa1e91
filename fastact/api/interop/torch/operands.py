"""An operator's inputs are all tensors. This makes them of a call's numbers, lists and arrays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api import dtypes
from fastact.api.call import Call
from fastact.api.interop.torch import memory, promotion

_SYMBOLS = torch.SymInt, torch.SymFloat


def is_plain_data(value: Any) -> bool:
    kinds = np.generic, list, tuple, int, float, *_SYMBOLS
    return type(value) is np.ndarray or isinstance(value, kinds)


def as_tensors(call: Call) -> Call:
    """The same call, with the same type of result."""
    function = call.function
    device = next(v.device for v in (*call.arrays.values(), *call.out) if isinstance(v, Tensor))
    for name in function.scalars_or_arrays:
        if isinstance(value := call.options[name], Tensor):  # it is 0-d, and may have no value yet
            call = call.with_arrays(**{name: value}).with_options(**{name: 1.0})

    others = {name: v for name, v in call.arrays.items() if not isinstance(v, Tensor)}
    numbers = {name: v for name, v in others.items() if name in function.deciding and _is_number(v)}
    arrays = {name: _tensor(call, name, v) for name, v in others.items() if name not in numbers}
    call = call.with_arrays(**{name: tensor.to(device) for name, tensor in arrays.items()})
    dtype = promotion.result_type(call)
    for name, number in numbers.items():
        tensor = torch.full((), number, dtype=torch.float64, device=device)
        call = call.with_arrays(**{name: tensor.to(dtype)})
    if any(name in function.deciding for name in arrays):
        # Or NumPy's scalars would lose their say as 0-d tensors, and a list of integers be refused.
        changed = (name for name in function.deciding if name in call.arrays)
        call = call.with_arrays(**{name: call.arrays[name].to(dtype) for name in changed})
    return call


def _is_number(value: Any) -> bool:
    return (dtypes.is_python_number(value) and type(value) is not bool) or isinstance(
        value, _SYMBOLS
    )


def _tensor(call: Call, name: str, value: Any) -> Tensor:
    if isinstance(value, _SYMBOLS):
        return torch.full((), value, dtype=torch.float64)
    array = dtypes.as_array(call.name, name, value)
    if name in call.function.floats_only:
        dtypes.refuse_mask(call.function, name, value, array)
    return memory.as_tensor(array.astype(array.dtype.newbyteorder("="), order="C"))
