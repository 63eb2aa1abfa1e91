"""The loop around an elementwise formula."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from fastact.catalogue import Kernel
from fastact.jit.axes import Addresses, advance, pieces
from fastact.jit.interpreter import formula
from fastact.jit.machine import ISA
from fastact.jit.memory import Strip
from fastact.jit.values import Number, Value, alike, each, smaller, trace, where

# Four registers, whose chains of operations overlap.
VECTOR_BYTES = {"avx512": 256, "avx2": 128}.get(ISA, 64)


def evaluate(
    kernel: Kernel, sources: Sequence[Value], parameters: Sequence[Number]
) -> tuple[Value, ...]:
    """The kernel's outputs. `sources` holds its inputs, and perhaps then a bias."""
    inputs = dict(zip(kernel.inputs, sources, strict=False))
    if len(sources) > len(inputs):
        inputs["x"] += sources[-1]
    results = formula(kernel.name)(*inputs.values(), *parameters)
    return tuple(Value(*alike(y)) for y in (results if kernel.outputs[1:] else [results]))


def loop(kernel: Kernel, code: str, addresses: Addresses, strides: Addresses, count: Value) -> None:
    """The operands are the outputs, the inputs, perhaps a bias, and the parameters."""
    lanes = trace().lanes
    outputs, arrays = len(kernel.outputs), len(addresses) - len(kernel.parameters)
    codes = [code] * arrays + ["d" if code == "d" else "f"] * len(kernel.parameters)

    def strips(first: Value) -> list[Strip]:
        operands = zip(codes, advance(addresses, strides, first), strides, strict=True)
        return [Strip(*operand, smaller(count - first, lanes)) for operand in operands]

    # Parameters are read once a block, so work on them alone stays out of the inner loop.
    # Only a ufunc can be given arrays of them, and its blocks are then a single step.
    constant: Number = reduce(and_, [stride == 0 for stride in strides[arrays:]], True)
    steps = pieces(count, lanes)

    def block(b: Value) -> None:
        parameters = [strip.read() for strip in strips(b * lanes)[arrays:]]

        def step(i: Value) -> None:
            here = strips((b + i) * lanes)
            results = evaluate(kernel, [strip.read() for strip in here[outputs:arrays]], parameters)
            for strip, result in zip(here, results, strict=False):
                strip.write(result)

        each(where(constant, steps, 1), step)

    each(where(constant, smaller(steps, 1), steps), block)
