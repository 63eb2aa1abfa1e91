"""A call on plain data: check it, find room for its results, and run its kernel."""

from typing import NamedTuple

import numpy as np

from fastact.api import launch
from fastact.api.call import Call
from fastact.api.dtypes import DType, as_operands, compute_type
from fastact.api.geometry import Geometry, lay_out, spread
from fastact.api.memory import allocate, checked_out
from fastact.api.scalars import parameter_values
from fastact.catalogue import MAX_POSITIONS, Axis, Extent, Kind, Operand, Role
from fastact.protocol import Array


class Bound(NamedTuple):
    """A call whose inputs have passed the checks that every function has."""

    call: Call
    arrays: dict[str, Array]
    dtype: DType
    geometry: Geometry
    parameters: list[float]


def bind(call: Call) -> Bound:
    function, values, options, _ = call
    arrays, dtype = as_operands(function, values)
    geometry = lay_out(function, {name: array.shape for name, array in arrays.items()}, options)
    kernel = geometry.function.kernel
    counts = kernel.counts_positions and dtype.itemsize < 8
    if counts and any(geometry.shape[axis] > MAX_POSITIONS for axis in geometry.rows.axes):
        raise ValueError(
            f"{function.name}: rows of {function.principal} longer than {MAX_POSITIONS}"
            f" need float64, not {dtype}"
        )
    parameters = parameter_values(function, options, dtype) if kernel.parameters else []
    return Bound(call, arrays, dtype, geometry, parameters)


def execute(bound: Bound) -> list[Array]:
    call, arrays, dtype, geometry, parameters = bound
    function = geometry.function
    results, given = [], []
    for index, out in enumerate(call.out):
        if out is None:
            results.append(_new_result(bound, index))
        else:
            results.append(checked_out(call, index, geometry))
            given.append(out)
    operands = [*map(arrays.get, function.arguments[: len(function.inputs)]), *results]
    if function.split_operands:
        operands = _halves(geometry, operands)
    elif function.kernel.per_row:
        placements = [*(geometry.arrays.get(o.name) for o in function.inputs), *geometry.results]
        for slot in function.kernel.per_row:
            if (array := operands[slot]) is not None:
                operands[slot] = spread(array, placements[slot] or (), geometry.ndim)
    launch.run(function.kernel, operands, dtype, parameters, geometry.rows, given)
    return results


def _new_result(bound: Bound, index: int) -> Array:
    """In the memory order that a ufunc would choose."""
    function, shape = bound.geometry.function, bound.geometry.result_shapes[index]
    output, x = function.outputs[index], bound.arrays[function.principal]
    dtype = compute_type(bound.dtype) if output.kind is Kind.WIDE else bound.dtype
    if x.flags.c_contiguous and x.ndim == len(bound.geometry.shape) and x.size > 1:
        return np.empty(shape, dtype)
    if output.extent is Extent.ROW and (function.axis is not Axis.SEVERAL or not x.size):
        return np.empty(shape, dtype)
    if output.extent is Extent.ROW or function.axis is Axis.HALVES:
        firsts = [
            slice(1 if axis in bound.geometry.coupled_axes else None) for axis in range(x.ndim)
        ]
        like = x[*firsts, ...].reshape(shape) if output.extent is Extent.ROW else None
        return (
            np.empty_like(x, dtype, shape=shape) if like is None else allocate(shape, dtype, [like])
        )
    return allocate(shape, dtype, [bound.arrays[o.name] for o in function.inputs if _orders(o)])


def _orders(operand: Operand) -> bool:
    return (
        not operand.optional and operand.extent is Extent.ENTRY and operand.role is not Role.TARGET
    )


def _halves(geometry: Geometry, arrays: list[Array | None]) -> list[Array | None]:
    parts = {}
    for operand, array in zip(geometry.function.operands, arrays, strict=True):
        if operand.halves and array is not None and (axis := geometry.halved) is not None:
            before, half = (slice(None),) * axis, array.shape[axis] // 2
            parts[operand.halves[0]], parts[operand.halves[1]] = (
                array[*before, :half],
                array[*before, half:],
            )
        elif array is not None:
            parts[operand.name] = array
    return [parts.get(operand.name) for operand in geometry.function.kernel.operands]
