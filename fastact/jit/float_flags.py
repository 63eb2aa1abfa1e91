"""Keeping the formulas' floating-point flags from NumPy, which would turn them into warnings.

A formula computes both sides of each `where`, so the side that it drops may overflow or be invalid.
NumPy reads the flags after a ufunc's loop. It clears them before, so other code need not care.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from fastact.jit.tracer.values import WORD, call, tracing, when

_C_INT = ir.IntType(32)
_FLAGS_THAT_WARN = _C_INT(0x1F)  # on x86 and on Arm
_INNER_LOOP = ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer()] * 4)


@contextmanager
def flags_discarded() -> Iterator[None]:
    """Clear the flags that the code traced inside raises. Those from before it stay."""
    before = call("fetestexcept", _C_INT, [_FLAGS_THAT_WARN])
    yield
    raised = call("fetestexcept", _C_INT, [_FLAGS_THAT_WARN]) & ~before
    when(raised != 0, lambda: call("feclearexcept", _C_INT, [raised.llvm]))


def define_quiet_loop(module: ir.Module, name: str, address: int) -> None:
    """Add a ufunc's inner loop that runs the one at `address`, and discards its flags."""
    function = ir.Function(module, _INNER_LOOP, name)
    builder = ir.IRBuilder(function.append_basic_block())
    with tracing(builder, double=True), flags_discarded():
        builder.call(builder.inttoptr(WORD(address), _INNER_LOOP.as_pointer()), function.args)
    builder.ret_void()
