"""The `numba_extensions` entry point, which lets `@njit` code call fastact's functions.

Numba runs it in every process that compiles anything, so the real work waits for a first call.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.extending import overload

import fastact
from fastact.catalogue import KERNEL, ROW_KERNELS


@cache
def register() -> None:
    names = [
        *(name for name in KERNEL if name not in ("glu", "glu_backward")),  # those split an axis
        *(k.name for k in ROW_KERNELS if k.operands in (("x", "out"), ("x", "grad", "out"))),
    ]
    for name in set(names).intersection(fastact.__all__):
        function = getattr(fastact, name)
        overload(function, strict=False, prefer_literal=True)(_chooser(function))


def _chooser(function: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*arguments: Any, **keywords: Any) -> Any:
        from fastact.jit.overloads import implementation

        return implementation(function, arguments, keywords)

    return choose
