"""Checks of scalar parameters, axes and shapes."""

import ctypes
import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from fastact.backends.protocol import Array
from fastact.catalogue import Domain, Parameter
from fastact.operations.base import Call
from fastact.operations.dtypes import DType, compute_type, is_float

Shape = tuple[int, ...]

MAX_POSITIONS = 0x7F000000  # as in cext/jobs.h


def real_number(call: Call, name: str) -> float:
    value = call.options[name]
    if isinstance(value, Real):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    if getattr(value, "ndim", None) == 0:
        array = np.asarray(value)
        if is_float(array.dtype) or array.dtype.kind in "biu":
            return float(array)
    raise TypeError(f"{call.name}: {name} must be a real number, not {type(value).__name__}")


def parameter_values(call: Call, parameters: Sequence[Parameter], dtype: DType) -> list[float]:
    values: list[float] = []
    for parameter in parameters:
        value = real_number(call, parameter.name)
        check_domain(call, parameter.name, value, parameter.domain, dtype, *values[-1:])
        values.append(value)
    return values


def check_domain(
    call: Call, name: str, value: float, domain: Domain, dtype: DType, previous: float = -math.inf
) -> None:
    """The kernel sees the value rounded to the compute type, so that is what must be allowed."""
    c_type = ctypes.c_double if dtype.itemsize == 8 else ctypes.c_float
    rounded = c_type(value).value
    if not _allows(domain, rounded, c_type(previous).value):
        found = f"{value}"
        if _allows(domain, value, previous):
            found += f", which is {rounded} in {compute_type(dtype)}"
        raise ValueError(f"{call.name}: {name} must be {domain.value}, not {found}")


def _allows(domain: Domain, value: float, previous: float) -> bool:
    match domain:
        case Domain.FINITE:
            return math.isfinite(value)
        case Domain.POSITIVE:
            return 0 < value < math.inf
        case Domain.NONNEGATIVE:
            return 0 <= value < math.inf
        case Domain.NONZERO:
            return 0 < abs(value) < math.inf
        case Domain.ANY:
            return not math.isnan(value)
        case Domain.NOT_BELOW_PREVIOUS:
            return value >= previous


def approximation(function: str, approximate: Any) -> str:
    """The word that `approximate` stands for, when it is neither "none" nor "tanh" itself."""
    if isinstance(approximate, bool | np.bool_):
        return "tanh" if approximate else "none"
    raise ValueError(
        f"{function}: approximate must be 'none', 'tanh', True or False, not {approximate!r}"
    )


def flag(call: Call, name: str) -> bool:
    value = call.options.get(name, False)
    if not isinstance(value, int | np.bool_ | np.integer):
        raise TypeError(f"{call.name}: {name} must be True or False, not {type(value).__name__}")
    return bool(value)


def integer(call: Call, name: str, value: Any) -> int:
    if not isinstance(value, bool):
        with suppress(TypeError):
            return operator.index(value)
    raise TypeError(f"{call.name}: {name} must be an integer, not {value!r}")


def one_axis(call: Call, axis: Any, ndim: int) -> int:
    index = integer(call, "axis", axis)
    if not -ndim <= index < ndim:
        raise AxisError(index, ndim, call.name)
    return index % ndim


def row_axes(call: Call, ndim: int, several: bool = True) -> tuple[int, ...]:
    """The `axis` option, as ascending axes."""
    axis = call.options["axis"]
    if several and axis is None:
        return tuple(range(ndim))
    if several and isinstance(axis, tuple | list):
        axes = sorted(one_axis(call, each, ndim) for each in axis)
        if len(set(axes)) < len(axes):
            raise AxisError(f"{call.name}: axis {axis} names an axis twice")
        return tuple(axes)
    if ndim == 0 and integer(call, "axis", axis) in (0, -1):
        return ()  # a scalar is a row of one entry, as in NumPy's sum and in PyTorch
    return (one_axis(call, axis, ndim),)


def common_shape(call: Call, shapes: dict[str, Shape]) -> Shape:
    if len(distinct := set(shapes.values())) == 1:
        return distinct.pop()
    ndim = max(map(len, distinct))
    padded = [(1,) * (ndim - len(shape)) + shape for shape in distinct]
    lengths = [set(along_axis) - {1} for along_axis in zip(*padded, strict=True)]
    if any(len(candidates) > 1 for candidates in lengths):
        found = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
        raise ValueError(f"{call.name}: {found} do not broadcast together")
    return tuple(max(candidates, default=1) for candidates in lengths)


def check_broadcasts(call: Call, name: str, array: Array, shape: Shape) -> None:
    pairs = zip(reversed(array.shape), reversed(shape), strict=False)
    if array.ndim > len(shape) or any(length not in (1, wanted) for length, wanted in pairs):
        raise ValueError(
            f"{call.name}: {name} of shape {array.shape} does not broadcast to {shape}"
        )


def check_positions(call: Call, length: int, dtype: DType) -> None:
    """For kernels that keep an entry's position in a lane of the compute type."""
    if length > MAX_POSITIONS and dtype.itemsize < 8:
        raise ValueError(
            f"{call.name}: rows of {call.operation.principal} longer than {MAX_POSITIONS}"
            f" need float64, not {dtype}"
        )
