"""All that fastact needs of Numba beyond its documented interface.

pyproject.toml bounds Numba's version for the sake of this file, and the tests run both ends.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.ufunc import dufunc, parallel, ufuncbuilder, wrappers

from fastact import numba_side
from fastact.jit.float_flags import define_quiet_loop
from fastact.jit.options import OWN_OPTIONS

numba_side.FORK_LOCKS += global_compiler_lock._lock, ffi.lib._lock._lock  # in the compiler's order

# Numba gives each function a global variable for its environment, named after the function's
# module. That variable outlasts inlining, linking and the disk cache.
_OWN_ENVIRONMENTS = "_ZN08NumbaEnv7fastact3jit"


def cpu_description() -> tuple[str, list[str]]:
    """The target triple, and the features that Numba compiles for."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, features.split(",")


def add_attributes(function: ir.Function, *attributes: str) -> None:
    set.update(function.attributes, attributes)  # llvmlite's `add` knows only some


def always_inline(function: ir.Function) -> None:
    function.attributes.difference_update(["noinline", "optnone"])  # which debug information brings
    function.attributes.add("alwaysinline")


def optimise_only_when_linked(context: Any) -> None:
    """Spare the function being lowered the first of Numba's rounds of optimisation.

    That round tidies up after Numba's own lowering. On a traced loop it is a quarter of the
    compile time, and the rounds for the whole module do its work again.
    """

    def only_set_layout(module: Any) -> None:
        module.data_layout = str(context.target_data)

    context.active_code_library._optimize_functions = only_set_layout


def raise_value_error(context: Any, builder: ir.IRBuilder, message: str) -> None:
    context.call_conv.return_user_exc(builder, ValueError, (message,))


def array_at(context: Any, builder: ir.IRBuilder, kind: Any, data: ir.Value, length: int) -> Any:
    """A contiguous 1-D array that does not own its memory."""
    array = context.make_array(kind)(context, builder)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    shape, strides = ([context.get_constant(numba.intp, n)] for n in (length, size))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def without_owner(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Any:
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


def quieten_users_ufuncs() -> None:
    """Make the loops of `@vectorize` and `@guvectorize` discard their flags, if they call fastact.

    To restore the flags at each call would keep those loops from being vectorised, and Numba has
    no hook for the end of a loop. So this wraps the two functions that build them.
    """
    for name in "build_ufunc_wrapper", "build_gufunc_wrapper":
        setattr(ufuncbuilder, name, _building_quiet_loops(getattr(ufuncbuilder, name)))


def _building_quiet_loops(build: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(build)
    def build_quiet(*arguments: Any, **keywords: Any) -> Any:
        loop = build(*arguments, **keywords)
        if keywords.get("is_parfors"):  # NumPy never sees a `prange` loop, which may be cached
            return loop
        with global_compiler_lock:
            variables = loop.library._get_module_for_linking().global_variables
            if not any(variable.name.startswith(_OWN_ENVIRONMENTS) for variable in variables):
                return loop
            address = loop.library.get_pointer_to_function(loop.name)
            name = f"fastact_quiet_loop_{address:x}"
            library = loop.library.codegen.create_library(name)
            module = library.create_ir_module(name)
            define_quiet_loop(module, name, address)
            library.add_ir_module(module)
        return loop._replace(library=library, name=name)

    return build_quiet


class Vectorized(dufunc.DUFunc):  # type: ignore[misc]
    """What `@vectorize` returns, so `@njit` code can call it, but with our own inner loops."""

    def __init__(self, function: Any, cache: bool, loops: dict[Any, Any], rebuild: Any) -> None:
        super().__init__(function, cache=cache, targetoptions={"nopython": True, **OWN_OPTIONS})
        self._rebuild = rebuild
        for real, loop in loops.items():
            on_scalars = self._dispatcher.compile(real(*[real] * self.nin))
            self._lower_me.libs.append(on_scalars.library)
            self._add_loop(loop.address, type_numbers(real, self.nin + 1))
        self.disable_compile()

    def __reduce__(self) -> Any:
        return self._rebuild


class VectorizedWithIdentity(Vectorized):
    """Numba's own ufunc cannot hold just any identity, so reductions go by a twin that does."""

    def __init__(self, *arguments: Any, twin: Any, **keywords: Any) -> None:
        self._twin = twin
        super().__init__(*arguments, **keywords)
        self.reorderable = True

    @property
    def ufunc(self) -> Any:
        return self._twin

    def reduce(self, *arguments: Any, **keywords: Any) -> Any:
        return self._twin.reduce(*arguments, **keywords)


def on_numba_threads(loop: Any, operands: int) -> int:
    parallel._launch_threads()
    serial = wrappers._wrapper_info(loop._library, None, loop.native_name)
    signature = numba.void(*[numba.float64] * operands)  # only its length matters
    with global_compiler_lock:
        threaded = parallel.build_gufunc_kernel(
            serial.library, cpu_target.target_context, serial, signature, 0
        )
        return int(threaded.library.get_pointer_to_function(threaded.name))


def compile_function(name: str, define: Callable[[ir.Module, str], None]) -> int:
    """The address of the function that `define` adds to a module. No other may have its name."""
    with global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library(name)
        module = library.create_ir_module(name)
        define(module, name)
        library.add_ir_module(module)
        return int(library.get_pointer_to_function(name))


def type_numbers(real: Any, count: int) -> list[int]:
    return [np.dtype(real.name).num] * count
