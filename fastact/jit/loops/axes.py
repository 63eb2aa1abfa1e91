"""Walking several strided arrays together: planned in Python, and followed by traced code."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from operator import mul
from typing import Any, NamedTuple

from fastact.jit.tracer.memory import words
from fastact.jit.tracer.values import (
    WORD,
    Number,
    State,
    Value,
    choose,
    each,
    fold,
    larger,
    map_state,
    smaller,
    where,
)

Layout = tuple[tuple[int, ...], tuple[int, ...]]  # an array's shape and strides
Addresses = tuple[Value, ...]  # one for each operand
Loop = Callable[[Addresses, Addresses, Value], None]  # emits (addresses, strides, count)

STILL = Value(WORD(0))  # the stride of an operand that is known not to move
SHORT = 8  # a run of fewer elements leaves most lanes empty


class Axis(NamedTuple):
    """It holds Python's integers or, inside `@njit` code, traced ones."""

    length: Any
    strides: tuple[Any, ...]  # in bytes, one for each operand


def either(condition: Any, a: State, b: State) -> State:
    """`a if condition else b`, for traced axes and numbers too."""
    if not isinstance(condition, Value):
        return a if condition else b
    return map_state(partial(where, condition), a, b)


def broadcast_axes(whole: tuple[int, ...], layouts: Sequence[Layout]) -> list[Axis]:
    """The axes of the shape `whole`, to which the operands broadcast."""
    padded = [
        [0] * (len(whole) - len(shape))
        + [0 if length == 1 else stride for length, stride in zip(shape, strides, strict=True)]
        for shape, strides in layouts
    ]
    return list(map(Axis, whole, zip(*padded, strict=True)))


def simplify(axes: Iterable[Axis], operands: int, leader: int) -> list[Axis]:
    """As few axes as cover the same elements: at least one, the leader's fastest first."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.strides[leader]) or math.inf):
        if merged and axis.strides == tuple(merged[-1].length * s for s in merged[-1].strides):
            merged[-1] = Axis(merged[-1].length * axis.length, merged[-1].strides)
        elif axis.length != 1:
            merged.append(axis)
    return merged or [Axis(1, (0,) * operands)]


def table(axes: Sequence[Axis]) -> list[int]:
    """The words that `runs_in_table` reads."""
    runs = math.prod(axis.length for axis in axes[1:])
    return [runs, len(axes), *(word for axis in axes for word in (axis.length, *axis.strides))]


class Runs(NamedTuple):
    """Axes, seen as `count` runs along the first."""

    count: Value  # type: ignore[assignment]
    length: Value
    strides: Addresses
    start: Callable[[Value, Addresses], Addresses]  # of a run, from the operands' origins


def _unravel(state: tuple[Value, Addresses], axis: Axis) -> tuple[Value, Addresses]:
    rest, addresses = state
    return rest // axis.length, advance(addresses, axis.strides, rest % axis.length)


def runs_in_table(address: Value, operands: int) -> Runs:
    count, ndim, length, *strides = words(address, 3 + operands)

    def axis(i: Value) -> Axis:
        length, *strides = words(address + 16 + i * (8 * (1 + operands)), 1 + operands)
        return Axis(length, tuple(strides))

    def start(run: Value, origins: Addresses) -> Addresses:
        return fold(ndim - 1, lambda i, state: _unravel(state, axis(i + 1)), (run, origins))[1]

    return Runs(count, length, tuple(strides), start)


def runs_along(axes: Sequence[Axis]) -> Runs:
    """Of traced axes. With no table in between, what is constant about them can be folded away."""

    def start(run: Value, origins: Addresses) -> Addresses:
        return choose(
            run == 0, lambda: origins, lambda: reduce(_unravel, axes[1:], (run, origins))[1]
        )

    return Runs(reduce(mul, [axis.length for axis in axes[1:]], Value(WORD(1))), *axes[0], start)


def walk(origins: Addresses, runs: Runs, begin: Number, end: Value, loop: Loop) -> None:
    """Run a loop over the items from `begin` to `end`."""
    length = larger(runs.length, 1)  # an empty array has nothing between begin and end anyway
    first = begin // length

    def visit(i: Value) -> None:
        passed = (first + i) * length
        low, high = larger(begin - passed, 0), smaller(end - passed, length)
        addresses = advance(runs.start(first + i, origins), runs.strides, low)
        loop(addresses, runs.strides, high - low)

    each(pieces(end, length) - first, visit)


def advance(addresses: Addresses, strides: Addresses, steps: Value) -> Addresses:
    pairs = zip(addresses, strides, strict=True)
    return tuple(a if stride is STILL else a + stride * steps for a, stride in pairs)


def scaled(strides: Addresses, factor: Number) -> Addresses:
    return tuple(stride if stride is STILL else stride * factor for stride in strides)


def either_strides(condition: Number, a: Addresses, b: Addresses) -> Addresses:
    """What is STILL in both stays so."""
    return tuple(x if x is y else either(condition, x, y) for x, y in zip(a, b, strict=True))


def pieces(total: Value, size: Number) -> Value:
    return (total + (size - 1)) // size
