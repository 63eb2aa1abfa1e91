"""fastact's Numba mirror: its ufuncs, and the public functions on its backend."""

from collections.abc import Iterator
from functools import partial

import numba

import fastact.jit
from case import ARGUMENTS, ELEMENTWISE, Case
from contestants.python_api import bound, keywords, ufunc_arguments
from operands import Operands
from timing import Call


def backend(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(bound(case, data), setting=partial(fastact.use_backend, "numba"))


def ufunc(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE and data.x.itemsize > 2:
        mirror = fastact.jit.ufunc(case.name, target="cpu" if case.threads == 1 else "parallel")
        yield Call(partial(mirror, *ufunc_arguments(case, data)))


def inside_njit(case: Case, data: Operands) -> Iterator[Call]:
    if data.x.itemsize > 2:
        options = keywords(case, data)
        arguments = (*data.inputs, *ARGUMENTS.get(case.function, ()), *options.values())
        names = [f"a{i}" for i in range(len(arguments) - len(options))]
        call = f"fastact.{case.name}({', '.join(names + [f'{o}={o}' for o in options])})"
        compiled = numba.njit(eval(f"lambda {', '.join([*names, *options])}: {call}"))
        yield Call(partial(compiled, *arguments))
