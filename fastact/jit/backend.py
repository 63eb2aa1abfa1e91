"""The Numba backend: see fastact.protocol. Each kernel is compiled on first use."""

import ctypes
import math
import struct
from array import array
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastact import numba_side
from fastact.api.dtypes import DType, cast, compute_type
from fastact.catalogue import Kernel, Role
from fastact.jit import threads
from fastact.jit.compiler import c_function
from fastact.jit.loops import elementwise, rows, segments
from fastact.jit.loops.axes import SHORT, Axis, broadcast_axes, runs_in_table, simplify, table, walk
from fastact.jit.loops.row_plan import Course, plan_rows
from fastact.jit.machine import ISA
from fastact.jit.mixed_types import FEW, code_of, loop_types
from fastact.jit.tracer.memory import load, words
from fastact.jit.tracer.values import Value
from fastact.protocol import Array, Operands, Rows

# It takes the packed operands, a plan's tables, and a range of items.
Function = Callable[[bytes, bytes, int, int], None]
Codes = tuple[tuple[str, str], ...]  # the name and type of each operand that is present

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, *[ctypes.c_int64] * 2)
# Where NumPy's C API has an array's data pointer. Asking for it in Python takes a microsecond.
_DATA_FIELD = object.__basicsize__
# A kernel's name is that of a file too, where case may not count.
_IN_A_NAME = str.maketrans({"E": "be", "?": "b", ">": "swapped_"})


class Plan(NamedTuple):
    """A compiled kernel, and its way through arrays of given shapes and strides."""

    function: Function
    pack: Callable[..., bytes]  # the arrays' identities, then the parameters
    tables: bytes
    items: int  # elements, rows or short lines of rows, which may be shared out in any way
    size: int


def run(
    kernel: Kernel, operands: Operands, dtype: DType, parameters: Sequence[float], rows: Rows
) -> None:
    if rows.causal:
        queries, keys = np.shape(operands[kernel.leader])[-2:]  # type: ignore[arg-type]
        operands = [*operands, np.arange(keys - queries + 1, keys + 1, dtype=np.int64)[:, None]]
    elif rows.offsets is not None:
        operands = [*operands, None, rows.offsets[0, ...]]
    layouts: list[Any] = []
    identities = []
    for operand in operands:
        if operand is None:
            layouts.append(None)
        else:
            layouts.append((operand.dtype, operand.shape, operand.strides))
            identities.append(id(operand))
    plan = _plan(kernel, dtype, rows.axes, *layouts)
    if isinstance(plan, dict):
        own: Any = enumerate(operands[: len(kernel.operands)])
        operands = [cast(array, plan[slot]) if slot in plan else array for slot, array in own]
        return run(kernel, operands, dtype, parameters, rows)
    function, pack, tables, items, size = plan
    packed = pack(*identities, *parameters, rows.ignore_index is not None, rows.ignore_index or 0)
    if rows.offsets is not None:
        _share_segments(partial(function, packed, tables), rows.offsets, size)
    elif size < 2 * threads.ELEMENTS_PER_THREAD:
        function(packed, tables, 0, items)
    else:
        threads.share(partial(function, packed, tables), items, size)


def _share_segments(run_range: Callable[[int, int], None], offsets: Array, size: int) -> None:
    """Threads share out the entries, and each takes the segments that start among its own."""

    def task(begin: int, end: int) -> None:
        run_range(*offsets[:-1].searchsorted((begin, end)).tolist())

    threads.share(task, int(offsets[-1]) + 1, size)


def total(terms: Array) -> float:
    if terms.size <= 64:
        return sum(terms.ravel().tolist(), 0.0)
    with np.errstate(all="ignore"):
        return float(terms.sum(dtype=np.float64))


def isa() -> str:
    return ISA


def get_num_threads() -> int:
    return threads.limit


def set_num_threads(count: int) -> None:
    threads.limit = count


def cap_threads(most: int) -> int:
    former, threads.cap.most = threads.cap.most, most
    return former


@lru_cache(1024)
def _plan(
    kernel: Kernel, dtype: DType, row_axes: tuple[int, ...], *described: Any
) -> Plan | dict[int, DType]:
    """Or else the types that small inputs should first be cast to, by slot."""
    given = {o: layout for o, layout in zip(kernel.operands, described, strict=False) if layout}
    types = loop_types(kernel, {o: layout[0] for o, layout in given.items()}, dtype)
    inputs = (o for o in types if o.role is not Role.OUTPUT and given[o][0] != types[o])
    if few := {kernel.slots[o.name]: types[o] for o in inputs if math.prod(given[o][1]) <= FEW}:
        return few
    names = [*(operand.key for operand in kernel.operands), "visible", "offsets"]
    present = {name: layout for name, layout in zip(names, described, strict=False) if layout}
    codes = {name: own.char for name, (own, _, _) in present.items()}
    codes |= {o.key: code_of(given[o][0], stands_for) for o, stands_for in types.items()}
    codes |= {parameter.name: "d" for parameter in kernel.parameters}
    codes |= {"ignores": "q", "ignore_index": "q"}
    layouts = [layout[1:] for layout in present.values()] + [((), ())] * (len(codes) - len(present))
    leader = list(present).index(names[kernel.leader])
    axes = broadcast_axes(layouts[leader][0], layouts)
    if kernel.rowwise:
        along = simplify((a for i, a in enumerate(axes) if i in row_axes), len(codes), leader)
        along = [axes[row_axes[0]]] if "offsets" in codes else along
        items = simplify((a for i, a in enumerate(axes) if i not in row_axes), len(codes), leader)
        course, spanning = plan_rows(kernel, codes, along, items)
        items = items if "offsets" in codes else spanning
        row_table = [*course.as_words(), *table(along)]
    else:
        items, row_table = simplify(axes, len(codes), leader), []
        if items[1:] and items[0].length < min(SHORT, items[1].length):
            items[:2] = items[1], items[0]
    return Plan(
        _function(kernel, compute_type(dtype).char, tuple(codes.items())),
        struct.Struct(f"{len(present)}Q{len(kernel.parameters)}dqq").pack,
        array("q", [len(row_table), *row_table, *table(items)]).tobytes(),
        _size(items),
        _size(axes),
    )


def _size(axes: Sequence[Axis]) -> int:
    return math.prod(axis.length for axis in axes)


@cache
def _function(kernel: Kernel, code: str, named_codes: Codes) -> Function:
    """`code` is the type that is computed."""
    codes = dict(named_codes)
    arrays = len(codes) - len(kernel.parameters) - 2

    def emit(packed: Value, tables: Value, begin: Value, end: Value) -> None:
        places = [packed + 8 * i for i in range(len(codes))]
        origins = *(load(load(place) + _DATA_FIELD) for place in places[:arrays]), *places[arrays:]
        items = runs_in_table(tables + 8 * (1 + load(tables)), len(codes))
        if kernel.rowwise:
            course = words(tables + 8, 4 + len(codes))
            along = runs_in_table(tables + 8 * (1 + len(course)), len(codes))
            if "offsets" in codes:
                return segments.run(kernel, codes, origins, along.strides, items, begin, end)
            loop = rows.make_loop(kernel, codes, Course.from_words(course), along)
        else:
            loop = partial(elementwise.loop, kernel, codes)
        return walk(origins, items, begin, end, loop)

    label = [kernel.name, code, *(f"{name}_{own}" for name, own in named_codes[:arrays])]
    name = "_".join(label).translate(_IN_A_NAME)
    vector_bytes = (rows if kernel.rowwise else elementwise).VECTOR_BYTES
    compiled = numba_side.safely(partial(c_function, name, code, vector_bytes, emit))
    function: Any = _SIGNATURE(compiled.address)
    function.compiled = compiled  # which owns the machine code
    return function  # type: ignore[no-any-return]
