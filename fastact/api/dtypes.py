"""Turning arguments into arrays, and finding the type of the result."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fastact.catalogue import Function
from fastact.protocol import Array

DType = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@lru_cache(64, typed=True)  # where long double has 64 bits, its dtype equals float64's
def is_float(dtype: DType) -> bool:
    """By class, since a type from outside NumPy may share its letter with any other."""
    kind = dtype.type
    is_bfloat16 = (kind.__module__, kind.__name__) == ("ml_dtypes", "bfloat16")
    return kind in (np.float16, np.float32, np.float64) or is_bfloat16


def is_whole(dtype: DType) -> bool:
    return dtype.kind in "biu" and issubclass(dtype.type, np.bool_ | np.integer)


def compute_type(dtype: DType) -> DType:
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32


def is_python_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, np.generic)


def cast(array: Array, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return array.astype(dtype)


def extremes(array: Array) -> tuple[float, ...]:
    """The least and the greatest value, or none. NaN if there is one."""
    with np.errstate(all="ignore"):
        return (float(array.min()), float(array.max())) if array.size else ()


def as_array(function: str, name: str, value: Any) -> Array:
    """An array of floats, integers or booleans. It keeps its type, so nothing is copied."""
    try:
        array = np.asarray(value)
        if array.dtype == object and _holds_python_numbers(value, array):
            array = array.astype(FLOAT64)  # integers too wide for NumPy
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{function}: {name} is not an array of numbers: {error}") from None
    if not is_float(array.dtype) and not is_whole(array.dtype):
        found = type(value).__name__ if array.dtype == object and not array.ndim else array.dtype
        advice = ""
        if name == "labels" and array.dtype.kind in "OSTU":
            advice = ". For class names, pass the logits as a pandas data frame with those columns"
        if name == "segment_ids":
            raise TypeError(
                f"{function}: {name} must hold integers, not {found}. For other labels, pass a"
                " pandas series"
            )
        raise TypeError(
            f"{function}: {name} must be float16, bfloat16, float32, float64, integer or boolean,"
            f" not {found}{advice}"
        )
    return array


def _holds_python_numbers(value: Any, array: Array) -> bool:
    return isinstance(value, int | list | tuple) and all(map(is_python_number, array.flat))


def as_mask(function: Function, name: str, value: Any) -> Array:
    mask = as_array(function.name, name, value)
    if mask.dtype == bool:
        return mask
    if is_float(mask.dtype) and mask.size:
        advice = "pass an additive mask as bias" if "bias" in function.arguments else "compare it"
        raise TypeError(
            f"{function.name}: {name} must be boolean or 0 and 1, not {mask.dtype}; {advice}"
        )
    for extreme in (mask.min(), mask.max()) if mask.size else ():
        if extreme not in (0, 1):
            raise ValueError(
                f"{function.name}: {name} must be boolean or 0 and 1, but holds {extreme}"
            )
    return mask.astype(bool)


def refuse_mask(function: Function, name: str, value: Any, array: Array) -> None:
    """Added to x, a mask of ones and zeros would hide nothing. `array` is what `value` became."""
    if is_whole(array.dtype) and (array.dtype == bool or not is_written_out(value)):
        raise TypeError(
            f"{function.name}: {name} is added to {function.principal}, so it must hold floats, not"
            f" {array.dtype}. Pass a mask that keeps or hides entries as {function.mask}, or"
            " convert numbers that are to be added to a float type"
        )


def is_written_out(value: Any) -> bool:
    """Whether it is a scalar or a list, where an integer is just a short way to write a float."""
    return isinstance(value, int | np.integer | list | tuple)


def as_operands(function: Function, values: Mapping[str, Any]) -> tuple[dict[str, Array], DType]:
    """The arrays, each still of its own type, and the type that they promote to."""
    arrays, floats, numbers = {}, [], []
    for name, value in values.items():
        if name == function.mask:
            arrays[name] = as_mask(function, name, value)
            continue
        is_ready = type(value) is np.ndarray and is_float(value.dtype)
        array = arrays[name] = value if is_ready else as_array(function.name, name, value)
        if not is_ready and name in function.floats_only:
            refuse_mask(function, name, value, array)
        if name in function.deciding:
            if not is_ready and is_python_number(value):
                numbers.append(name)
            elif is_ready or is_float(array.dtype):
                floats.append(array.dtype)
    dtype = promote(*floats)
    for name in numbers:
        arrays[name] = cast(arrays[name], dtype)
    return arrays, dtype


@lru_cache(64)
def promote(*floats: DType) -> DType:
    kinds = {np.dtype(dtype.type) for dtype in floats}
    if len(kinds) == 1:
        return kinds.pop()
    return FLOAT32 if kinds and FLOAT64 not in kinds else FLOAT64
