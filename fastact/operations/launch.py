"""Handing checked operands to the backend, which takes native arrays of one float type alone.

Other types are converted in blocks that stay in the cache.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from fastact import backends
from fastact.backends.protocol import Array
from fastact.catalogue import Kernel, RowKernel
from fastact.operations.checks import Shape
from fastact.operations.dtypes import DType, compute_type
from fastact.operations.memory import detached, overlap

BLOCK_SIZE = 1 << 14  # elements

_ROW_OUTPUTS = ("out", "result")
_ROW_FLOATS = ("x", "grad", "bias", "factor", "out")


def elementwise(
    kernel: Kernel,
    inputs: Sequence[Array],
    bias: Array | None,
    outputs: Sequence[Array],
    parameters: Sequence[float],
    dtype: DType,
) -> None:
    backend = backends.current()
    sources = [detached(array, outputs) for array in [*inputs, bias] if array is not None]
    operands = [*sources, *outputs]
    dtype = _working_type(dtype, outputs)

    def run(arrays: Sequence[Array]) -> None:
        added = None if bias is None else arrays[len(inputs)]
        backend.elementwise(
            kernel, arrays[: len(inputs)], added, arrays[len(sources) :], parameters
        )

    if all(array.dtype == dtype for array in operands):
        run(operands)
        return
    access: Any = [["readonly"]] * len(sources) + [["writeonly"]] * len(outputs)
    with (
        np.errstate(all="ignore"),
        np.nditer(
            operands,
            ["external_loop", "buffered", "zerosize_ok"],
            access,
            op_dtypes=[dtype] * len(operands),
            casting="unsafe",
            buffersize=BLOCK_SIZE,
        ) as blocks,
    ):
        for block in blocks:
            run(block)


def rows(
    kernel: RowKernel,
    operands: dict[str, Array],
    row_axes: tuple[int, ...],
    dtype: DType,
    parameters: Sequence[float] = (),
    causal: bool = False,
    ignore_index: int = -1,
) -> None:
    backend = backends.current()
    outputs = [operands[name] for name in _ROW_OUTPUTS if name in operands]
    operands = {
        name: array if name in _ROW_OUTPUTS else detached(array, outputs)
        for name, array in operands.items()
    }
    if "out" in operands:
        dtype = _working_type(dtype, [operands["out"]])

    def run(arrays: dict[str, Array]) -> None:
        backend.rows(kernel, arrays, row_axes, parameters, causal, ignore_index)

    if not _misfits(operands, dtype):
        run(operands)
        return
    with np.errstate(all="ignore"):
        swapped = _convert_within_out(operands, dtype)
        shape = operands["x"].shape
        if not _misfits(operands, dtype):
            run(operands)
        elif kernel.name == "prelu_backward":  # its result is a plain sum, so rows can be cut
            total = np.zeros(operands["result"].shape)
            for index in _blocks(shape, ()):
                block = _converted({**operands, "result": total}, index, dtype)
                run(block)
                _store(block, {"out": operands["out"]}, index)
                _part(total, index)[...] += block["result"]
            operands["result"][...] = total
        else:
            for index in _blocks(shape, (len(shape) - 2, *row_axes) if causal else row_axes):
                block = _converted(operands, index, dtype)
                run(block)
                _store(block, operands, index)
        if swapped:
            operands["out"].byteswap(inplace=True)


def _working_type(dtype: DType, outputs: Sequence[Array]) -> DType:
    """A 16-bit result bound for another type stays in float32, so that it is rounded once."""
    return dtype if all(out.dtype.type is dtype.type for out in outputs) else compute_type(dtype)


def _misfits(operands: dict[str, Array], dtype: DType) -> list[str]:
    """The operands that the backend cannot take as they are."""
    fitting = {**dict.fromkeys(_ROW_FLOATS, (dtype,)), "result": (dtype, compute_type(dtype))}
    return [
        name for name, a in operands.items() if name in fitting and a.dtype not in fitting[name]
    ]


def _convert_within_out(operands: dict[str, Array], dtype: DType) -> bool:
    """Convert one input into `out` and work in place there, since a row may be the whole array.

    Returns whether the bytes of `out` must be swapped afterwards.
    """
    out = operands.get("out")
    inputs = [name for name in _misfits(operands, dtype) if name not in _ROW_OUTPUTS]
    if out is None or out.dtype.type is not dtype.type or inputs not in ([], ["x"], ["grad"]):
        return False
    if any(overlap(out, array) for name, array in operands.items() if name not in ("out", *inputs)):
        return False
    operands["out"] = native = out.view(dtype)
    for name in inputs:
        if overlap(out, operands[name]):  # so it is `out` itself, with its bytes swapped
            out.byteswap(inplace=True)
        else:
            native[...] = operands[name]
        operands[name] = native
    return not out.dtype.isnative


def _blocks(shape: Shape, whole_axes: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover `shape` and never cut one of `whole_axes`."""
    room = BLOCK_SIZE // max(1, math.prod(shape[axis] for axis in whole_axes))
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


def _converted(
    operands: dict[str, Array], index: tuple[slice, ...], dtype: DType
) -> dict[str, Array]:
    block = {name: _part(array, index) for name, array in operands.items()}
    for name, part in block.items():
        if name in _ROW_OUTPUTS:
            block[name] = np.empty_like(part, dtype if name == "out" else compute_type(dtype))
        elif name in _ROW_FLOATS:
            block[name] = part.astype(dtype, copy=False)
    return block


def _store(block: dict[str, Array], operands: dict[str, Array], index: tuple[slice, ...]) -> None:
    for name in operands.keys() & _ROW_OUTPUTS:
        _part(operands[name], index)[...] = block[name]
