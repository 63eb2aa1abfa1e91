"""Elementwise kernels on arrays that have a `__cuda_array_interface__`."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from fastact.catalogue import Kernel

try:
    from numba import cuda

    from fastact.jit.cuda.kernels import launch
    from fastact.jit.cuda.operands import DeviceArray, check_out, describe
except ImportError as error:
    raise ImportError("CUDA arrays need fastact's `cuda` extra") from error


def elementwise(
    name: str,
    kernel: Kernel,
    inputs: tuple[Any, ...],
    bias: Any,
    out: tuple[Any, ...],
    parameters: tuple[float, ...],
) -> tuple[Any, ...]:
    """Queue the kernel on the stream of its input. `out` holds None for each result to allocate."""
    given = dict(zip(kernel.inputs, inputs, strict=True)) | ({} if bias is None else {"bias": bias})
    sources = {key: describe(f"{name}: {key}", value) for key, value in given.items()}
    arrays = {key: array for key, array in sources.items() if isinstance(array, DeviceArray)}
    if not arrays.keys() - {"bias"}:
        raise TypeError(f"{name}: {kernel.inputs[-1]} must be on the device, like the other arrays")
    shape = _result_shape(name, arrays)
    code = _promoted({array.code for array in arrays.values()})
    outputs = check_out(name, out, shape, list(arrays.values()))
    operands = [*arrays.values(), *filter(None, outputs)]
    leader = next(arrays[key] for key in ("x", "y", "gate", *arrays) if key in arrays)
    devices = {array.device for array in operands} - {None}
    if len(devices) > 1:
        raise ValueError(f"{name}: the arrays are on different devices")
    if not cuda.is_available():
        raise RuntimeError(f"{name}: Numba finds no CUDA device; is the `cuda` extra installed?")

    with cuda.gpus[devices.pop() if devices else cuda.current_context().device.id]:
        results = [array or leader.new(name, shape, code) for array in outputs]
        if math.prod(shape):
            stream = _stream(leader.stream)
            strangers = {array.stream for array in operands} - {leader.stream, None}
            for stranger in strangers:
                _stream(stranger).synchronize()
            launch(kernel, code, [*results, *sources.values()], parameters, stream)
            if strangers:
                stream.synchronize()
    return tuple(array.owner for array in results)


def _result_shape(name: str, arrays: dict[str, DeviceArray]) -> tuple[int, ...]:
    shapes = {key: array.shape for key, array in arrays.items()}
    deciding = [shape for key, shape in shapes.items() if key not in ("bias", "weight")]
    with suppress(ValueError):
        if (shape := np.broadcast_shapes(*deciding)) == np.broadcast_shapes(*shapes.values()):
            return shape
    found = " and ".join(f"{key} of shape {shape}" for key, shape in shapes.items())
    raise ValueError(f"{name}: {found} do not fit together")


def _promoted(codes: set[str]) -> str:
    return codes.pop() if len(codes) == 1 else "d" if "d" in codes else "f"


def _stream(handle: int | None) -> Any:
    return cuda.external_stream(handle) if handle else cuda.default_stream()
