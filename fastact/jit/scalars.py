"""Formulas on scalars, inlined into code that Numba compiles for a CPU or a GPU."""

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import KERNEL
from fastact.jit.compiler import define
from fastact.jit.elementwise import evaluate
from fastact.jit.values import Value, tracing


@cache
def inlined(name: str, real: Any) -> Any:
    """An intrinsic that takes a tuple: the inputs, perhaps a bias, and the parameters.

    It computes in the type `real`, or if that is None, in the first number's.
    """
    kernel = KERNEL[name]
    several = len(kernel.outputs) > 1

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        # The longer formulas would stay calls, which keep a loop from being vectorised.
        builder.function.attributes.add("alwaysinline")
        real = signature.return_type.dtype if several else signature.return_type
        numbers = [
            Value(context.cast(builder, builder.extract_value(arguments[0], i), kind, real))
            for i, kind in enumerate(signature.args[0])
        ]
        sources = len(numbers) - len(kernel.parameters)
        with tracing(builder, real.bitwidth == 64):
            results = [y.llvm for y in evaluate(kernel, numbers[:sources], numbers[sources:])]
        return (
            context.make_tuple(builder, signature.return_type, results) if several else results[0]
        )

    def typing(_: Any, numbers: Any) -> Any:
        each = real or numbers[0]
        return (types.UniTuple(each, len(kernel.outputs)) if several else each)(numbers), codegen

    return intrinsic(typing)


def scalar_function(name: str) -> Any:
    """The kernel as a function for `numba.vectorize`."""
    kernel = KERNEL[name]
    inputs = ", ".join([*kernel.inputs, *(parameter.name for parameter in kernel.parameters)])
    return define(name, inputs, f"inlined(({inputs},))", inlined=inlined(name, None))
