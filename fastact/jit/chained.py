"""In a ufunc's `reduce` and `accumulate`, each element needs the result before it."""

from collections.abc import Sequence

from llvmlite import ir

from fastact.jit.tracer.memory import words
from fastact.jit.tracer.values import WORD, Value, tracing, where

_INNER_LOOP = ir.FunctionType(ir.VoidType(), [WORD] * 4)


def is_chained(addresses: Sequence[Value], strides: Sequence[Value], out: int) -> Value:
    """`out` is the place of the first output among the operands."""
    return (strides[out] == 0) | (addresses[out] == addresses[0] + strides[0])


def define_choice(module: ir.Module, name: str, out: int, serial: int, threaded: int) -> None:
    """Add an inner loop that runs the one at `threaded`, unless its threads would race."""
    function = ir.Function(module, _INNER_LOOP, name)
    builder = ir.IRBuilder(function.append_basic_block())
    data, _, steps, _ = map(Value, function.args)
    with tracing(builder, double=True):
        chained = is_chained(words(data, out + 1), words(steps, out + 1), out)
        address = where(chained, Value(WORD(serial)), Value(WORD(threaded)))
    builder.call(builder.inttoptr(address.llvm, _INNER_LOOP.as_pointer()), function.args)
    builder.ret_void()
