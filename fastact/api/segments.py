"""What segments add to a row function: finding them, and bringing each one's entries together."""

from typing import Any

import numpy as np

from fastact import dispatch
from fastact.api import partition
from fastact.api.call import Call
from fastact.api.compute import Bound, bind, room_for_result
from fastact.api.dtypes import DType, cast, compute_type
from fastact.api.partition import Partition
from fastact.catalogue import Extent, Kind, Operand
from fastact.overlap import clashes, overlap
from fastact.protocol import Array


def compute(call: Call) -> list[Array]:
    bound = bind(call)
    offsets, order = partition_of(bound)
    if "num_segments" in call.options:  # only now is it sure to be known
        bound = bind(call.with_arrays(**bound.arrays).with_options(num_segments=offsets.size - 1))
    function, (axis,) = call.function, bound.geometry.rows.axes
    output, result = function.outputs[0], room_for_result(bound, 0)
    # A 16-bit call stays in float32 if `out` has another type.
    dtype = bound.dtype if result.dtype.type is bound.dtype.type else compute_type(bound.dtype)

    is_reordered = order is not None and output.extent is Extent.ENTRY
    written = np.empty_like(result, dtype) if is_reordered or result.dtype != dtype else result
    operands = {output.name: written}
    for operand in function.inputs:
        if operand.kind is not Kind.PARTITION:
            array = _as_input(bound, operand, dtype, order)
            is_hazard = clashes if operand.extent is output.extent else overlap
            operands[operand.name] = array.copy("K") if is_hazard(array, written) else array

    by_slot = [*map(operands.get, function.kernel.slots)]
    rows = bound.geometry.rows._replace(offsets=offsets)
    dispatch.current().run(function.kernel, by_slot, bound.parameters, rows)
    if written is not result:
        places: Any = order if is_reordered else ...
        with np.errstate(all="ignore"):
            result[*[slice(None)] * axis, places] = written
    return [result]


def partition_of(bound: Bound) -> Partition:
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
    return array if array.dtype == dtype else cast(array, dtype)
