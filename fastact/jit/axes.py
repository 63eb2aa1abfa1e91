"""Walking several strided arrays together: planned in Python, and followed by traced code."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fastact.jit.memory import load, words
from fastact.jit.values import Value, each, fold, larger, smaller

Addresses = tuple[Value, ...]  # one for each operand
Loop = Callable[[Addresses, Addresses, Value], None]  # emits (addresses, strides, count)

SHORT = 8  # a run of fewer elements leaves most lanes empty


class Axis(NamedTuple):
    """It holds Python's integers or, inside `@njit` code, traced ones."""

    length: Any
    strides: tuple[Any, ...]  # in bytes, one for each operand


def broadcast_axes(shape: Sequence[int], arrays: Sequence[Any]) -> list[Axis]:
    """The axes of `shape`, for arrays that broadcast to it."""
    strides = [
        [0] * (len(shape) - len(array.shape))
        + [0 if n == 1 else stride for n, stride in zip(array.shape, array.strides, strict=True)]
        for array in arrays
    ]
    return list(map(Axis, shape, zip(*strides, strict=True)))


def simplify(axes: Iterable[Axis], operands: int) -> list[Axis]:
    """As few axes as cover the same elements: at least one, the first operand's fastest first."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.strides[0]) or math.inf):
        if merged and axis.strides == tuple(merged[-1].length * s for s in merged[-1].strides):
            merged[-1] = Axis(merged[-1].length * axis.length, merged[-1].strides)
        elif axis.length != 1:
            merged.append(axis)
    return merged or [Axis(1, (0,) * operands)]


def table(axes: Sequence[Axis]) -> list[int]:
    """The words that `Runs` reads."""
    runs = math.prod(axis.length for axis in axes[1:])
    return [runs, len(axes), *(word for axis in axes for word in (axis.length, *axis.strides))]


class Runs:
    """A `table` of axes, seen as `count` runs along the first."""

    def __init__(self, table: Value, operands: int) -> None:
        self.count, self._ndim, self.length, *strides = words(table, 3 + operands)
        self.strides = tuple(strides)
        self._axes = table + 16

    def start(self, run: Value, origins: Addresses) -> Addresses:
        def unravel(outer: Value, state: tuple[Value, Addresses]) -> tuple[Value, Addresses]:
            rest, addresses = state
            axis = self._axes + (outer + 1) * (8 * (1 + len(origins)))
            length, strides = load(axis), words(axis + 8, len(origins))
            return rest // length, advance(addresses, strides, rest % length)

        return fold(self._ndim - 1, unravel, (run, origins))[1]

    def walk(self, origins: Addresses, begin: Value, end: Value, loop: Loop) -> None:
        """Run a loop over the items from `begin` to `end`, counted through all the runs."""
        first = begin // self.length

        def visit(i: Value) -> None:
            passed = (first + i) * self.length
            low, high = larger(begin - passed, 0), smaller(end - passed, self.length)
            addresses = advance(self.start(first + i, origins), self.strides, low)
            loop(addresses, self.strides, high - low)

        each(pieces(end, self.length) - first, visit)


def advance(addresses: Addresses, strides: Addresses, steps: Value) -> Addresses:
    return tuple(a + stride * steps for a, stride in zip(addresses, strides, strict=True))


def pieces(total: Value, size: Value | int) -> Value:
    return (total + (size - 1)) // size
