"""A call on plain data: check it, find room for its results, and run its kernel."""

from collections.abc import Sequence
from operator import is_
from typing import NamedTuple

import numpy as np

from fastact.api import launch
from fastact.api.call import Call
from fastact.api.dtypes import FLOAT64, DType, as_operands, compute_type, extremes
from fastact.api.geometry import Geometry, lay_out, spread
from fastact.api.memory import allocate, checked_out
from fastact.api.scalars import checked, parameter_values
from fastact.catalogue import MAX_POSITIONS, Axis, Domain, Extent, Kind
from fastact.protocol import Array


class Bound(NamedTuple):
    """A call whose inputs have passed the checks that every function has."""

    call: Call
    arrays: dict[str, Array]
    dtype: DType
    geometry: Geometry
    parameters: Sequence[float]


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


def check_values(bound: Bound, scalable: Sequence[str] = ()) -> float:
    """Refuse a weight or a temperature outside its domain.

    The `scalable` ones need not fit the compute type. Returns the greatest value among those, or 0.
    """
    name, is_mean = bound.call.name, bound.call.options.get("reduction") == "mean"
    greatest = 0.0
    for operand in bound.geometry.function.inputs:
        if not operand.nonnegative or operand.name not in bound.arrays:
            continue
        domain = Domain.FINITE if operand.signed_unless_mean else Domain.NONNEGATIVE
        is_scalable = operand.name in scalable
        for extreme in extremes(bound.arrays[operand.name]):
            checked(name, operand.name, extreme, domain, FLOAT64 if is_scalable else bound.dtype)
            if is_mean and operand.signed_unless_mean and extreme < 0:
                raise ValueError(
                    f"{name}: {operand.name} holds {extreme:.6g}, but a mean cannot take a negative"
                    ' weight. Pass reduction="sum" or "none", and divide as you need'
                )
            greatest = max(greatest, extreme) if is_scalable else greatest
    return greatest


def execute(bound: Bound) -> list[Array]:
    call, arrays, dtype, geometry, parameters = bound
    function = geometry.function
    results = [room_for_result(bound, index) for index in range(len(call.out))]
    if function.takes_arrays_as_given and len(arrays) == len(function.kernel.inputs):
        operands = [*map(arrays.get, function.arguments[: len(function.inputs)]), *results]
    else:
        check_values(bound)
        named = spread_inputs(bound)
        for output, result, placement in zip(
            function.outputs, results, geometry.results, strict=True
        ):
            named[output.name] = spread(result, placement, geometry.ndim)
        operands = _by_slot(geometry, named)
    overlaps = any(map(is_, results, call.out))
    launch.run(function.kernel, operands, dtype, parameters, geometry.rows, overlaps)
    return results


def spread_inputs(bound: Bound) -> dict[str, Array]:
    """Each with all the axes of x. A row kernel's x does not broadcast."""
    geometry = bound.geometry
    function, placements = geometry.function, geometry.arrays
    named = {name: spread(a, placements[name], geometry.ndim) for name, a in bound.arrays.items()}
    if function.kernel.rowwise and named[function.principal].shape != geometry.shape:
        named[function.principal] = np.broadcast_to(named[function.principal], geometry.shape)
    return named


def room_for_result(bound: Bound, index: int) -> Array:
    if bound.call.out[index] is None:
        return _new_result(bound, index)
    return checked_out(bound.call, index, bound.geometry)


def _new_result(bound: Bound, index: int) -> Array:
    """In the memory order that a ufunc would choose."""
    function, shape = bound.geometry.function, bound.geometry.result_shapes[index]
    output, x = function.outputs[index], bound.arrays[function.principal]
    dtype = compute_type(bound.dtype) if output.kind is Kind.WIDE else bound.dtype
    if x.flags.c_contiguous and x.ndim == len(bound.geometry.shape) and x.size > 1:
        return np.empty(shape, dtype)
    is_broadcast = function.kernel.rowwise and x.shape != bound.geometry.shape
    if is_broadcast or (
        output.extent is Extent.ROW and (function.axis is not Axis.SEVERAL or not x.size)
    ):
        return np.empty(shape, dtype)
    if output.extent is Extent.ROW or function.axis is Axis.HALVES:
        firsts = [
            slice(1 if axis in bound.geometry.coupled_axes else None) for axis in range(x.ndim)
        ]
        like = x[*firsts, ...].reshape(shape) if output.extent is Extent.ROW else None
        return (
            np.empty_like(x, dtype, shape=shape) if like is None else allocate(shape, dtype, [like])
        )
    ordering = [bound.arrays[o.name] for o in function.inputs if o.orders_results]
    return allocate(shape, dtype, ordering)


def _by_slot(geometry: Geometry, named: dict[str, Array]) -> list[Array | None]:
    if (axis := geometry.halved) is not None:
        for operand in geometry.function.operands:
            if operand.halves:
                array = named[operand.name]
                before, half = (slice(None),) * axis, array.shape[axis] // 2
                halves = array[*before, :half], array[*before, half:]
                named |= dict(zip(operand.halves, halves, strict=True))
    return [*map(named.get, geometry.function.kernel.slots)]
