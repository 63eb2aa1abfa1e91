"""fastact on a CUDA device, and the device's own copy."""

from collections.abc import Callable, Iterator

from numba import cuda

import fastact
from case import ARGUMENTS, ELEMENTWISE, Case
from operands import Operands
from timing import Call

if not cuda.is_available():
    raise ModuleNotFoundError(name="a CUDA device")

LAUNCHES = 10  # queued together, so that the device never waits for Python


def _queued(launch: Callable[[], object]) -> Callable[[], object]:
    def run() -> object:
        for _ in range(LAUNCHES):
            result = launch()
        cuda.synchronize()
        return result

    return run


def function(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE:
        public = getattr(fastact, case.name)
        arguments = (*map(cuda.to_device, data.inputs), *ARGUMENTS.get(case.function, ()))
        out = cuda.device_array_like(data.out)
        yield Call(_queued(lambda: public(*arguments, out=out)), count=LAUNCHES)


def copy(case: Case, data: Operands) -> Iterator[Call]:
    half = sum(array.nbytes for array in (*data.inputs, data.out)) // 2
    source, target = (cuda.device_array(half, "uint8") for _ in range(2))
    yield Call(_queued(lambda: target.copy_to_device(source)), count=LAUNCHES, checked=False)
