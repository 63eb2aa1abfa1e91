"""All that fastact needs of Numba beyond its documented interface.

pyproject.toml bounds Numba's version for the sake of this file, and the tests run both ends.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.ufunc import _internal, dufunc, parallel, wrappers

from fastact import numba_side

numba_side.FORK_LOCKS += global_compiler_lock._lock, ffi.lib._lock._lock  # in the compiler's order


def cpu_description() -> tuple[str, list[str]]:
    """The target triple, and the features that Numba compiles for."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, features.split(",")


def add_attributes(function: ir.Function, *attributes: str) -> None:
    set.update(function.attributes, attributes)  # llvmlite's `add` knows only some


def always_inline(function: ir.Function) -> None:
    function.attributes.difference_update(["noinline", "optnone"])  # which debug information brings
    function.attributes.add("alwaysinline")


def raise_value_error(context: Any, builder: ir.IRBuilder, message: str) -> None:
    context.call_conv.return_user_exc(builder, ValueError, (message,))


class Vectorized(dufunc.DUFunc):  # type: ignore[misc]
    """What `@vectorize` returns, so `@njit` code can call it, but with our own inner loops."""

    def __init__(self, function: Any, cache: bool, loops: dict[Any, Any], rebuild: Any) -> None:
        super().__init__(function, cache=cache, targetoptions={"nopython": True})
        self._rebuild = rebuild
        for real, loop in loops.items():
            on_scalars = self._dispatcher.compile(real(*[real] * self.nin))
            self._lower_me.libs.append(on_scalars.library)
            self._add_loop(loop.address, _type_numbers(real, self.nin + 1))
        self.disable_compile()

    def __reduce__(self) -> Any:
        return self._rebuild


def numpy_ufunc(name: str, inputs: int, outputs: int, loops: dict[Any, Any], threaded: bool) -> Any:
    count = inputs + outputs
    addresses = [
        _on_numba_threads(loop, count) if threaded else loop.address for loop in loops.values()
    ]
    types = [_type_numbers(real, count) for real in loops]
    data = [None] * len(addresses)
    return _internal.fromfunc(
        name, None, addresses, types, inputs, outputs, data, [], _internal.PyUFunc_None
    )


def _on_numba_threads(loop: Any, operands: int) -> int:
    parallel._launch_threads()
    serial = wrappers._wrapper_info(loop._library, None, loop.native_name)
    signature = numba.void(*[numba.float64] * operands)  # only its length matters
    with global_compiler_lock:
        threaded = parallel.build_gufunc_kernel(
            serial.library, cpu_target.target_context, serial, signature, 0
        )
        return int(threaded.library.get_pointer_to_function(threaded.name))


def _type_numbers(real: Any, count: int) -> list[int]:
    return [np.dtype(real.name).num] * count
