"""Elementwise kernels on arrays that have a `__cuda_array_interface__`."""

import math
from collections.abc import Sequence
from typing import Any

from fastact.catalogue import Kernel

try:
    from numba import cuda

    from fastact.jit.cuda.kernels import launch
    from fastact.jit.cuda.operands import LEGACY_STREAM, DeviceArray, check_out, describe
except ImportError as error:
    raise ImportError("CUDA arrays need fastact's `cuda` extra") from error

__all__ = ["describe", "run"]


def run(
    name: str,
    kernel: Kernel,
    code: str,
    shape: tuple[int, ...],
    leader: DeviceArray,
    sources: dict[str, DeviceArray | float],
    out: tuple[Any, ...],
    parameters: Sequence[float],
) -> tuple[Any, ...]:
    """Queue the kernel on the leader's stream. `out` holds None for each result to allocate."""
    arrays = [source for source in sources.values() if isinstance(source, DeviceArray)]
    outputs = check_out(name, out, shape, arrays)
    arrays += filter(None, outputs)
    devices = {array.device for array in arrays} - {None}
    if len(devices) > 1:
        raise ValueError(f"{name}: the arrays are on different devices")
    if not cuda.is_available():
        raise RuntimeError(f"{name}: Numba finds no CUDA device; is the `cuda` extra installed?")

    with cuda.gpus[devices.pop() if devices else cuda.current_context().device.id]:
        results = [array or leader.new(name, shape, code) for array in outputs]
        if math.prod(shape):
            own = leader.stream or LEGACY_STREAM
            stream, strangers = _stream(own), {array.stream for array in arrays} - {own}
            for stranger in filter(None, strangers):
                _stream(stranger).synchronize()
            operands = dict(zip(kernel.outputs, results, strict=True)) | sources
            launch(kernel, code, operands, parameters, stream)
            if strangers:  # their libraries would not wait before they read or free an array
                stream.synchronize()
    return tuple(array.owner for array in results)


def _stream(handle: int) -> Any:
    return cuda.legacy_default_stream() if handle == LEGACY_STREAM else cuda.external_stream(handle)
