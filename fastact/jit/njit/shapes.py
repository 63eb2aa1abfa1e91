"""Shapes in `@njit` code, where a set of axes is an integer with a bit for each."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import placement
from fastact.jit.njit.places import Table, look_up, rank_at
from fastact.jit.njit.views import ONE, items, views_of
from fastact.jit.tracer.values import Value, tracing, where


def has(axes: Value, axis: int) -> Value:
    return (axes >> axis) & 1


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


@cache
def shape_at(table: Table) -> Any:
    """An intrinsic that gives the shape of a result which lies there, from a shape and axes."""

    def lengths(_: Any, builder: ir.IRBuilder, values: ir.Value, axes: ir.Value) -> list[Value]:
        shape: Any = items(builder, values)
        return look_up(table, Value(axes), lambda place: placement.lengths(place.axes or (), shape))

    ndim = rank_at(table) or 0
    return intrinsic(lambda _, shape, axes: _shape_maker(ndim, lengths, shape, types.intp))
