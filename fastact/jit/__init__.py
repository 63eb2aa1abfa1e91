"""The formulas under Numba: as a backend, as ufuncs, inside `@njit` code and on CUDA devices.

Numba's own compiler would widen float32 at each literal and take seconds over each formula. So
`interpreter` runs the formula files on `values` that emit LLVM code, and Numba takes it from there.
"""

from functools import partial
from importlib.util import find_spec
from typing import Any

from fastact import numba_side
from fastact.catalogue import KERNEL

__all__ = ["ufunc"]


def ufunc(name: str, target: str = "cpu") -> Any:
    """An elementwise kernel as a Numba ufunc for float32 and float64, built on first use.

    Parameters
    ----------
    name : str
        Such as ``"gelu"`` or ``"elu_backward"``. The function's parameters are further inputs,
        which have no defaults and are not checked.
    target : {"cpu", "parallel", "cuda"}
        As for ``numba.vectorize``.
    """
    if name not in KERNEL:
        raise ValueError(f"ufunc: name must be that of an elementwise function, not {name!r}")
    if target not in ("cpu", "parallel", "cuda"):
        raise ValueError(f"ufunc: target must be 'cpu', 'parallel' or 'cuda', not {target!r}")
    if not find_spec("numba"):
        raise ImportError("ufunc: Numba is missing; run `pip install numba`")
    return numba_side.safely(partial(numba_side.load("fastact.jit.ufuncs").build, name, target))
