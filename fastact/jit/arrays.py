"""The backend's loops as intrinsics, for the arrays of `@njit` code.

Each takes a tuple of operands, arrays and scalars alike, and returns it.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import and_, mul
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from fastact.catalogue import Kernel, RowKernel
from fastact.jit import elementwise, rows
from fastact.jit.axes import Axis, Loop, table, walk
from fastact.jit.compiler import call_traced
from fastact.jit.memory import table_on_stack
from fastact.jit.values import WORD, Number, Value, tracing, where


class View(NamedTuple):
    """An operand, with axes of length 1 added in front."""

    code: str
    address: Value
    shape: list[Value]
    strides: list[Value]


def _views(context: Any, builder: ir.IRBuilder, kinds: Any, operands: ir.Value) -> list[View]:
    ndim = _ndim(kinds)
    views = []
    for kind, operand in zip(kinds, cgutils.unpack_tuple(builder, operands), strict=True):
        shape, strides = [], []
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, operand)
            shape, strides = (
                cgutils.unpack_tuple(builder, t) for t in (array.shape, array.strides)
            )
            element, pointer = kind.dtype, array.data
        else:
            element, pointer = types.unliteral(kind), cgutils.alloca_once_value(builder, operand)
        added = ndim - len(shape)
        views.append(
            View(
                as_dtype(element).char,
                Value(builder.ptrtoint(pointer, WORD)),
                [*map(Value, [WORD(1)] * added + shape)],
                [*map(Value, [WORD(0)] * added + strides)],
            )
        )
    return views


def _ndim(kinds: Any) -> int:
    return max(getattr(kind, "ndim", 0) for kind in kinds)


@intrinsic  # type: ignore[untyped-decorator]
def common_shape(_: Any, operands: Any) -> Any:
    """The shape that the operands broadcast to, if they do."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        shapes = [view.shape for view in _views(context, builder, operands, arguments[0])]
        with tracing(builder, double=True):
            lengths = [
                reduce(lambda a, b: where(a == 1, b, a), axis).llvm
                for axis in zip(*shapes, strict=True)
            ]
        return context.make_tuple(builder, signature.return_type, lengths)

    return types.Tuple([types.intp] * _ndim(operands))(operands), codegen


def _axes(name: str, context: Any, builder: Any, views: list[View], full: int) -> list[Axis]:
    """Raises unless the first `full` operands have one shape, to which the others broadcast."""
    shape = views[0].shape
    fits = [
        (length == wanted) | ((length == 1) & (i >= full))
        for i, view in enumerate(views)
        for length, wanted in zip(view.shape, shape, strict=True)
    ]
    if fits:
        with cgutils.if_unlikely(builder, (~reduce(and_, fits)).llvm):
            message = f"{name}: the shapes of the arrays do not fit"
            context.call_conv.return_user_exc(builder, ValueError, (message,))
    return [
        Axis(length, tuple(where(view.shape[i] == 1, 0, view.strides[i]) for view in views))
        for i, length in enumerate(shape)
    ]


def _merged(axes: Sequence[Axis], operands: int) -> list[Axis]:
    """The axes from last to first, after one that takes over those that it can step through."""
    run, rest = Axis(Value(WORD(1)), (Value(WORD(0)),) * operands), []
    for length, strides in reversed(axes):
        pairs = list(zip(strides, run.strides, strict=True))
        joins = (run.length == 1) | reduce(and_, [new == old * run.length for new, old in pairs])
        rest.append(Axis(where(joins, 1, length), strides))
        kept = tuple(where(run.length == 1, new, old) for new, old in pairs)
        run = Axis(where(joins, run.length * length, run.length), kept)
    return [run, *rest]


def _only(axes: Sequence[Axis], chosen: Sequence[Value]) -> list[Axis]:
    return [Axis(where(c, a.length, 1), a.strides) for a, c in zip(axes, chosen, strict=True)]


def _launch(
    builder: ir.IRBuilder,
    views: list[View],
    axes: list[Axis],
    vector_bytes: int,
    make_loop: Callable[[Value], Loop],
    row_table: Sequence[Number] = (),
) -> None:
    def emit(plan: Value, row_table: Value, items: Value) -> None:
        walk(plan, len(views), 0, items, make_loop(row_table))

    plan: list[Number] = [*(view.address for view in views), *table(axes)]
    items = reduce(mul, [axis.length for axis in axes])
    arguments = table_on_stack(plan), table_on_stack(row_table), items
    call_traced(builder, views[0].code, vector_bytes, emit, [a.llvm for a in arguments])


@cache
def elementwise_call(kernel: Kernel) -> Any:
    """The operands are those of `elementwise.loop`."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        views = _views(context, builder, signature.args[0], arguments[0])
        loop = partial(elementwise.loop, kernel, views[0].code)
        with tracing(builder, double=True):
            axes = _axes(kernel.name, context, builder, views, len(kernel.outputs))
            axes = _merged(axes, len(views))
            _launch(builder, views, axes, elementwise.VECTOR_BYTES, lambda _: loop)
        return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])

    return intrinsic(lambda _, operands: (operands(operands), codegen))


@cache
def rows_call(kernel: RowKernel, names: tuple[str, ...]) -> Any:
    """The operands have these names, with "x" and "out" first. It also takes a negative axis."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        views = _views(context, builder, signature.args[0], arguments[0])
        codes = {name: view.code for name, view in zip(names, views, strict=True)}
        row_axis = Value(arguments[1])
        with tracing(builder, double=True):
            axes = _axes(kernel.name, context, builder, views, 2)
            in_row = [row_axis == i for i in range(-len(axes), 0)]
            along = _merged(_only(axes, in_row), len(views))
            between = _merged(_only(axes, [~chosen for chosen in in_row]), len(views))
            across = rows.lanes_go_across(codes, along[0], between[0])
            row_table = [across.cast("zext", WORD), *table(along)]
            make_loop = partial(rows.make_loop, kernel, codes)
            _launch(builder, views, between, rows.VECTOR_BYTES, make_loop, row_table)
        return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])

    return intrinsic(lambda _, operands, axis: (operands(operands, types.intp), codegen))
