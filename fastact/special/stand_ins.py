"""What SciPy's Python functions do under `patch()`.

Their callers were written for SciPy, and have not chosen the ways in which `fastact.special`
differs from it. So only ordinary calls come to fastact. The rest, errors included, stay SciPy's.
"""

from contextlib import suppress
from math import inf, log
from typing import Any

import numpy as np

from fastact.api.dtypes import FLOAT32, FLOAT64
from fastact.functions.activations import exponential
from fastact.protocol import Array
from fastact.special import rows
from fastact.special.originals import UNPATCHED, is_labelled, is_plain

# The types for which every version of SciPy gives the result the type that fastact does.
_ORDINARY = {FLOAT32, FLOAT64, np.dtype(np.int64), np.dtype(np.int32)}

_SMALLEST_NORMAL = {4: 2.0**-126, 8: 2.0**-1022}  # by the size of a float


def logsumexp(a: Any, axis: Any, b: Any, keepdims: Any, return_sign: Any) -> Any:
    if isinstance(a, list | tuple):
        a = np.asarray(a)  # once, for whichever of the two computes it
    x = _ordinary(a)
    if x is not None and (b is None or _suits(x, _ordinary(b))):
        with suppress(TypeError, ValueError):
            result = rows.logsumexp(x, axis, b, keepdims, return_sign)
            # With weights, the two choose between NaN and an infinity in different ways.
            if b is None or np.isfinite(result[0] if return_sign else result).all():
                return result
    return UNPATCHED["logsumexp"](a, axis, b, keepdims, return_sign)


def softmax(x: Any, axis: Any) -> Any:
    if (array := _ordinary(x)) is not None:
        with suppress(TypeError, ValueError):
            tiny = _SMALLEST_NORMAL[4 if array.dtype == FLOAT32 else 8]
            span = float(array.max()) - float(array.min())
            if span + log(2 * array.size) < -log(tiny):  # no probability is below exp(-span) / size
                return rows.softmax(array, axis)
            if span < inf or _has_finite_maxima(array, axis):
                # fastact makes a subnormal probability 0, and a caller may take its logarithm.
                result, faint = rows.softmax(array, axis), rows.log_softmax(array, axis)
                np.minimum(exponential(faint, out=faint), tiny, out=faint)
                return np.maximum(result, faint, out=result)
    return UNPATCHED["softmax"](x, axis)


def log_softmax(x: Any, axis: Any) -> Any:
    if (array := _ordinary(x)) is not None:
        with suppress(TypeError, ValueError):
            if _has_finite_maxima(array, axis):
                return rows.log_softmax(array, axis)
    return UNPATCHED["log_softmax"](x, axis)


def _has_finite_maxima(x: Array, axis: Any) -> bool:
    """SciPy gives NaN for any other row, and a warning. NumPy's `max` is slow on short rows."""
    return bool(np.isfinite(x).all() or np.isfinite(rows.logsumexp(x, axis)).all())


def _ordinary(value: Any) -> Array | None:
    if not is_plain(value) and not is_labelled(value):
        return None
    array = np.asarray(value)
    return array if array.size and array.dtype in _ORDINARY else None


def _suits(x: Array, weights: Array | None) -> bool:
    """Whether float32 beside another type stays float32 depends on SciPy's version."""
    return weights is not None and (x.dtype == FLOAT32) == (weights.dtype == FLOAT32)
