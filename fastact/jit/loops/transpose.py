"""Transposing short rows, so that a vector can lie across them, as cext/simd/transpose.h does.

A group has as many rows as a vector has lanes. Its *columns* are one vector for each entry.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from llvmlite import ir

from fastact.catalogue import Operand, Role
from fastact.jit.loops.access import Row
from fastact.jit.loops.axes import pieces
from fastact.jit.tracer.functions import call_shared
from fastact.jit.tracer.memory import ITEMSIZE, STORED_AS, load, store
from fastact.jit.tracer.values import (
    Value,
    choose,
    each,
    joined,
    parts,
    shuffled,
    smaller,
    trace,
    when,
    where,
)

BUFFER_STEPS = 64  # the columns of one operand that a block has room for


@contextmanager
def through_buffers(block: Row, operands: Sequence[Operand], buffers: Value) -> Iterator[Row]:
    """The block, with buffers of columns in the place of those operands that can be transposed.

    At the address `buffers` there are BUFFER_STEPS vectors for each operand.
    """
    lanes, length = trace().lanes, block.runs.length
    is_whole = block.across & (block.count == lanes) & (block.runs.count == 1)
    fits = is_whole & (block.groups * length <= BUFFER_STEPS)
    layout: list[list[Any]] = [
        *map(
            list, (block.origins, block.strides, block.runs.strides, block.next_group, block.onward)
        )
    ]
    copies_back = []
    for i, operand in enumerate(operands):
        code, slot = block.codes[operand.key], block.slot(operand.key)
        size, (rows, between, along, apart, _) = ITEMSIZE[code], (part[slot] for part in layout)
        # If the groups' rows are woven into each other, they are transposed as one longer row.
        is_woven = (apart == size) & (along == block.groups * size)
        entries = where(is_woven, block.groups * length, length)
        is_packed = (entries > 1) & (between == entries * size)  # as rows under a quad must be
        is_dense = (is_woven | (along == size)) & (between != size)
        is_staged = (size * 8 <= trace().bits) and fits & is_dense & (
            (entries >= _quad()) | is_packed
        )
        buffer = buffers + i * (BUFFER_STEPS * lanes * trace().bits // 8)
        to_entry, to_group = where(is_woven, block.groups, 1), where(is_woven, 1, length)
        in_buffer: Any = buffer, size, to_entry * (lanes * size), to_group * (lanes * size), 0
        for part, value in zip(layout, in_buffer, strict=True):
            part[slot] = where(is_staged, value, part[slot])

        to_columns = operand.role is not Role.OUTPUT
        name = f"{'columns' if to_columns else 'rows'}_of_{STORED_AS[code]}"
        emit = partial(_transpose, code, to_columns)
        groups = where(is_woven, 1, block.groups)
        copy = partial(call_shared, name, emit, rows, between, apart, buffer, entries, groups)
        if to_columns:
            when(is_staged, copy)
        else:
            copies_back.append((is_staged, copy))

    origins, strides, along_rows, next_group, onward = map(tuple, layout)
    runs = block.runs._replace(strides=along_rows)
    yield replace(
        block, origins=origins, strides=strides, runs=runs, next_group=next_group, onward=onward
    )
    for is_staged, copy in copies_back:
        when(is_staged, copy)


def _quad() -> int:
    """The lanes among which shuffles are cheapest."""
    return 128 // trace().bits


def _transpose(
    code: str,
    to_columns: bool,
    rows: Value,
    between: Value,
    next_group: Value,
    columns: Value,
    length: Value,
    groups: Value,
) -> None:
    """Copy whole groups from the rows to their columns, or back."""
    lanes, size, quad = trace().lanes, ITEMSIZE[code], _quad()
    vector, quad_type = trace().vector(STORED_AS[code]), ir.VectorType(STORED_AS[code], quad)

    def by_quads(entry: Value, group: Value) -> None:
        first_row = rows + group * next_group + entry * size
        in_rows = [[first_row + r * between for r in range(i, lanes, quad)] for i in range(quad)]
        in_columns = [columns + (group * length + entry + i) * (lanes * size) for i in range(quad)]
        if to_columns:
            lines = [joined([load(address, quad_type) for address in line]) for line in in_rows]
            for address, line in zip(in_columns, _transposed_quads(lines), strict=True):
                store(address, line)
        else:
            lines = _transposed_quads([load(address, vector) for address in in_columns])
            for addresses, line in zip(in_rows, lines, strict=True):
                for address, part in zip(addresses, parts(line, quad), strict=True):
                    store(address, part)

    def wide(group: Value) -> None:
        """The last quad may overlap the one before."""
        each(pieces(length, quad), lambda i: by_quads(smaller(i * quad, length - quad), group))

    def narrow(entries: int, group: Value) -> None:
        in_rows, in_columns = rows + group * next_group, columns + group * (entries * lanes * size)
        source, target = (in_rows, in_columns) if to_columns else (in_columns, in_rows)
        line = entries if to_columns else lanes
        whole = load(source, ir.VectorType(STORED_AS[code], entries * lanes))
        order = [place for i in range(line) for place in range(i, entries * lanes, line)]
        for i in range(0, len(order), lanes):
            store(target + i * size, shuffled(whole, whole, order[i : i + lanes]))

    def from_length(entries: int) -> None:
        if entries == quad:
            return each(groups, wide)
        as_narrow = partial(each, groups, partial(narrow, entries))
        return choose(length == entries, as_narrow, partial(from_length, entries + 1))

    from_length(2)


def _transposed_quads(lines: list[Value]) -> list[Value]:
    """Interleaving the upper half of the lines with the lower, log2(quad) times, does it."""
    lanes, quad = trace().lanes, len(lines)
    orders = [
        [i - i % quad + (half * quad + i % quad) // 2 + i % 2 * lanes for i in range(lanes)]
        for half in (0, 1)
    ]
    for _ in range(quad.bit_length() - 1):
        pairs = zip(lines[: quad // 2], lines[quad // 2 :], strict=True)
        lines = [shuffled(a, b, order) for a, b in pairs for order in orders]
    return lines
