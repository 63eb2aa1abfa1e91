"""The `numba_extensions` entry point, which lets `@njit` code call fastact's functions.

Numba runs it in every process that compiles anything, so the real work waits for a first call.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.extending import overload

import fastact
from fastact import special
from fastact.catalogue import FUNCTION, FUNCTIONS, Function
from fastact.jit.options import OWN_OPTIONS
from fastact.special.elementwise import KERNEL_NAMES

_OLDEST_NUMBA, _NEWEST_NUMBA = (0, 61), (0, 68)  # as in pyproject.toml


@cache
def register() -> None:
    twins = [(function, getattr(fastact, function.name)) for function in FUNCTIONS]
    twins += [(FUNCTION[KERNEL_NAMES.get(n, n)], getattr(special, n)) for n in special.__all__]
    for function, public in twins:
        overload(public, OWN_OPTIONS, strict=False, prefer_literal=True)(_chooser(function, public))
    # This cannot wait, since a ufunc that comes from Numba's cache makes no first call. Under a
    # Numba whose private parts are unknown, it could break programs that never use fastact.
    if _OLDEST_NUMBA <= numba.version_info.short <= _NEWEST_NUMBA:
        from fastact.jit.internals import quieten_users_ufuncs

        quieten_users_ufuncs()


def _chooser(function: Function, public: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*arguments: Any, **keywords: Any) -> Any:
        from fastact.jit.njit.overloads import implementation

        return implementation(function, public, arguments, keywords)

    return choose
