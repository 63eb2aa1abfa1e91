"""The Numba backend: see fastact.backends.protocol. Each kernel is compiled on first use."""

from array import array
from collections.abc import Mapping, Sequence

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import Kernel, RowKernel
from fastact.jit import threads
from fastact.jit.axes import Layout
from fastact.jit.machine import ISA
from fastact.jit.plans import Plan, elementwise_plan, row_plan


def elementwise(
    kernel: Kernel,
    inputs: Sequence[Array],
    bias: Array | None,
    outputs: Sequence[Array],
    parameters: Sequence[float],
) -> None:
    y = outputs[0]
    operands = [*outputs, *inputs, *([] if bias is None else [bias]), *_scalars(parameters, y)]
    _run(elementwise_plan(kernel.name, y.dtype.char, _layouts(operands)), operands)


def rows(
    kernel: RowKernel,
    operands: Mapping[str, Array],
    row_axes: Sequence[int],
    parameters: Sequence[float],
    causal: bool,
    ignore_index: int,
) -> None:
    x = operands["x"]
    named = {"x": x, **operands}
    named.update(zip(kernel.parameters, _scalars(parameters, x), strict=True))
    if "labels" in named:
        named["ignore_index"] = np.array(ignore_index, np.int64)
    if causal:
        queries, keys = x.shape[-2:]
        named["visible"] = np.arange(keys - queries + 1, keys + 1, dtype=np.int64)[:, None]
    codes = tuple([(name, operand.dtype.char) for name, operand in named.items()])
    arrays = list(named.values())
    _run(row_plan(kernel.name, codes, _layouts(arrays), tuple(row_axes)), arrays)


def isa() -> str:
    return ISA


def get_num_threads() -> int:
    return threads.limit


def set_num_threads(count: int) -> None:
    threads.limit = count


def _scalars(values: Sequence[float], like: Array) -> list[Array]:
    code = "d" if like.itemsize == 8 else "f"
    return [np.ndarray((), code, array(code, [value])) for value in values]  # NumPy's cast warns


def _layouts(operands: Sequence[Array]) -> tuple[Layout, ...]:
    return tuple([(operand.shape, operand.strides) for operand in operands])


def _run(plan: Plan, operands: Sequence[Array]) -> None:
    words = array("q", [operand.ctypes.data for operand in operands]) + plan.table

    # An interrupted caller may leave before its helpers, so the task holds on to the operands.
    def task(begin: int, end: int, _: object = operands) -> None:
        plan.function(words.buffer_info()[0], plan.row_table.buffer_info()[0], begin, end)

    threads.share(task, plan.items, operands[0].size)
