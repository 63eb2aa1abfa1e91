"""Formulas on scalars, inlined into code that Numba compiles for a CPU or a GPU."""

import math
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastact.catalogue import Kernel
from fastact.jit.compiler import define
from fastact.jit.internals import always_inline
from fastact.jit.loops.elementwise import evaluate
from fastact.jit.tracer.values import Value, larger, trace, tracing


@cache
def inlined(kernel: Kernel, names: tuple[str, ...], real: Any, fenced: bool) -> Any:
    """An intrinsic that takes a tuple of the inputs and parameters with these names.

    It computes in the type `real`, or if that is None, in the first number's. It must be
    `fenced` if it may be inlined into code that has `fastmath`.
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
            if fenced:  # not the parameters, which are mostly constants that simplify the formula
                numbers |= {name: _fence(numbers[name]) for name in kernel.inputs}
            results = [(_fence(y) if fenced else y).llvm for y in evaluate(kernel, numbers)]
        return (
            context.make_tuple(builder, signature.return_type, results) if several else results[0]
        )

    def typing(_: Any, numbers: Any) -> Any:
        each = real or numbers[0]
        return (types.UniTuple(each, len(kernel.outputs)) if several else each)(numbers), codegen

    return intrinsic(typing)


def _fence(number: Value) -> Value:
    """The same number, through which LLVM can neither move an operation nor draw a conclusion.

    Otherwise a caller's `fastmath` product is reassociated with the formula's last one, and a
    formula's tests for infinity are dropped when its input is a `fastmath` sum. LLVM's own fence
    does not vectorise. This is the maximum of the number and a -inf that LLVM cannot see, since
    a weak symbol may be replaced by the linker.
    """
    builder, real, _ = trace()
    name = f"fastact_minus_infinity_{real}"
    if name not in builder.module.globals:
        lowest = ir.GlobalVariable(builder.module, real, name)
        lowest.linkage, lowest.global_constant, lowest.initializer = "weak", True, real(-math.inf)
    return larger(number, Value(builder.load(builder.module.globals[name])))


def scalar_function(kernel: Kernel, fenced: bool) -> Any:
    """The kernel as a function for `numba.vectorize`."""
    names = *kernel.inputs, *(parameter.name for parameter in kernel.parameters)
    body = [f"return inlined(({', '.join(names)},))"]
    return define(kernel.name, ", ".join(names), body, inlined=inlined(kernel, names, None, fenced))
