"""Turning traced code into machine code with Numba, and keeping it on disk."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

import fastact
from fastact.jit.machine import ISA, ISA_ATTRIBUTES
from fastact.jit.values import Value, tracing

# A child would wait for ever on a lock that another thread held at the fork. These are taken in
# the reverse order, which is the compiler's own.
for _lock in (ffi.lib._lock._lock, global_compiler_lock._lock):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

# Numba's cache notices edits to one file alone, so the names in it carry a digest of them all.
_PACKAGE = Path(fastact.__file__).parent
_SOURCES = ("catalogue.py", "formulas/**/*.py", "jit/**/*.py")
_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for files in _SOURCES for path in sorted(_PACKAGE.glob(files)))
).hexdigest()[:16]


def define(name: str, parameters: str, body: str, **names: Any) -> Any:
    """A function made from text, since Numba wants each parameter spelled out."""
    namespace = {"__name__": __name__, **names}
    exec(compile(f"def {name}({parameters}): return {body}", __file__, "exec"), namespace)
    return namespace[name]


def with_cache(build: Callable[..., Any], function: Any) -> Any:
    """`build(function, cache=True)`, or without the disk cache if there is nowhere to write."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    try:
        return build(function, cache=True)
    except (RuntimeError, OSError):
        return build(function, cache=False)


def call_traced(
    builder: ir.IRBuilder,
    code: str,
    vector_bytes: int,
    emit: Callable[..., None],
    arguments: Sequence[ir.Value],
) -> None:
    """Trace `emit` into a function of its own, for data of the type `code`, and call that."""
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    function = ir.Function(builder.module, signature, builder.module.get_unique_name("traced"))
    function.linkage = "internal"
    set.update(function.attributes, ["noinline", ISA_ATTRIBUTES])  # llvmlite's `add` is too strict
    inside = ir.IRBuilder(function.append_basic_block("stack"))
    start = function.append_basic_block("start")
    inside.branch(start)
    inside.position_at_end(start)
    with tracing(inside, code == "d", vector_bytes // (8 if code == "d" else 4)):
        emit(*map(Value, function.args))
    inside.ret_void()
    builder.call(function, arguments)


def c_function(name: str, code: str, vector_bytes: int, emit: Callable[..., None]) -> Any:
    """Compile `emit` to a C function of four 64-bit integers. No other may have its name."""
    signature = numba.void(*[numba.int64] * 4)

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        call_traced(builder, code, vector_bytes, emit, arguments)
        return context.get_dummy_value()

    traced = intrinsic(lambda _, a, b, c, d: (signature, codegen))
    function = define(f"{name}_{ISA}", "a, b, c, d", "traced(a, b, c, d)", traced=traced)
    return with_cache(lambda f, cache: numba.cfunc(signature, cache=cache)(f), function)
