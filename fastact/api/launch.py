"""Handing checked operands to the backend."""

from collections.abc import Sequence

import numpy as np

from fastact import dispatch
from fastact.api.dtypes import DType, is_float, promote
from fastact.catalogue import KERNEL, Kernel
from fastact.overlap import clashes
from fastact.protocol import Array, Rows


def run(
    kernel: Kernel,
    operands: list[Array | None],
    dtype: DType,
    parameters: Sequence[float],
    rows: Rows,
    may_overlap: bool,
) -> None:
    """Inputs `may_overlap` the outputs if the caller brought one."""
    if may_overlap:
        for out in operands[kernel.first_output :]:
            for slot, array in enumerate(operands[: kernel.first_output]):
                if array is not None and out is not None and clashes(array, out):
                    operands[slot] = array.copy(order="K")
    dispatch.current().run(kernel, operands, dtype, parameters, rows)


def converted(array: Array, dtype: DType) -> Array:
    """With a float type. NumPy's own casts are many times slower for float16."""
    if array.dtype == dtype:
        return array
    result, identity = np.empty_like(array, dtype), KERNEL["identity"]
    operands: list[Array | None] = [array, *[None] * (identity.first_output - 1), result]
    widest = promote(*filter(is_float, (array.dtype, dtype)))
    dispatch.current().run(identity, operands, widest, [], Rows())
    return result
