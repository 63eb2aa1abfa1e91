"""A tuple or list of numbers in `@njit` code, as the 1-D array that NumPy would make of it."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastact.jit.internals import array_at


def row_type(kind: Any) -> Any:
    """The type of that array. None for anything but a flat tuple or list of real numbers."""
    if isinstance(kind, types.BaseTuple):
        elements = [*kind] or [types.float64]
    elif isinstance(kind, types.List | types.ListType):
        elements = [kind.dtype]
    else:
        return None
    if not all(isinstance(each, types.Float | types.Integer | types.Boolean) for each in elements):
        return None
    dtype = np.result_type(*(types.unliteral(each).name for each in elements))
    return types.Array(numba.from_dtype(dtype), 1, "C")


def conversion(name: str, kind: Any) -> str:
    """The line of source that turns the variable into its array."""
    return (
        f"{name} = {'row_on_stack' if isinstance(kind, types.BaseTuple) else 'np.asarray'}({name})"
    )


@intrinsic  # type: ignore[untyped-decorator]
def row_on_stack(_: Any, numbers: Any) -> Any:
    """A tuple as an array that needs no allocation, and must not outlive the calling function."""
    row = row_type(numbers)

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(row.dtype), len(numbers) or 1)
        for i, kind in enumerate(numbers):
            number = context.cast(builder, builder.extract_value(arguments[0], i), kind, row.dtype)
            context.pack_value(builder, row.dtype, number, cgutils.gep(builder, data, i))
        return array_at(context, builder, row, data, len(numbers))

    return row(numbers), codegen
