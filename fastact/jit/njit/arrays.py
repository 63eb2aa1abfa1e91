"""The backend's loops as intrinsics, for the arrays of `@njit` code."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import and_, mul
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import Axis as AxisRule
from fastact.catalogue import Extent, Function
from fastact.jit.compiler import call_traced
from fastact.jit.internals import raise_value_error
from fastact.jit.loops import elementwise, rows
from fastact.jit.loops.axes import Axis, table, walk
from fastact.jit.njit.views import ONE, ZERO, View, items, views_of
from fastact.jit.tracer.memory import table_on_stack, words
from fastact.jit.tracer.values import Number, Value, tracing, where


def _shape_maker(ndim: int, lengths: Callable[..., list[Value]], *kinds: Any) -> Any:
    """The type and the code of an intrinsic that gives a shape."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        with tracing(builder, double=True):
            shape = [length.llvm for length in lengths(context, builder, *arguments)]
        return context.make_tuple(builder, signature.return_type, shape)

    return types.Tuple([types.intp] * ndim)(*kinds), codegen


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
def collapsed(_: Any, shape: Any, axis: Any) -> Any:
    """The shape, with length 1 along the axis."""

    def lengths(
        context: Any, builder: ir.IRBuilder, values: ir.Value, axis: ir.Value
    ) -> list[Value]:
        return [where(Value(axis) == i, 1, n) for i, n in enumerate(items(builder, values))]

    return _shape_maker(len(shape), lengths, shape, types.intp)


@intrinsic  # type: ignore[untyped-decorator]
def without(_: Any, shape: Any, axis: Any) -> Any:
    """The shape, less the axis."""

    def lengths(
        context: Any, builder: ir.IRBuilder, values: ir.Value, axis: ir.Value
    ) -> list[Value]:
        old = items(builder, values)
        return [where(Value(axis) > i, old[i], old[i + 1]) for i in range(len(old) - 1)]

    return _shape_maker(len(shape) - 1, lengths, shape, types.intp)


def _between_rows(view: View, ndim: int, axis: Value) -> View:
    """With an axis of length 1 put in along the rows."""

    def inserted(old: list[Value], new: Value) -> list[Value]:
        before, after = [*old, new], [new, *old]
        return [where(axis > i, before[i], where(axis < i, after[i], new)) for i in range(ndim)]

    _, _, shape, strides = view.padded(ndim - 1)
    return view._replace(shape=inserted(shape, ONE), strides=inserted(strides, ZERO))


def _along(view: View, ndim: int, axis: Value) -> View:
    """A 1-D view, laid along the axis."""
    shape = [where(axis == i, view.shape[0], 1) for i in range(ndim)]
    return view._replace(shape=shape, strides=view.strides * ndim)


def _merged(axes: Sequence[Axis], operands: int) -> list[Axis]:
    """The axes from last to first, after one that takes over those that it can step through."""
    run, rest = Axis(ONE, (ZERO,) * operands), []
    for length, strides in reversed(axes):
        pairs = list(zip(strides, run.strides, strict=True))
        joins = (run.length == 1) | reduce(and_, [new == old * run.length for new, old in pairs])
        rest.append(Axis(where(joins, 1, length), strides))
        kept = tuple(where(run.length == 1, new, old) for new, old in pairs)
        run = Axis(where(joins, run.length * length, run.length), kept)
    return [run, *rest]


def _only(axes: Sequence[Axis], chosen: Sequence[Value]) -> list[Axis]:
    return [Axis(where(c, a.length, 1), a.strides) for a, c in zip(axes, chosen, strict=True)]


@cache
def array_call(function: Function, names: tuple[str, ...], ndim: int, has_axis: bool) -> Any:
    """An intrinsic that takes a tuple of the named operands, the job's shape, and an axis.

    It raises unless they all broadcast to that shape.
    """
    kernel = function.kernel
    per_row = {operand.name for operand in kernel.operands if operand.extent is Extent.ROW}

    def placed(name: str, view: View, axis: Value) -> View:
        if name in per_row and kernel.rowwise and len(view.shape) < ndim:
            return _between_rows(view, ndim, axis)
        if name in per_row and function.axis is AxisRule.CHANNELS and has_axis and view.shape:
            return _along(view, ndim, axis)
        if name == "visible":
            return view._replace(shape=view.shape[-ndim:], strides=view.strides[-ndim:]).padded(
                ndim
            )
        return view.padded(ndim)

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        with tracing(builder, double=True):
            shape, axis = items(builder, arguments[1]), Value(arguments[2])
            views = views_of(context, builder, signature.args[0], arguments[0])
            views = [placed(name, view, axis) for name, view in zip(names, views, strict=True)]
            for name, view in zip(names, views, strict=True):
                wanted = [
                    where(axis == i, 1, n) if name in per_row and kernel.rowwise else n
                    for i, n in enumerate(shape)
                ]
                fits = [(own == 1) | (own == n) for own, n in zip(view.shape, wanted, strict=False)]
                with builder.if_then(
                    (~reduce(and_, fits, ZERO + len(view.shape) == ndim)).llvm, False
                ):
                    fault = f"{name} does not broadcast to the shape of {function.principal}"
                    raise_value_error(context, builder, f"{function.name}: {fault}")
            axes = [
                Axis(length, tuple(where(view.shape[i] == 1, 0, view.strides[i]) for view in views))
                for i, length in enumerate(shape)
            ]
            launch(builder, views, axes, axis)
        return context.get_dummy_value()

    def launch(builder: ir.IRBuilder, views: list[View], axes: list[Axis], axis: Value) -> None:
        codes = {name: view.code for name, view in zip(names, views, strict=True)}
        leader = names.index(kernel.operands[kernel.leader].name)
        row_table: list[Number] = []
        if kernel.rowwise:
            along = _merged(_only(axes, [axis == i for i in range(ndim)]), len(names))
            axes = _merged(_only(axes, [axis != i for i in range(ndim)]), len(names))
            across = rows.lanes_go_across(codes, leader, along[0], axes[0])
            row_table = [where(across, ONE, ZERO), *table(along)]
        else:
            axes = _merged(axes, len(names))

        def emit(addresses: Value, outer_table: Value, row_table: Value, count: Value) -> None:
            if kernel.rowwise:
                loop = rows.make_loop(kernel, codes, row_table)
            else:
                loop = partial(elementwise.loop, kernel, codes)
            walk(words(addresses, len(names)), outer_table, 0, count, loop)

        origins = [view.address for view in views]
        tables = table_on_stack(origins), table_on_stack(table(axes)), table_on_stack(row_table)
        arguments = *tables, reduce(mul, [axis.length for axis in axes])
        vector_bytes = (rows if kernel.rowwise else elementwise).VECTOR_BYTES
        call_traced(builder, views[leader].code, vector_bytes, emit, [a.llvm for a in arguments])

    return intrinsic(
        lambda _, operands, shape, axis: (types.void(operands, shape, types.intp), codegen)
    )
