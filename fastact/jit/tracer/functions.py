"""Tracing into a function of its own, which has its own registers and instruction set."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from fastact.jit.internals import add_attributes
from fastact.jit.machine import ISA_ATTRIBUTES
from fastact.jit.tracer.values import Number, Value, alike, trace, tracing


def define_function(name: str, kinds: Sequence[ir.Type], emit: Callable[..., None]) -> ir.Function:
    """It takes values of these types, and has the `vec` that is being traced."""
    builder, _, lanes = trace()
    function = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), kinds), name)
    function.linkage = "internal"
    add_attributes(function, "noinline", ISA_ATTRIBUTES)
    inside = ir.IRBuilder(function.append_basic_block("stack"))
    start = function.append_basic_block("start")
    inside.branch(start)
    inside.position_at_end(start)
    with tracing(inside, trace().bits == 64, lanes):
        emit(*map(Value, function.args))
    inside.ret_void()
    return function


def call_shared(name: str, emit: Callable[..., None], *words: Number) -> None:
    """`emit(*words)`, compiled once for all the calls that give this name."""
    builder, real, lanes = trace()
    name, arguments = f"{name}_{lanes}_{real}", alike(*words)
    function = builder.module.globals.get(name)
    builder.call(function or define_function(name, [a.type for a in arguments], emit), arguments)
