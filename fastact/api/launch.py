"""Handing checked operands to the backend, which takes native arrays of one float type alone.

Other types are converted in blocks that stay in the cache.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from fastact import dispatch
from fastact.api.dtypes import DType, compute_type, is_float
from fastact.api.geometry import Shape
from fastact.catalogue import Extent, Kernel, Kind, Role
from fastact.overlap import clashes, overlap
from fastact.protocol import Array, Operands, Rows

BLOCK_SIZE = 1 << 14  # elements
ROW_BLOCK_SIZE = 1 << 15  # since a block of rows costs more to set up
_BOOL, _INT64 = np.dtype(np.bool_), np.dtype(np.int64)

Slots = dict[int, Array]  # the operands that are present
Runner = Callable[[Slots], None]


def run(
    kernel: Kernel,
    operands: list[Array | None],
    dtype: DType,
    parameters: Sequence[float],
    rows: Rows,
    may_overlap: bool,
) -> None:
    """Inputs `may_overlap` the outputs if the caller brought one."""
    if may_overlap:
        for out in operands[kernel.first_output :]:
            for slot, array in enumerate(operands[: kernel.first_output]):
                if array is not None and out is not None and clashes(array, out):
                    operands[slot] = array.copy(order="K")
    for array, types in zip(operands, _taken_types(kernel, dtype)):  # noqa: B905
        if array is not None and array.dtype not in types:
            return _run_converted(kernel, operands, dtype, parameters, rows)
    return dispatch.current().run(kernel, operands, parameters, rows)


@cache
def _taken_types(kernel: Kernel, dtype: DType) -> list[tuple[DType, ...]]:
    """For each slot, those that the backend takes as they are."""
    wide = compute_type(dtype)
    own = {Kind.FLOAT: dtype, Kind.WIDE: wide, Kind.MASK: _BOOL, Kind.INDEX: _INT64}
    return [(own[o.kind], *[wide] * (o in kernel.row_results)) for o in kernel.operands]


def _run_converted(
    kernel: Kernel, operands: Operands, dtype: DType, parameters: Sequence[float], rows: Rows
) -> None:
    backend = dispatch.current()

    def run_block(block: Slots) -> None:
        backend.run(kernel, [*map(block.get, range(len(operands)))], parameters, rows)

    present = {slot: array for slot, array in enumerate(operands) if array is not None}
    dtype = _working_type(kernel, present, dtype)
    with np.errstate(all="ignore"):
        if kernel.rowwise:
            _in_rows(kernel, present, dtype, rows, run_block)
        else:
            _in_runs(kernel, present, dtype, run_block)


def _working_type(kernel: Kernel, operands: Slots, dtype: DType) -> DType:
    """A 16-bit call stays in float32 if it has an output or targets of another float type."""
    for slot, array in operands.items():
        operand = kernel.operands[slot]
        counts = operand.role in (Role.OUTPUT, Role.TARGET) and operand.extent is Extent.ENTRY
        if (
            counts
            and operand.kind is Kind.FLOAT
            and is_float(array.dtype)
            and array.dtype.type is not dtype.type
        ):
            return compute_type(dtype)
    return dtype


def _in_runs(kernel: Kernel, operands: Slots, dtype: DType, run_block: Runner) -> None:
    access: Any = [["readonly" if slot < kernel.first_output else "writeonly"] for slot in operands]
    with np.nditer(
        [*operands.values()],
        ["external_loop", "buffered", "zerosize_ok"],
        access,
        op_dtypes=[dtype] * len(operands),
        casting="unsafe",
        buffersize=BLOCK_SIZE,
    ) as blocks:
        for block in blocks:
            run_block(dict(zip(operands, block, strict=True)))


def _in_rows(kernel: Kernel, operands: Slots, dtype: DType, rows: Rows, run_block: Runner) -> None:
    def misfits() -> list[int]:
        types = _taken_types(kernel, dtype)
        return [slot for slot, array in operands.items() if array.dtype not in types[slot]]

    for slot in misfits():  # one that broadcasts is better converted once
        if kernel.operands[slot].kind is Kind.WIDE and operands[slot].size <= BLOCK_SIZE:
            operands[slot] = operands[slot].astype(compute_type(dtype))
    swapped = _convert_within_out(kernel, operands, misfits(), dtype)
    if converted := misfits():
        shape = operands[kernel.leader].shape
        sums = {s: np.zeros(a.shape) for s, a in operands.items() if kernel.operands[s].additive}
        whole_axes = () if sums else (len(shape) - 2, *rows.axes) if rows.causal else rows.axes
        for index in _blocks(shape, whole_axes):
            block = {slot: _part(array, index) for slot, array in operands.items()}
            for slot in {*converted, *sums}:
                operand = kernel.operands[slot]
                is_wide = operand.kind is Kind.WIDE or operand in kernel.row_results
                own_type = compute_type(dtype) if is_wide else dtype
                if slot < kernel.first_output:
                    block[slot] = block[slot].astype(own_type)
                else:
                    block[slot] = np.empty_like(block[slot], own_type)
            run_block(block)
            for slot in {*converted, *sums}:
                if slot in sums:
                    _part(sums[slot], index)[...] += block[slot]
                elif slot >= kernel.first_output:
                    _part(operands[slot], index)[...] = block[slot]
        for slot, total in sums.items():
            operands[slot][...] = total
    else:
        run_block(operands)
    if swapped is not None:
        swapped.byteswap(inplace=True)


def _convert_within_out(
    kernel: Kernel, operands: Slots, misfits: list[int], dtype: DType
) -> Array | None:
    """Convert one input into the output and work there, since a row may be the whole array.

    Returns the output if its bytes must be swapped afterwards.
    """
    outputs = [
        slot for slot in operands if slot >= kernel.first_output and slot not in kernel.per_row
    ]
    inputs = [slot for slot in misfits if slot < kernel.first_output]
    involved = (kernel.operands[slot] for slot in (*inputs, *outputs))
    if (
        not outputs
        or len(inputs) > 1
        or any(o.kind is Kind.WIDE or o.extent is Extent.ROW for o in involved)
    ):
        return None
    out = operands[outputs[0]]
    others = (array for slot, array in operands.items() if slot not in (*outputs, *inputs))
    if out.dtype.type is not dtype.type or any(overlap(out, array) for array in others):
        return None
    operands[outputs[0]] = native = out.view(dtype)
    for slot in inputs:
        if overlap(out, operands[slot]):  # so it is `out` itself, with its bytes swapped
            out.byteswap(inplace=True)
        else:
            native[...] = operands[slot]
        operands[slot] = native
    return None if out.dtype.isnative else native


def _blocks(shape: Shape, whole_axes: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover `shape` and never cut one of `whole_axes`."""
    room = ROW_BLOCK_SIZE // max(1, math.prod(shape[axis] for axis in whole_axes))
    cuts: list[list[slice]] = []
    for axis, length in reversed(list(enumerate(shape))):
        if axis in whole_axes or length <= 1:
            cuts.append([slice(None)])
        else:
            step = max(1, min(length, room))
            cuts.append([slice(start, start + step) for start in range(0, length, step)])
            room //= length
    return product(*reversed(cuts))


def _part(array: Array, index: tuple[slice, ...]) -> Array:
    """What `index` selects of an array that broadcasts."""
    cuts = zip(index[len(index) - array.ndim :], array.shape, strict=True)
    own: Any = [slice(None) if length == 1 else cut for cut, length in cuts]
    return array[*own, ...]
