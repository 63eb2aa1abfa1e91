"""Planning how the row driver goes through an array, in Python or inside `@njit` code.

The first outer axis is the *line*, whose neighbouring rows make up a group.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from fastact.catalogue import Kernel
from fastact.jit.loops.axes import SHORT, Axis, either
from fastact.jit.loops.sweep import entry_operands
from fastact.jit.loops.transpose import BUFFER_STEPS
from fastact.jit.machine import ISA
from fastact.jit.tracer.memory import ITEMSIZE
from fastact.jit.tracer.values import Value

# Entries. Below this, transposing a row costs less than its reductions and its last, partial step.
SHORT_ROW = 40 if ISA == "avx512" else BUFFER_STEPS
SHORT_LINE = 64  # rows. Below this, a last group with spare lanes matters


class Course(NamedTuple):
    """It holds Python's numbers or traced ones."""

    across: Any  # whether the lanes lie across the rows
    line: Axis = Axis(0, ())  # if it has any rows, an item is such a line, and blocks span several
    is_interleaved: Any = False  # so its rows may be folded over the lanes
    is_woven: Any = False  # such lines are tiny and many, so they are better transposed whole

    def as_words(self) -> list[int]:
        across, line, *flags = self
        return [across, *flags, line.length, *line.strides]

    @classmethod
    def from_words(cls, words: Sequence[Value]) -> "Course":
        across, *flags = (word != 0 for word in words[:3])
        return cls(across, Axis(words[3], tuple(words[4:])), *flags)


def plan_rows(
    kernel: Kernel, codes: dict[str, str], row: Sequence[Axis], outer: Sequence[Axis]
) -> tuple[Course, list[Axis]]:
    """Also returns the axes of the items, which are rows or lines."""
    leader, unit = list(codes).index(kernel.operands[kernel.leader].key), Axis(1, (0,) * len(codes))
    along, line, *others = row[0], *outer, unit
    is_interleaved = (line.length > 1) & (line.length <= SHORT)
    is_interleaved &= _are_interleaved(kernel, codes, row, line)

    # Short rows need a line that fills the lanes, so a longer axis may take that place.
    is_free = (along.length < SHORT_ROW) & (line.length < SHORT_LINE)
    is_free &= (abs(line.strides[leader]) > abs(along.strides[leader])) | (line.length < SHORT)
    for i, other in enumerate(others[:-1]):
        swap = is_free & (other.length > line.length)
        line, others[i] = _swapped(either(is_interleaved, False, swap), line, other)
    lines, *others = others
    for i, other in enumerate(others[:-1]):
        lines, others[i] = _swapped(lines.length == 1, lines, other)
    across = is_interleaved | lanes_go_across(leader, along, line)

    # The groups of one short line are too few for their passes to overlap.
    has_room = (2 * along.length <= BUFFER_STEPS) & (line.length < SHORT_LINE)
    spans = is_interleaved | across & has_room & (lines.length > 1)
    is_woven = is_interleaved & (line.length * along.length <= BUFFER_STEPS)
    is_woven &= lines.length >= 2 * SHORT
    spanned = either(spans, line, unit._replace(length=0))
    items = [either(spans, lines, line), either(spans, unit, lines), *others[:-1]]
    return Course(across, spanned, is_interleaved, is_woven), items


def _swapped(condition: Any, a: Axis, b: Axis) -> tuple[Axis, Axis]:
    return either(condition, b, a), either(condition, a, b)


def _are_interleaved(kernel: Kernel, codes: dict[str, str], row: Sequence[Axis], line: Axis) -> Any:
    """Whether every operand holds the line's first entries, then its second ones, with no gaps."""
    tests = [axis.length == 1 for axis in row[1:]]
    for operand in entry_operands(kernel, codes):
        slot, size = list(codes).index(operand.key), ITEMSIZE[codes[operand.key]]
        tests += line.strides[slot] == size, row[0].strides[slot] == line.length * size
    return "visible" not in codes and reduce(and_, tests, True)


def lanes_go_across(leader: int, along: Axis, line: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT_ROW) & (line.length > along.length)
    closer = abs(line.strides[leader]) < abs(along.strides[leader])
    return (line.length > 1) & (short | closer & (line.length >= SHORT))
