"""What segments add to a row function: finding them, and bringing each one's entries together."""

from typing import Any

import numpy as np

from fastact import dispatch
from fastact.api import launch, partition
from fastact.api.call import Call
from fastact.api.compute import Bound, bind, room_for_result
from fastact.api.dtypes import DType, compute_type
from fastact.api.partition import Partition
from fastact.catalogue import Extent, Kind, Operand, Role
from fastact.overlap import clashes, overlap
from fastact.protocol import Array


def compute(call: Call) -> list[Array]:
    bound = bind(call)
    offsets, order = _partition_of(bound)
    if "num_segments" in call.options:  # only now is it sure to be known
        bound = bind(call.with_arrays(**bound.arrays).with_options(num_segments=offsets.size - 1))
    function, (axis,) = call.function, bound.geometry.rows.axes
    (output,), result = function.outputs, room_for_result(bound, 0)
    # A 16-bit call stays in float32 if `out` has another type.
    dtype = bound.dtype if result.dtype.type is bound.dtype.type else compute_type(bound.dtype)
    floats = (operand for operand in function.inputs if operand.kind is not Kind.PARTITION)
    inputs = {operand: _as_input(bound, operand, dtype, order) for operand in floats}

    # A backend wants the operands that have a value for each entry to lie alike: as this does.
    model = np.empty_like(next(a for o, a in inputs.items() if o.role is Role.PRINCIPAL))
    places: Any = ...
    if output.extent is Extent.ROW:
        written = result if result.dtype == dtype else np.empty_like(result, dtype)
    elif order is not None:
        written, places = model, order
    else:
        written = result if _lie_alike(result, model) else model
    operands = {o.name: _ready(o, a, model, output, written) for o, a in inputs.items()}

    by_slot = [*map((operands | {output.name: written}).get, function.kernel.slots)]
    rows = bound.geometry.rows._replace(offsets=offsets)
    dispatch.current().run(function.kernel, by_slot, dtype, bound.parameters, rows)
    if written is not result:
        result[*[slice(None)] * axis, places] = launch.converted(written, result.dtype)
    return [result]


def _partition_of(bound: Bound) -> Partition:
    name, options = bound.call.name, bound.call.options
    if "offsets" in bound.arrays:
        length = bound.geometry.shape[bound.geometry.rows.axes[0]]
        return partition.by_offsets(name, bound.arrays["offsets"], length)
    if "num_segments" not in options:
        return partition.by_labels(name, bound.arrays["segment_ids"])
    count = None if options["num_segments"] is None else int(options["num_segments"])
    return partition.by_numbers(name, bound.arrays["segment_ids"], count)


def _as_input(bound: Bound, operand: Operand, dtype: DType, order: Array | None) -> Array:
    """With all the axes of x, of the type that the kernel takes, and segment by segment."""
    array, (axis,) = bound.arrays[operand.name], bound.geometry.rows.axes
    array = array[(None,) * (bound.geometry.ndim - array.ndim)]
    if order is not None and operand.extent is Extent.ENTRY and array.shape[axis] > 1:
        array = array.take(order, axis)
    return launch.converted(array, dtype)


def _ready(operand: Operand, array: Array, model: Array, output: Operand, written: Array) -> Array:
    """The array, or else a copy that lies as a backend wants it, and safe from what is written."""
    is_at_risk = (clashes if operand.extent is output.extent else overlap)(array, written)
    if operand.extent is Extent.ROW:
        return array.copy() if is_at_risk else array
    if _lie_alike(array, model) and not is_at_risk:
        return array
    copy = np.empty_like(model)
    copy[...] = array
    return copy


def _lie_alike(array: Array, model: Array) -> bool:
    if (array.dtype, array.shape) != (model.dtype, model.shape):
        return False
    axes = zip(model.shape, model.strides, array.strides, strict=True)
    return all(length == 1 or own == other for length, own, other in axes)
