"""The compiled elementwise kernels as NumPy ufuncs, each made on first use.

Parameters are further inputs. They have no defaults, may be arrays, and are not validated.
"""

from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastact import dispatch
from fastact.catalogue import KERNEL, Kernel
from fastact.functions.rows import logsumexp

dispatch.require("fastact.ufuncs", "cython")

__all__ = list(KERNEL)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> np.ufunc:
    if name not in KERNEL:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    ufunc: np.ufunc = globals().setdefault(name, _make(KERNEL[name]))
    return ufunc


def _make(kernel: Kernel) -> np.ufunc:
    from fastact.compiled.binding.ufuncs import make_ufunc

    inputs = [*kernel.inputs, *(parameter.name for parameter in kernel.parameters)]
    doc = f"The compiled kernel {kernel.name}({', '.join(inputs)}) -> {', '.join(kernel.outputs)}."
    bfloat16 = np.dtype(import_module("ml_dtypes").bfloat16) if find_spec("ml_dtypes") else None
    ufunc = make_ufunc(kernel, kernel.name, doc, "efd", bfloat16)
    with suppress(AttributeError):  # before NumPy 2.2, a ufunc takes no attributes
        ufunc.__module__ = __name__  # which spares pickle a search
        if kernel.name == "logaddexp":
            vars(ufunc)["reduce"] = partial(_reduce_logs, ufunc)
    return ufunc


def _reduce_logs(
    ufunc: np.ufunc, array: Any, axis: Any = 0, *others: Any, keepdims: Any = False, **options: Any
) -> Any:
    """NumPy calls a ufunc's loop once for each row, however short. logsumexp sees them all."""
    if type(array) is np.ndarray and array.dtype.char in "efd" and not (others or options):
        return logsumexp(array, axis, keepdims=bool(keepdims))
    if keepdims is not False:
        options["keepdims"] = keepdims
    return np.ufunc.reduce(ufunc, array, axis, *others, **options)
