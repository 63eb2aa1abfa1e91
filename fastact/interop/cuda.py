"""Arrays on a CUDA device stay there: fastact.jit.cuda runs the elementwise kernels on them."""

from importlib import import_module
from typing import Any

from fastact.operations import checks
from fastact.operations.base import Call
from fastact.operations.dtypes import FLOAT32, FLOAT64
from fastact.operations.elementwise import Elementwise
from fastact.operations.prelu import Prelu


def run(call: Call) -> tuple[Any, ...]:
    operation = call.operation
    if not isinstance(operation, Elementwise | Prelu):
        raise NotImplementedError(
            f"{call.name}: only elementwise functions run on CUDA arrays;"
            " copy the arrays to the host first"
        )
    if isinstance(operation, Prelu):
        if call.options["axis"] is not None:
            raise NotImplementedError(
                f"{call.name}: axis is not supported on CUDA arrays;"
                " give weight a shape that broadcasts to x"
            )
        call.geometry()  # refuses a weight whose axis is ambiguous
    types = {
        value.__cuda_array_interface__["typestr"]
        for value in call.arrays.values()
        if hasattr(value, "__cuda_array_interface__")
    }
    dtype = FLOAT64 if FLOAT64.str in types else FLOAT32
    parameters = checks.parameter_values(call, operation.kernel.parameters, dtype)
    results: tuple[Any, ...] = import_module("fastact.jit.cuda").elementwise(
        call.name,
        operation.kernel,
        tuple(call.arrays[name] for name in operation.kernel.inputs),
        call.arrays.get("bias"),
        call.out,
        tuple(parameters),
    )
    return results
