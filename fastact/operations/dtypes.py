"""Turning arguments into arrays, and finding the type of the result."""

from typing import Any

import numpy as np

from fastact.backends.protocol import Array
from fastact.operations.base import Call

DType = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# float16, float32, float64 and bfloat16, which can be told this way without importing ml_dtypes.
_FLOAT_CODES = "efdE"


def is_float(dtype: DType) -> bool:
    return dtype.char in _FLOAT_CODES


def compute_type(dtype: DType) -> DType:
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32


def as_array(call: Call, name: str, value: Any) -> Array:
    """An array of floats, integers or booleans. It keeps its type, so nothing is copied."""
    try:
        array = np.asarray(value)
        if array.dtype == object and _holds_python_numbers(value, array):
            array = array.astype(FLOAT64)  # integers too wide for NumPy
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{call.name}: {name} is not an array of numbers: {error}") from None
    if not is_float(array.dtype) and array.dtype.kind not in "biu":
        found = type(value).__name__ if array.dtype == object and not array.ndim else array.dtype
        raise TypeError(
            f"{call.name}: {name} must be float16, bfloat16, float32, float64, integer or boolean,"
            f" not {found}"
        )
    return array


def float_operands(call: Call, *left_out: str) -> tuple[dict[str, Array], DType]:
    """The call's arrays, each still of its own type, and the type that they promote to."""
    values = {name: value for name, value in call.arrays.items() if name not in left_out}
    arrays = {name: as_array(call, name, value) for name, value in values.items()}
    scalars = [name for name, value in values.items() if is_python_number(value)]
    dtype = _promote({array.dtype for name, array in arrays.items() if name not in scalars})
    for name in scalars:
        arrays[name] = cast(arrays[name], dtype)
    return arrays, dtype


def cast(array: Array, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return array.astype(dtype)


def is_python_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def _holds_python_numbers(value: Any, array: Array) -> bool:
    return isinstance(value, int | list | tuple) and all(map(is_python_number, array.flat))


def _promote(dtypes: set[DType]) -> DType:
    floats = {np.dtype(dtype.type) if is_float(dtype) else FLOAT64 for dtype in dtypes}
    if len(floats) == 1:
        return floats.pop()
    return FLOAT32 if floats and FLOAT64 not in floats else FLOAT64
