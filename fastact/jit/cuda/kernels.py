"""The CUDA kernel around an elementwise formula."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba import cuda, njit, types
from numba.extending import intrinsic

from fastact.catalogue import Kernel
from fastact.jit.cuda.operands import DeviceArray
from fastact.jit.loops.axes import Addresses, Axis, advance, broadcast_axes, simplify
from fastact.jit.loops.elementwise import evaluate
from fastact.jit.njit.views import items
from fastact.jit.tracer.memory import STORED_AS, narrow, widen
from fastact.jit.tracer.values import Value, smaller, trace, tracing, when

THREADS_PER_BLOCK = 256
ELEMENTS_PER_THREAD = 4  # all are loaded before any is stored, which keeps the memory bus busy
FEWEST_BLOCKS = 128  # Numba warns about a smaller grid
_GLOBAL_MEMORY = 1  # LLVM's address space

Codes = tuple[tuple[str, str | None], ...]  # the name and type of each operand; None for a scalar


def launch(
    kernel: Kernel,
    code: str,
    operands: Mapping[str, DeviceArray | float],
    parameters: Sequence[float],
    stream: Any,
) -> None:
    """The outputs come first. `code` is the inputs' common type."""
    arrays = [array for array in operands.values() if isinstance(array, DeviceArray)]
    layouts = [(array.shape, array.strides) for array in arrays]
    axes = simplify(broadcast_axes(arrays[0].shape, layouts), len(arrays), 0)
    size = math.prod(axis.length for axis in axes)
    addresses = [array.address for array in arrays]
    plan = size, *addresses, *(word for axis in axes for word in (axis.length, *axis.strides))
    # The last scalar is unused, and spares Numba an empty tuple.
    scalars = *(value for value in operands.values() if isinstance(value, float)), *parameters, 0.0
    codes = tuple((name, getattr(operand, "code", None)) for name, operand in operands.items())
    blocks = max(-(-size // (THREADS_PER_BLOCK * ELEMENTS_PER_THREAD)), FEWEST_BLOCKS)
    device_function(kernel, code, codes)[blocks, THREADS_PER_BLOCK, stream](plan, scalars)


@cache
def device_function(kernel: Kernel, code: str, codes: Codes) -> Any:
    def codegen(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        first, *tuples = arguments
        plan, scalars = (items(builder, each) for each in tuples)
        with tracing(builder, code == "d"):
            _emit_thread(kernel, code, codes, Value(first), plan, scalars)
        return context.get_dummy_value()

    traced = intrinsic(lambda _, i, plan, scalars: (types.void(types.intp, plan, scalars), codegen))
    # Numba's simulator runs kernels as Python, which can call an @njit function but no intrinsic.
    thread = njit(lambda first, plan, scalars: traced(first, plan, scalars))

    def run(plan: tuple[int, ...], scalars: tuple[float, ...]) -> None:
        block = cuda.blockIdx.x * (THREADS_PER_BLOCK * ELEMENTS_PER_THREAD)
        thread(block + cuda.threadIdx.x, plan, scalars)

    return cuda.jit(run)


def _emit_thread(
    kernel: Kernel, code: str, named: Codes, first: Value, plan: list[Value], scalars: list[Value]
) -> None:
    codes = [own for _, own in named]
    arrays, outputs = len(codes) - codes.count(None), len(kernel.outputs)
    size, origins, table = plan[0], tuple(plan[1 : 1 + arrays]), plan[1 + arrays :]
    axes = [
        Axis(table[i], tuple(table[i + 1 : i + 1 + arrays]))
        for i in range(0, len(table), 1 + arrays)
    ]
    constants = [widen(code, narrow(code, scalar)) for scalar in scalars[: codes.count(None)]]
    rest = zip(kernel.parameters, scalars[len(constants) :], strict=False)
    parameters = {parameter.name: widen("d", scalar) for parameter, scalar in rest}

    def read(addresses: Addresses) -> dict[str, Value]:
        places, values = iter(addresses[outputs:]), iter(constants)
        return {n: _load(c, next(places)) if c else next(values) for n, c in named[outputs:]}

    def write(addresses: Addresses, results: Sequence[Value]) -> None:
        for own, address, result in zip(filter(None, codes), addresses, results, strict=False):
            trace().builder.store(narrow(own, result).llvm, _pointer(own, address))

    indices = [first + i * THREADS_PER_BLOCK for i in range(ELEMENTS_PER_THREAD)]
    places = [_locate(smaller(index, size - 1), origins, axes) for index in indices]
    for index, addresses, sources in zip(indices, places, [*map(read, places)], strict=True):
        when(index < size, partial(write, addresses, evaluate(kernel, sources | parameters)))


def _locate(index: Value, addresses: Addresses, axes: Sequence[Axis]) -> Addresses:
    for length, strides in axes[:-1]:
        addresses, index = advance(addresses, strides, index % length), index // length
    return advance(addresses, axes[-1].strides, index)


def _pointer(code: str, address: Value) -> ir.Value:
    return trace().builder.inttoptr(address.llvm, STORED_AS[code].as_pointer(_GLOBAL_MEMORY))


def _load(code: str, address: Value) -> Value:
    builder, real, _ = trace()
    return widen(code, Value(builder.load(_pointer(code, address)))).cast("fpext", real)
