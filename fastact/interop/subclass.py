"""Subclasses of ndarray wrap a result themselves, as they do a ufunc's."""

from typing import Any

import numpy as np

from fastact.operations.base import Call


def run(call: Call) -> tuple[Any, ...]:
    results = call.converted(np.ndarray, np.asarray).run()
    x = call.x
    if isinstance(x, np.ndarray):
        results = tuple(x.__array_wrap__(r) if r.ndim == x.ndim > 0 else r for r in results)
    return call.deliver(*results)
