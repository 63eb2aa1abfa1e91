"""The loop around an elementwise formula."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import and_

from fastact.catalogue import Kernel, Role
from fastact.jit.loops.axes import Addresses, advance, pieces
from fastact.jit.loops.interpreter import formula
from fastact.jit.machine import REGISTER_BYTES
from fastact.jit.tracer.memory import ITEMSIZE, Strip
from fastact.jit.tracer.values import (
    Number,
    State,
    Value,
    alike,
    choose,
    each,
    smaller,
    trace,
    where,
)

# A few registers, whose chains of operations overlap. More would crowd out the tables.
VECTOR_BYTES = max(2 * REGISTER_BYTES, 64)

Strips = dict[str, Strip]  # by the operand's name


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

    arrays = [
        (name, s)
        for name, s in zip(codes, strides, strict=True)
        if name in (*sources, *kernel.outputs)
    ]
    is_dense = reduce(and_, [stride == ITEMSIZE[codes[name]] for name, stride in arrays])
    plain_steps = where(is_dense, count // lanes, 0)

    def strips(step: Value) -> Strips:
        first = step * lanes
        operands = zip(codes.items(), advance(addresses, strides, first), strides, strict=True)
        rest = smaller(count - first, lanes)
        return {
            name: Strip(code, address, stride, rest) for (name, code), address, stride in operands
        }

    def plain_strips(step: Value) -> Strips:
        """Whole vectors, which need no further tests."""
        return {
            name: Strip.whole(code, address + step * (lanes * ITEMSIZE[code]))
            for (name, code), address in zip(codes.items(), addresses, strict=True)
        }

    def at(step: Value, use: Callable[[Strips], State]) -> State:
        is_plain = step < plain_steps
        return choose(is_plain, lambda: use(plain_strips(step)), lambda: use(strips(step)), True)

    def read(names: Sequence[str], here: Strips) -> dict[str, Value]:
        return {name: here[name].read() for name in names}

    def write(results: Sequence[Value], here: Strips) -> None:
        for name, result in zip(kernel.outputs, results, strict=True):
            here[name].write(result)

    # Parameters are read once a block, so work on them alone stays out of the inner loop.
    # Only a ufunc can be given arrays of them, and its blocks are then a single step.
    unmoving = [
        stride == 0 for name, stride in zip(codes, strides, strict=True) if name in parameters
    ]
    constant: Number = reduce(and_, unmoving, True)
    steps = pieces(count, lanes)

    def block(b: Value) -> None:
        settings = read(parameters, strips(b))

        def step(i: Value) -> None:
            results = evaluate(kernel, at(b + i, partial(read, sources)) | settings)
            at(b + i, partial(write, results))

        each(where(constant, steps, 1), step)

    each(where(constant, smaller(steps, 1), steps), block)
