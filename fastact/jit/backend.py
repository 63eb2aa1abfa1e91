"""The Numba backend: see fastact.backends.protocol. Each kernel is compiled on first use."""

import math
from array import array
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import KERNEL, ROW_KERNEL, Kernel, RowKernel
from fastact.jit import elementwise as elementwise_loops
from fastact.jit import rows as row_loops
from fastact.jit import threads
from fastact.jit.axes import SHORT, Axis, Runs, broadcast_axes, simplify, table
from fastact.jit.compiler import c_function
from fastact.jit.machine import ISA
from fastact.jit.memory import words
from fastact.jit.values import Value

_TYPE_NAMES = {"f": "f32", "d": "f64", "e": "f16", "E": "bf16"}


def elementwise(
    kernel: Kernel,
    inputs: Sequence[Array],
    bias: Array | None,
    outputs: Sequence[Array],
    parameters: Sequence[float],
) -> None:
    y = outputs[0]
    if not y.size:
        return
    operands = [*outputs, *inputs, *([] if bias is None else [bias]), *_scalars(parameters, y)]
    axes = simplify(broadcast_axes(y.shape, operands), len(operands))
    if axes[1:] and axes[0].length < min(SHORT, axes[1].length):
        axes[:2] = axes[1], axes[0]
    _launch(_elementwise_function(kernel.name, y.dtype.char, len(operands)), operands, axes, y.size)


def rows(
    kernel: RowKernel,
    operands: Mapping[str, Array],
    row_axes: Sequence[int],
    parameters: Sequence[float],
    causal: bool,
    ignore_index: int,
) -> None:
    x = operands["x"]
    named = {"x": x, **dict(sorted(operands.items()))}
    named.update(zip(kernel.parameters, _scalars(parameters, x), strict=True))
    if "labels" in named:
        named["ignore_index"] = np.array(ignore_index, np.int64)
    if causal:
        queries, keys = x.shape[-2:]
        named["visible"] = np.arange(keys - queries + 1, keys + 1, dtype=np.int64)[:, None]
    arrays = list(named.values())
    axes = broadcast_axes(x.shape, arrays)
    along = simplify((axis for i, axis in enumerate(axes) if i in row_axes), len(arrays))
    between = simplify((axis for i, axis in enumerate(axes) if i not in row_axes), len(arrays))
    across = not causal and row_loops.lanes_go_across(along[0], between[0])
    codes = tuple((name, "q" if a.dtype.kind == "i" else a.dtype.char) for name, a in named.items())
    _launch(_row_function(kernel.name, codes), arrays, between, x.size, [across, *table(along)])


def isa() -> str:
    return ISA


def get_num_threads() -> int:
    return threads.limit


def set_num_threads(count: int) -> None:
    threads.limit = count


def _scalars(values: Sequence[float], like: Array) -> list[Array]:
    code = "d" if like.itemsize == 8 else "f"
    return [np.frombuffer(array(code, [value]), code).reshape(()) for value in values]


def _launch(
    function: Any,
    operands: Sequence[Array],
    axes: Sequence[Axis],
    elements: int,
    row_layout: Sequence[int] = (),
) -> None:
    plan = array("q", [operand.ctypes.data for operand in operands] + table(axes))
    layout = array("q", row_layout)

    # An interrupted caller may leave before its helpers, so the task holds on to the operands.
    def task(begin: int, end: int, _: object = operands) -> None:
        function(plan.buffer_info()[0], layout.buffer_info()[0], begin, end)

    if items := math.prod(axis.length for axis in axes):
        threads.share(task, items, elements)


@cache
def _elementwise_function(name: str, code: str, operands: int) -> Any:
    def emit(plan: Value, _: Value, begin: Value, end: Value) -> None:
        loop = partial(elementwise_loops.loop, KERNEL[name], code)
        Runs(plan + 8 * operands, operands).walk(words(plan, operands), begin, end, loop)

    label = f"{name}_{_TYPE_NAMES[code]}_{operands}"
    return c_function(label, code, elementwise_loops.VECTOR_BYTES, emit).ctypes


@cache
def _row_function(name: str, operand_codes: tuple[tuple[str, str], ...]) -> Any:
    codes, operands = dict(operand_codes), len(operand_codes)

    def emit(plan: Value, layout: Value, begin: Value, end: Value) -> None:
        loop = row_loops.make_loop(ROW_KERNEL[name], codes, layout)
        Runs(plan + 8 * operands, operands).walk(words(plan, operands), begin, end, loop)

    label = "_".join([name, *(operand + _TYPE_NAMES.get(c, "") for operand, c in codes.items())])
    return c_function(label, codes["x"], row_loops.VECTOR_BYTES, emit).ctypes
