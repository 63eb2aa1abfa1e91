"""Shapes in `@njit` code, where a set of axes is an integer with a bit for each."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.jit.njit.views import ONE, ZERO, items, views_of
from fastact.jit.tracer.values import Value, tracing, where


def has(axes: Value, axis: int) -> Value:
    return (axes >> axis) & 1


def count_before(axes: Value, axis: int) -> Value:
    return sum((has(axes, earlier) for earlier in range(axis)), ZERO)


def pick(values: Sequence[Value], index: Value, otherwise: Value) -> Value:
    return reduce(lambda rest, i: where(index == i, values[i], rest), range(len(values)), otherwise)


def _shape_maker(ndim: int, lengths: Callable[..., list[Value]], *kinds: Any) -> Any:
    """The type and the code of an intrinsic that gives a shape."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        with tracing(builder, double=True):
            shape = [length.llvm for length in lengths(context, builder, *arguments)]
        return context.make_tuple(builder, signature.return_type, shape)

    return types.Tuple([types.intp] * ndim)(*kinds), codegen


def _changed(shape: Any, change: Callable[[Value], Value]) -> Any:
    def lengths(_: Any, builder: ir.IRBuilder, values: ir.Value, axes: ir.Value) -> list[Value]:
        old = enumerate(items(builder, values))
        return [where(has(Value(axes), axis) != 0, change(n), n) for axis, n in old]

    return _shape_maker(len(shape), lengths, shape, types.intp)


collapsed = intrinsic(lambda _, shape, axes: _changed(shape, lambda n: ONE))
halved = intrinsic(lambda _, shape, axes: _changed(shape, lambda n: n // 2))


@intrinsic  # type: ignore[untyped-decorator]
def common_shape(_: Any, operands: Any) -> Any:
    """The shape that the operands broadcast to, if they do."""
    ndim = max(getattr(kind, "ndim", 0) for kind in operands)

    def lengths(context: Any, builder: ir.IRBuilder, values: ir.Value) -> list[Value]:
        shapes = [view.padded(ndim).shape for view in views_of(context, builder, operands, values)]
        return [
            reduce(lambda a, b: where(a == 1, b, a), axis) for axis in zip(*shapes, strict=True)
        ]

    return _shape_maker(ndim, lengths, operands)


@intrinsic  # type: ignore[untyped-decorator]
def without(_: Any, shape: Any, axes: Any, like: Any) -> Any:
    """The shape less the axes, which leaves as many as the tuple `like` has."""

    def lengths(
        _: Any, builder: ir.IRBuilder, values: ir.Value, axes: ir.Value, __: Any
    ) -> list[Value]:
        kept, new = ~Value(axes), [ZERO] * len(like)
        for axis, length in enumerate(items(builder, values)):
            is_kept, place = has(kept, axis) != 0, count_before(kept, axis)
            new = [where(is_kept & (place == i), length, old) for i, old in enumerate(new)]
        return new

    return _shape_maker(len(like), lengths, shape, types.intp, like)
