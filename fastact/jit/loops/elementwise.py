"""The loop around an elementwise formula."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

from fastact.catalogue import Kernel, Role
from fastact.jit.loops.axes import Addresses, advance, pieces
from fastact.jit.loops.interpreter import formula
from fastact.jit.machine import ISA
from fastact.jit.tracer.memory import Strip
from fastact.jit.tracer.values import Number, Value, alike, each, smaller, trace, where

# Four registers, whose chains of operations overlap.
VECTOR_BYTES = {"avx512": 256, "avx2": 128}.get(ISA, 64)


def evaluate(kernel: Kernel, numbers: Mapping[str, Value]) -> tuple[Value, ...]:
    """The kernel's outputs, from its inputs and parameters by name."""
    arguments = {
        name: numbers[name] for name in (*kernel.inputs, *(p.name for p in kernel.parameters))
    }
    for operand in kernel.operands:
        if operand.role is Role.BIAS and operand.name in numbers:
            arguments[kernel.operands[kernel.principal].name] += numbers[operand.name]
    results = formula(kernel.formula)(*arguments.values())
    return tuple(Value(*alike(y)) for y in (results if kernel.outputs[1:] else [results]))


def loop(
    kernel: Kernel, codes: dict[str, str], addresses: Addresses, strides: Addresses, count: Value
) -> None:
    """`codes` has the type of each operand that is present, by name. That includes parameters."""
    lanes = trace().lanes
    parameters = [parameter.name for parameter in kernel.parameters]
    sources = [o.name for o in kernel.operands[: kernel.first_output] if o.name in codes]

    def strips(first: Value) -> dict[str, Strip]:
        operands = zip(codes.items(), advance(addresses, strides, first), strides, strict=True)
        rest = smaller(count - first, lanes)
        return {
            name: Strip(code, address, stride, rest) for (name, code), address, stride in operands
        }

    def read(here: dict[str, Strip], names: Sequence[str]) -> dict[str, Value]:
        return {name: here[name].read() for name in names}

    # Parameters are read once a block, so work on them alone stays out of the inner loop.
    # Only a ufunc can be given arrays of them, and its blocks are then a single step.
    unmoving = [
        stride == 0 for name, stride in zip(codes, strides, strict=True) if name in parameters
    ]
    constant: Number = reduce(and_, unmoving, True)
    steps = pieces(count, lanes)

    def block(b: Value) -> None:
        settings = read(strips(b * lanes), parameters)

        def step(i: Value) -> None:
            here = strips((b + i) * lanes)
            results = evaluate(kernel, read(here, sources) | settings)
            for name, result in zip(kernel.outputs, results, strict=True):
                here[name].write(result)

        each(where(constant, steps, 1), step)

    each(where(constant, smaller(steps, 1), steps), block)
