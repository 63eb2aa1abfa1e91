"""Numba ufuncs.

The loop that `@vectorize` writes is scalar when an input is broadcast, as parameters are, and when
it works in place. So on the CPU these ufuncs get the backend's vector loop instead.
"""

from functools import cache, partial
from typing import Any

import numba

import fastact.jit
from fastact.catalogue import KERNEL, Kernel
from fastact.jit import internals
from fastact.jit.chained import define_choice, is_chained
from fastact.jit.compiler import c_function, with_cache
from fastact.jit.float_flags import flags_discarded
from fastact.jit.loops import elementwise
from fastact.jit.loops.axes import advance
from fastact.jit.njit.scalars import scalar_function
from fastact.jit.numpy_api import new_ufunc
from fastact.jit.tracer.memory import load, words
from fastact.jit.tracer.values import Value, each, where

_REALS = {"f": numba.float32, "d": numba.float64}


@cache
def build(name: str, target: str) -> Any:
    kernel = KERNEL[name]
    inputs, outputs = len(kernel.inputs) + len(kernel.parameters), len(kernel.outputs)
    if target == "cuda":
        if outputs > 1:
            raise ValueError(f"ufunc: a CUDA ufunc has one output, so call fastact.{name} instead")
        signatures = [real(*[real] * inputs) for real in _REALS.values()]
        return numba.vectorize(signatures, target="cuda")(scalar_function(kernel, fenced=False))
    loops = {real: _loop(kernel, code) for code, real in _REALS.items()}
    if target == "cpu" and outputs == 1:
        kind: Any = internals.Vectorized
        if kernel.identity is not None:
            twin = _numpy_ufunc(kernel, loops, threaded=False)
            kind = partial(internals.VectorizedWithIdentity, twin=twin)
        vectorized = partial(kind, loops=loops, rebuild=(fastact.jit.ufunc, (name,)))
        # Every `@njit` caller shares this one scalar function, whatever its options.
        return with_cache(vectorized, scalar_function(kernel, fenced=True))
    return _numpy_ufunc(kernel, loops, threaded=target == "parallel")


def _numpy_ufunc(kernel: Kernel, loops: dict[Any, Any], threaded: bool) -> Any:
    inputs, outputs = len(kernel.inputs) + len(kernel.parameters), len(kernel.outputs)
    types = {}
    for real, loop in loops.items():
        address = _on_threads(loop, inputs, outputs) if threaded else loop.address
        types[address] = internals.type_numbers(real, inputs + outputs)
    return new_ufunc(kernel.name, inputs, outputs, types, kernel.identity)


def _on_threads(loop: Any, inputs: int, outputs: int) -> int:
    threaded = internals.on_numba_threads(loop, inputs + outputs)
    define = partial(define_choice, out=inputs, serial=loop.address, threaded=threaded)
    return internals.compile_function(f"fastact_threaded_loop_{threaded:x}", define)


@cache
def _loop(kernel: Kernel, code: str) -> Any:
    """An inner loop as NumPy calls it."""
    names = *kernel.inputs, *(parameter.name for parameter in kernel.parameters), *kernel.outputs
    codes, out = dict.fromkeys(names, code), len(names) - len(kernel.outputs)

    def emit(data: Value, dimensions: Value, steps: Value, _: Value) -> None:
        addresses, strides, count = (
            words(data, len(names)),
            words(steps, len(names)),
            load(dimensions),
        )
        chained = is_chained(addresses, strides, out)
        size = where(chained, 1, count)
        with flags_discarded():
            each(
                where(chained, count, 1),
                lambda i: elementwise.loop(
                    kernel, codes, advance(addresses, strides, i), strides, size
                ),
            )

    return c_function(f"{kernel.name}_ufunc_{code}", code, elementwise.VECTOR_BYTES, emit)
