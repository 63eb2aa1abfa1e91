"""The `numba_extensions` entry point, which lets `@njit` code call fastact's functions.

Numba runs it in every process that compiles anything, so the real work waits for a first call.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.extending import overload

import fastact
from fastact.catalogue import FUNCTIONS, Function


@cache
def register() -> None:
    for function in FUNCTIONS:
        public = getattr(fastact, function.name)
        overload(public, strict=False, prefer_literal=True)(_chooser(function, public))


def _chooser(function: Function, public: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*arguments: Any, **keywords: Any) -> Any:
        from fastact.jit.njit.overloads import implementation

        return implementation(function, public, arguments, keywords)

    return choose
