"""Formulas on scalars, inlined into code that Numba compiles for a CPU or a GPU."""

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import Kernel
from fastact.jit.compiler import define
from fastact.jit.internals import always_inline
from fastact.jit.loops.elementwise import evaluate
from fastact.jit.tracer.values import Value, tracing


@cache
def inlined(kernel: Kernel, names: tuple[str, ...], real: Any) -> Any:
    """An intrinsic that takes a tuple of the inputs and parameters with these names.

    It computes in the type `real`, or if that is None, in the first number's.
    """
    several = len(kernel.outputs) > 1

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        # The longer formulas would stay calls, which keep a loop from being vectorised.
        always_inline(builder.function)
        real = signature.return_type.dtype if several else signature.return_type
        numbers = {
            name: Value(context.cast(builder, builder.extract_value(arguments[0], i), kind, real))
            for i, (name, kind) in enumerate(zip(names, signature.args[0], strict=True))
        }
        with tracing(builder, real.bitwidth == 64):
            results = [y.llvm for y in evaluate(kernel, numbers)]
        return (
            context.make_tuple(builder, signature.return_type, results) if several else results[0]
        )

    def typing(_: Any, numbers: Any) -> Any:
        each = real or numbers[0]
        return (types.UniTuple(each, len(kernel.outputs)) if several else each)(numbers), codegen

    return intrinsic(typing)


def scalar_function(kernel: Kernel) -> Any:
    """The kernel as a function for `numba.vectorize`."""
    names = *kernel.inputs, *(parameter.name for parameter in kernel.parameters)
    body = [f"return inlined(({', '.join(names)},))"]
    return define(kernel.name, ", ".join(names), body, inlined=inlined(kernel, names, None))
