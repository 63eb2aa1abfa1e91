"""Subclasses of ndarray wrap a result themselves, as they do a ufunc's."""

import numpy as np

from fastact.api.call import Call, Proceed, Results
from fastact.api.geometry import spread
from fastact.catalogue import Axis


def run(call: Call, proceed: Proceed) -> Results:
    plain, x = call.converted(np.ndarray, np.asarray), call.x
    if isinstance(x, np.matrix) and call.function.axis is Axis.SEVERAL:
        return _on_matrix(call, plain, proceed)
    results = proceed(plain)
    if isinstance(x, np.ndarray):
        results = tuple(x.__array_wrap__(r) if r.ndim == x.ndim > 0 else r for r in results)
    return call.deliver(*results)


def _on_matrix(call: Call, plain: Call, proceed: Proceed) -> Results:
    """A result with one value per row is a column or a row, as the matrix's own sum is."""
    ((placement,), (out,)) = plain.geometry().results, plain.out
    if len(placement) == 1 and np.ndim(out) == 2:
        plain = plain.with_options(keepdims=True)
    (result,) = proceed(plain)
    return call.deliver(
        call.x.__array_wrap__(spread(result, placement, 2)) if out is None and placement else result
    )
