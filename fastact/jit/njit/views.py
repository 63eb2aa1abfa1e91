"""The operands of `@njit` code, scalars too, as traced addresses, shapes and strides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastact.jit.internals import without_owner
from fastact.jit.tracer.values import WORD, Value, tracing

ZERO, ONE = Value(WORD(0)), Value(WORD(1))


class View(NamedTuple):
    code: str
    address: Value
    shape: list[Value]
    strides: list[Value]

    def padded(self, ndim: int) -> "View":
        """With axes of length 1 added in front."""
        added = ndim - len(self.shape)
        return self._replace(
            shape=[ONE] * added + self.shape, strides=[ZERO] * added + self.strides
        )


def items(builder: ir.IRBuilder, values: ir.Value) -> list[Value]:
    """The numbers in a tuple."""
    return [*map(Value, cgutils.unpack_tuple(builder, values, len(values.type)))]


def view_of(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> View:
    shape, strides = [], []
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        shape, strides = items(builder, array.shape), items(builder, array.strides)
        if kind.layout == "C" and strides:
            strides[-1] = Value(WORD(np.dtype(kind.dtype.name).itemsize))
        element, pointer = kind.dtype, array.data
    else:
        element = types.unliteral(kind)
        pointer = cgutils.alloca_once_value(
            builder, context.get_value_as_data(builder, element, value)
        )
    return View(np.dtype(element.name).char, Value(builder.ptrtoint(pointer, WORD)), shape, strides)


def views_of(context: Any, builder: ir.IRBuilder, kinds: Any, values: ir.Value) -> list[View]:
    return [
        view_of(context, builder, kind, builder.extract_value(values, i))
        for i, kind in enumerate(kinds)
    ]


def predicate(test: Callable[..., Value]) -> Callable[..., Any]:
    """The type and the code of an intrinsic that asks about the views of its arguments."""

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        with tracing(builder, double=True):
            pairs = zip(signature.args, arguments, strict=True)
            return test(*(view_of(context, builder, kind, value) for kind, value in pairs)).llvm

    return lambda *kinds: (types.boolean(*kinds), codegen)


@intrinsic  # type: ignore[untyped-decorator]
def borrowed(_: Any, array: Any) -> Any:
    """The caller's array, which the caller keeps alive, so its references need not be counted.

    Numba counts them atomically for a variable that may hold either that array or a new one.
    """
    return array(array), lambda context, builder, _, given: without_owner(
        context, builder, array, *given
    )
