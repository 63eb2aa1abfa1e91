"""The backend's loops as intrinsics, for the arrays of `@njit` code."""

from collections.abc import Sequence
from functools import cache, partial, reduce
from operator import and_, mul
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import Axis as AxisRule
from fastact.catalogue import Extent, Function, Kernel, Operand, Role
from fastact.catalogue.placement import is_whole
from fastact.jit.compiler import call_traced
from fastact.jit.internals import raise_value_error
from fastact.jit.loops import elementwise, rows
from fastact.jit.loops.axes import Axis, runs_along, walk
from fastact.jit.loops.row_plan import plan_rows
from fastact.jit.njit.places import Table, fits_at, placed_at, rank_at
from fastact.jit.njit.shapes import has
from fastact.jit.njit.views import ONE, ZERO, View, items, views_of
from fastact.jit.tracer.memory import ITEMSIZE, STORED_AS, copied_by_lanes, load
from fastact.jit.tracer.values import Value, choose, trace, tracing, where

# Entries of a 1-D array.
TINY_ROW = 4  # up to here, scalars are done sooner than a vector's lanes are filled and merged
SHORT_ROW = 16


@cache
def array_call(function: Function, tables: tuple[tuple[str, Table | None], ...]) -> Any:
    """An intrinsic that takes a tuple of the operands with these keys, the job's shape, and axes.

    It raises unless each input fits at the place that its table gives. An operand with no table is
    not the user's, and broadcasts. Outputs that come as scalars are returned, in a tuple.
    """
    declared = {o.key: o for o in (*function.kernel.operands, *function.operands)}
    operands = [declared.get(key, Operand(key)) for key, _ in tables]
    # These have the job's shape. A stride that stays a constant spares a loop its other cases.
    whole_roles = {Role.OUTPUT, Role.TARGET}
    whole_roles |= set() if Role.PEER in (o.role for o in operands) else {Role.PRINCIPAL}

    def scalar_outputs(kinds: Any) -> list[int]:
        outputs = (i for i, operand in enumerate(operands) if operand.role is Role.OUTPUT)
        return [i for i in outputs if not isinstance(kinds[i], types.Array)]

    def check_and_launch(context: Any, given: list[View], shape: list[Value], axes: Value) -> None:
        builder = trace().builder
        views: dict[str, View] = {}
        row_axes = axes
        for operand, (_, table), view in zip(operands, tables, given, strict=True):
            if table and operand.role is not Role.OUTPUT:
                with builder.if_then((~fits_at(table, axes, view, shape)).llvm, False):
                    raise_value_error(context, builder, _misfit(function, operand, table, view))
                if rank_at(table) is None:  # the call always fails, so no loop need be compiled
                    return
            view = placed_at(table, axes, view, len(shape)) if table else view.padded(len(shape))
            if operand.extent is not Extent.ENTRY or operand.role not in whole_roles:
                view = _repeating(view)
            views |= _halves(operand, view, shape, axes) or {operand.key: view}
            if function.axis is AxisRule.CHANNELS and operand.extent is Extent.ROW:
                lengths = enumerate(view.shape)
                row_axes = sum((where(n == 1, 1 << axis, 0) for axis, n in lengths), ZERO)
        _launch(context, builder, function.kernel, views, shape, row_axes)

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        with tracing(builder, double=True):
            given = views_of(context, builder, signature.args[0], arguments[0])
            check_and_launch(context, given, items(builder, arguments[1]), Value(arguments[2]))
            scalars = (given[i] for i in scalar_outputs(signature.args[0]))
            results = [load(view.address, STORED_AS[view.code]).llvm for view in scalars]
        return context.make_tuple(builder, signature.return_type, results)

    def typing(_: Any, values: Any, shape: Any, axes: Any) -> Any:
        results = types.Tuple([values[i] for i in scalar_outputs(values)])
        return results(values, shape, types.intp), codegen

    return intrinsic(typing)


def _misfit(function: Function, operand: Operand, table: Table, view: View) -> str:
    name, x, place = operand.name, function.principal, table[0][1]
    if operand.halves:
        fault = f"{name} must have an even length along axis"
    elif function.axis is AxisRule.CHANNELS and place.room == (None,):
        fault = f"say which axis of {x} the 1-D {name} lies along"
    else:
        fault = f"{name} does not {'fit' if is_whole(operand) else 'broadcast to'} the shape of {x}"
        if place.axes is None:
            fault += f", being {len(view.shape)}-D and not {len(place.room)}-D"
    return f"{function.name}: {fault}"


def _repeating(view: View) -> View:
    pairs = zip(view.shape, view.strides, strict=True)
    return view._replace(strides=[where(length == 1, 0, stride) for length, stride in pairs])


def _halves(operand: Operand, view: View, shape: list[Value], axes: Value) -> dict[str, View]:
    steps = (has(axes, i) * n * view.strides[i] for i, n in enumerate(shape))
    second = view._replace(address=sum(steps, view.address))
    return dict(zip(operand.halves, (view, second), strict=False))


def _launch(
    context: Any,
    builder: ir.IRBuilder,
    kernel: Kernel,
    views: dict[str, View],
    shape: list[Value],
    axes: Value,
) -> None:
    codes = {key: view.code for key, view in views.items()}
    leader, count = list(views).index(kernel.operands[kernel.leader].key), len(views)
    code = [*codes.values()][leader]
    is_lone = kernel.rowwise and len(shape) == 1 and not any(o.additive for o in kernel.operands)

    def emit(row_axes: Value, *words: Value) -> None:
        origins, *rest = (list(words[i : i + count + 1]) for i in range(0, len(words), count + 1))
        if kernel.rowwise and len(rest) == 1 and trace().lanes > 1:
            ((length, *strides),) = rest
            x = _if_short(code, origins[1 + leader], strides[leader], length)
            origins[1 + leader], rest[0][1 + leader] = x
        every = [Axis(length, tuple(strides)) for length, *strides in rest]
        if kernel.rowwise:
            along = _merged(_only(every, row_axes), count)
            outer = _merged(_only(every, ~row_axes), count)
            course, outer = plan_rows(kernel, codes, along, outer)
            loop = rows.make_loop(kernel, codes, course, runs_along(along), is_lone)
        else:
            outer, loop = _merged(every, count), partial(elementwise.loop, kernel, codes)
        walk(tuple(origins[1:]), runs_along(outer), 0, reduce(mul, [a.length for a in outer]), loop)

    def emit_on_scalars(*words: Value) -> None:
        with tracing(trace().builder, double=code == "d"):
            emit(*words)

    def emit_either(*words: Value) -> None:
        """In one function. With a call for each, a caller's loop took a quarter longer."""
        is_tiny = is_lone and words[2 + count] <= TINY_ROW  # the length follows the addresses
        choose(is_tiny, partial(emit_on_scalars, *words), partial(emit, *words))

    words = [axes, ZERO, *(view.address for view in views.values())]
    for axis, length in enumerate(shape):
        words += length, *(view.strides[axis] for view in views.values())
    vector_bytes = (rows if kernel.rowwise else elementwise).VECTOR_BYTES
    call_traced(context, builder, code, vector_bytes, emit_either, [word.llvm for word in words])


def _if_short(code: str, address: Value, stride: Value, length: Value) -> tuple[Value, Value]:
    """The address and the stride at which to read a lone row.

    The user's loop has likely just stored a short one, entry by entry. A vector load of that would
    wait until all earlier work is done, and so no two calls would overlap in time.
    """

    def copy() -> tuple[Value, Value]:
        return copied_by_lanes(code, address, stride, length, SHORT_ROW), ZERO + ITEMSIZE[code]

    return choose((length > 0) & (length <= SHORT_ROW), copy, lambda: (address, stride))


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


def _only(axes: Sequence[Axis], chosen: Value) -> list[Axis]:
    return [Axis(where(has(chosen, i) != 0, a.length, 1), a.strides) for i, a in enumerate(axes)]
