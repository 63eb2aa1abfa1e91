"""SciPy's own functions, which take the input that fastact does not compute."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

Function = Callable[..., Any]

# `patch()` changes SciPy's Python functions in place, and first leaves a copy of each here.
UNPATCHED: dict[str, Function] = {}

_DEFINING_MODULES = "scipy.special._logsumexp", "scipy.special._ufuncs", "scipy.special._basic"


def in_scipy(name: str) -> Function | None:
    """SciPy's function of that name, which may be patched. None if there is none installed."""
    try:
        special = import_module("scipy.special")
    except ImportError:
        return None
    # A program may have assigned something else to the public name, even fastact's function.
    for module in special, *map(sys.modules.get, _DEFINING_MODULES):
        function: Function | None = getattr(module, name, None)
        home = getattr(function, "__globals__", {}).get("__name__", "")
        if isinstance(function, np.ufunc) or home.startswith("scipy.special."):
            return function
    return None


def original(name: str) -> Function | None:
    """The same, as it is without `patch()`."""
    return UNPATCHED.get(name) or in_scipy(name)


def is_labelled(value: object) -> bool:
    """Whether it belongs to pandas or to xarray."""
    kinds = type(value).__mro__
    return any(kind.__module__.partition(".")[0] in ("pandas", "xarray") for kind in kinds)


def is_plain(value: object) -> bool:
    """Whether it is an ordinary NumPy array, a scalar or a sequence."""
    return type(value) in (np.ndarray, np.memmap) or isinstance(
        value, float | int | list | tuple | np.generic
    )


def follows_array_api() -> bool:
    """Whether SciPy computes another library's array with that library, and gives one back."""
    if special := sys.modules.get("scipy.special"):
        return not isinstance(getattr(special, "gammaln", None), np.ufunc)  # it is wrapped then
    return bool(os.environ.get("SCIPY_ARRAY_API"))
