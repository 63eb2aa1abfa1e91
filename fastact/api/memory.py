"""Where results go: checking `out`, and allocating in its absence."""

from collections.abc import Sequence

import numpy as np

from fastact.api.call import Call
from fastact.api.dtypes import DType, is_float
from fastact.api.geometry import Geometry, Shape
from fastact.overlap import overlap, overlaps_itself
from fastact.protocol import Array


def checked_out(call: Call, index: int, geometry: Geometry) -> Array:
    out, shape = call.out[index], geometry.result_shapes[index]
    error: type[Exception] = ValueError
    if not isinstance(out, np.ndarray):
        error, fault = TypeError, f"must be an array, not {type(out).__name__}"
    elif not is_float(out.dtype):
        error, fault = TypeError, f"must be float16, bfloat16, float32 or float64, not {out.dtype}"
    elif out.shape != shape:
        fault = f"must have shape {shape}, not {out.shape}"
    elif not out.flags.writeable:
        fault = "is read-only"
    elif overlaps_itself(out):
        fault = "overlaps itself"
    elif index and isinstance(call.out[0], np.ndarray) and overlap(out, call.out[0]):
        fault = "overlaps the other array in out"
    else:
        return out
    which = f" for {call.function.outputs[index].name}" if len(call.out) > 1 else ""
    raise error(f"{call.name}: out{which} {fault}")


def allocate(shape: Shape, dtype: DType, like: Sequence[Array]) -> Array:
    """In the memory order that a ufunc would choose for inputs like these."""
    iterator = np.nditer(
        [*like, None], ["zerosize_ok"], op_dtypes=[*(a.dtype for a in like), dtype], itershape=shape
    )
    return iterator.operands[-1]
