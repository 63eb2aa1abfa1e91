"""The compiled kernels as ufuncs with the loops of SciPy's, less the one for long double.

NumPy, pandas and xarray then choose a result's kind and type just as they do for SciPy's.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from fastact.catalogue import KERNEL
from fastact.compiled.binding.ufuncs import make_ufunc, refuse_types


def _make(name: str, kernel: str, letters: str) -> np.ufunc:
    ufunc = make_ufunc(KERNEL[kernel], name, f"fastact's {kernel} kernel.", letters, None)
    with suppress(AttributeError):  # before NumPy 2.2, pickle searches for the module instead
        ufunc.__module__ = __name__
    return ufunc


expit = _make("expit", "sigmoid", "fd")
log_expit = _make("log_expit", "log_sigmoid", "fd")
logit = _make("logit", "logit", "fd")
logaddexp = _make("logaddexp", "logaddexp", "efd")
softplus = partial(logaddexp, 0)  # as SciPy's is

# SciPy gives float32 or float64 for these, by its version, so they are left to the caller.
for _ufunc in expit, log_expit, logit:
    refuse_types(_ufunc, "?bBhHe")
