"""Numba ufuncs.

The loop that `@vectorize` writes is scalar when an input is broadcast, as parameters are, and when
it works in place. So on the CPU these ufuncs get the backend's vector loop instead.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.ufunc import _internal, dufunc, parallel, wrappers

from fastact.catalogue import KERNEL, Kernel
from fastact.jit import elementwise
from fastact.jit.axes import advance
from fastact.jit.compiler import c_function, with_cache
from fastact.jit.memory import load, words
from fastact.jit.scalars import scalar_function
from fastact.jit.values import Value, call, each, where

_REALS = {"f": numba.float32, "d": numba.float64}
_C_INT = ir.IntType(32)
_FLAGS_THAT_WARN = 0x1F  # on x86 and on Arm


@cache
def build(name: str, target: str) -> Any:
    kernel = KERNEL[name]
    if target == "cuda":
        if len(kernel.outputs) > 1:
            raise ValueError(f"ufunc: a CUDA ufunc has one output, so call fastact.{name} instead")
        signatures = [real(*[real] * _inputs(kernel)) for real in _REALS.values()]
        return numba.vectorize(signatures, target="cuda")(scalar_function(name))
    if target == "cpu" and len(kernel.outputs) == 1:
        return with_cache(_Vectorized, scalar_function(name))
    return _numpy_ufunc(kernel, target == "parallel")


class _Vectorized(dufunc.DUFunc):  # type: ignore[misc]
    """What `@vectorize` returns, so `@njit` code can call it too."""

    def __init__(self, function: Any, cache: bool) -> None:
        super().__init__(function, cache=cache, targetoptions={"nopython": True})
        kernel = KERNEL[function.__name__]
        for code, real in _REALS.items():
            on_scalars = self._dispatcher.compile(real(*[real] * self.nin))
            self._lower_me.libs.append(on_scalars.library)
            self._add_loop(_loop(kernel, code).address, _type_numbers(kernel, code))
        self.disable_compile()

    def __reduce__(self) -> Any:
        return build, (self.__name__, "cpu")


def _numpy_ufunc(kernel: Kernel, threaded: bool) -> Any:
    addresses = []
    for code in _REALS:
        loop = _loop(kernel, code)
        addresses.append(_on_numba_threads(kernel, loop) if threaded else loop.address)
    types = [_type_numbers(kernel, code) for code in _REALS]
    counts = _inputs(kernel), len(kernel.outputs)
    data = [None] * len(addresses)
    return _internal.fromfunc(
        kernel.name, None, addresses, types, *counts, data, [], _internal.PyUFunc_None
    )


def _on_numba_threads(kernel: Kernel, loop: Any) -> int:
    parallel._launch_threads()
    operands = _inputs(kernel) + len(kernel.outputs)
    serial = wrappers._wrapper_info(loop._library, None, loop.native_name)
    signature = numba.void(*[numba.float64] * operands)  # only its length matters
    with global_compiler_lock:
        threaded = parallel.build_gufunc_kernel(
            serial.library, cpu_target.target_context, serial, signature, 0
        )
        return int(threaded.library.get_pointer_to_function(threaded.name))


def _inputs(kernel: Kernel) -> int:
    return len(kernel.inputs) + len(kernel.parameters)


def _type_numbers(kernel: Kernel, code: str) -> list[int]:
    return [np.dtype(code).num] * (_inputs(kernel) + len(kernel.outputs))


@cache
def _loop(kernel: Kernel, code: str) -> Any:
    """An inner loop as NumPy calls it."""
    inputs = _inputs(kernel)

    def outputs_first(table: Value) -> tuple[Value, ...]:
        entries = words(table, inputs + len(kernel.outputs))
        return entries[inputs:] + entries[:inputs]

    def emit(data: Value, dimensions: Value, steps: Value, _: Value) -> None:
        addresses, strides, count = outputs_first(data), outputs_first(steps), load(dimensions)
        # In `reduce` and `accumulate`, each element needs the result before it.
        chained = (strides[0] == 0) | (addresses[0] == addresses[1] + strides[1])
        size = where(chained, 1, count)
        each(
            where(chained, count, 1),
            lambda i: elementwise.loop(kernel, code, advance(addresses, strides, i), strides, size),
        )
        # Formulas compute both sides of each `where`, and NumPy would warn about the unused one.
        call("feclearexcept", _C_INT, [_C_INT(_FLAGS_THAT_WARN)])

    return c_function(f"{kernel.name}_ufunc_{code}", code, elementwise.VECTOR_BYTES, emit)
