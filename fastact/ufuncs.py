"""The compiled elementwise kernels as NumPy ufuncs, each made on first use.

Parameters are further inputs. They have no defaults, may be arrays, and are not validated.
"""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from fastact import dispatch
from fastact.catalogue import KERNEL, Kernel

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
    with suppress(AttributeError):  # before NumPy 2.2, pickle searches for the module instead
        ufunc.__module__ = __name__
    return ufunc
