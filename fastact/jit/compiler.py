"""Turning traced code into machine code with Numba, and keeping it on disk."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, register_jitable

import fastact
from fastact.jit.internals import optimise_only_when_linked
from fastact.jit.machine import ISA
from fastact.jit.options import OWN_OPTIONS
from fastact.jit.tracer.functions import define_function
from fastact.jit.tracer.memory import on_stack
from fastact.jit.tracer.values import FLOAT, WORD, Value, call, trace, tracing, when

_C_INT = ir.IntType(32)

# Numba's cache notices edits to one file alone, so the names in it carry a digest of them all.
_PACKAGE = Path(fastact.__file__).parent
_SOURCES = ("catalogue/*.py", "formulas/**/*.py", "jit/**/*.py")
_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for files in _SOURCES for path in sorted(_PACKAGE.glob(files)))
).hexdigest()[:16]


def define(name: str, parameters: str, body: Sequence[str], **names: Any) -> Any:
    """A function made from text, since Numba wants each parameter spelled out."""
    namespace = {"__name__": __name__, **names}
    source = "\n    ".join([f"def {name}({parameters}):", *body])
    exec(compile(source, __file__, "exec"), namespace)
    return namespace[name]


def jitable(function: Any) -> Any:
    """Let compiled code call a plain function, which does not take on that code's options."""
    return register_jitable(**OWN_OPTIONS)(function)


def with_cache(build: Callable[..., Any], function: Any) -> Any:
    """`build(function, cache=True)`, or without the disk cache if there is nowhere to write."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    try:
        return build(function, cache=True)
    except (RuntimeError, OSError):
        return build(function, cache=False)


def call_traced(
    context: Any,
    builder: ir.IRBuilder,
    code: str,
    vector_bytes: int,
    emit: Callable[..., None],
    arguments: Sequence[ir.Value],
) -> None:
    """Trace `emit` into a function of its own, for data of the type `code`, and call that."""
    optimise_only_when_linked(context)
    name, kinds = builder.module.get_unique_name("traced"), [each.type for each in arguments]
    with tracing(builder, code == "d", vector_bytes // (8 if code == "d" else 4)):
        function = define_function(name, kinds, emit)
    with tracing(builder, double=False):
        _rounding_to_nearest(lambda: builder.call(function, arguments))


def _rounding_to_nearest(action: Callable[[], object]) -> None:
    """As cext/runtime/run.c does."""
    builder = trace().builder
    opaque = builder.asm(ir.FunctionType(_C_INT, [_C_INT]), "", "=r,0", [_C_INT(1 << 29)], True)
    tiny = Value(builder.bitcast(opaque, FLOAT))
    is_directed, callers = 1.0 + tiny != 1.0 - tiny, on_stack(WORD, 8).llvm  # room for a fenv_t

    def set_aside() -> None:
        call("fegetenv", _C_INT, [callers])
        call("fesetround", _C_INT, [_C_INT(0)])

    when(is_directed, set_aside)
    action()
    when(is_directed, lambda: call("fesetenv", _C_INT, [callers]))


def c_function(name: str, code: str, vector_bytes: int, emit: Callable[..., None]) -> Any:
    """Compile `emit` to a C function of four 64-bit integers. No other may have its name."""
    signature = numba.void(*[numba.int64] * 4)

    def codegen(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        call_traced(context, builder, code, vector_bytes, emit, arguments)
        return context.get_dummy_value()

    traced = intrinsic(lambda _, a, b, c, d: (signature, codegen))
    function = define(f"{name}_{ISA}", "a, b, c, d", ["traced(a, b, c, d)"], traced=traced)
    return with_cache(
        lambda f, cache: numba.cfunc(signature, cache=cache, **OWN_OPTIONS)(f), function
    )
