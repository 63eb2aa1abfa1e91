"""fastact's Numba mirror: its ufuncs, and the public functions on its backend."""

from collections.abc import Iterator
from functools import partial

import numba  # noqa: F401 (so that its absence is reported by name)

import fastact.jit
from case import ELEMENTWISE, Case
from contestants.python_api import bound, ufunc_arguments
from operands import Operands
from timing import Call


def backend(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(bound(case, data), setting=partial(fastact.use_backend, "numba"))


def ufunc(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE and data.x.itemsize > 2:
        mirror = fastact.jit.ufunc(case.name, target="cpu" if case.threads == 1 else "parallel")
        yield Call(partial(mirror, *ufunc_arguments(case, data)))
