"""Makes the members of fastact.ufuncs."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from fastact import backends
from fastact.catalogue import KERNEL

backends.require("fastact.ufuncs", "cython")

_BFLOAT16 = np.dtype(import_module("ml_dtypes").bfloat16) if find_spec("ml_dtypes") else None


def compiled_ufunc(name: str) -> np.ufunc:
    from fastact._native import make_ufunc

    kernel = KERNEL[name]
    inputs = [*kernel.inputs, *(parameter.name for parameter in kernel.parameters)]
    doc = f"The compiled kernel {name}({', '.join(inputs)}) -> {', '.join(kernel.outputs)}."
    ufunc = make_ufunc(kernel, doc, _BFLOAT16)
    with suppress(AttributeError):  # before NumPy 2.2, pickle searches for the module
        ufunc.__module__ = "fastact.ufuncs"
    return ufunc
