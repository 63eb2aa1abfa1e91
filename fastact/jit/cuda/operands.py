"""Reading, checking and allocating the arrays of CuPy, PyTorch, Numba and the like."""

import math
import sys
from dataclasses import dataclass, replace
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import cuda

from fastact.jit.tracer.memory import ITEMSIZE
from fastact.overlap import clashes, overlap, overlaps_itself
from fastact.protocol import Array

LEGACY_STREAM = 1  # PyTorch calls it 0

_CODES = {"<f2": "e", "<f4": "f", "<f8": "d"}
_NAMES = {"e": "float16", "E": "bfloat16", "f": "float32", "d": "float64"}


@dataclass
class DeviceArray:
    owner: Any
    code: str
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    read_only: bool
    stream: int | None  # None: its library does not say
    device: int | None  # None: it has no memory

    def new(self, name: str, shape: tuple[int, ...], code: str) -> "DeviceArray":
        """An array of the same library, on the same device and stream."""
        if _is_from("torch", "Tensor", self.owner):
            fresh = self.owner.new_empty(shape, dtype=getattr(sys.modules["torch"], _NAMES[code]))
        elif _is_from("cupy", "ndarray", self.owner):
            with self.owner.device:
                fresh = sys.modules["cupy"].empty(shape, _NAMES[code])
        elif cuda.devicearray.is_cuda_ndarray(self.owner):
            fresh = cuda.device_array(shape, _NAMES[code], stream=self.owner.stream)
        else:
            raise TypeError(f"{name}: give out, since fastact cannot make a {type(self.owner)}")
        return _describe_array(name, fresh)

    def spread(self, placement: tuple[int | None, ...], ndim: int) -> "DeviceArray":
        """With `ndim` axes, of which its own are those in `placement`."""
        own = dict(zip(placement, zip(self.shape, self.strides, strict=True), strict=True))
        axes = [own.get(axis, (1, 0)) for axis in range(ndim)]
        return replace(self, shape=tuple(n for n, _ in axes), strides=tuple(s for _, s in axes))

    def footprint(self) -> Array:
        """A host array at the same addresses, for reasoning about overlap. It must not be read."""
        interface = {
            "version": 3,
            "typestr": f"|V{ITEMSIZE[self.code]}",
            "data": (self.address, True),
            "shape": self.shape,
            "strides": self.strides,
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))


def describe(label: str, value: Any) -> DeviceArray | float:
    return float(value) if isinstance(value, Real) else _describe_array(label, value)


def _describe_array(label: str, value: Any) -> DeviceArray:
    interface = _interface(value)
    if interface is None:
        raise TypeError(f"{label} must be on the device, like the other arrays")
    if interface.get("mask") is not None:
        raise NotImplementedError(f"{label} has a mask, which is not supported on CUDA arrays")
    # The interface has no name for bfloat16.
    is_bfloat16 = str(getattr(value, "dtype", "")).endswith("bfloat16")
    code = "E" if is_bfloat16 else _CODES.get(interface["typestr"])
    if code is None:
        found = np.dtype(interface["typestr"])
        raise TypeError(f"{label} must be float16, bfloat16, float32 or float64, not {found}")
    size, shape, (address, read_only) = ITEMSIZE[code], tuple(interface["shape"]), interface["data"]
    strides = interface.get("strides") or [
        size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))
    ]
    if any(offset % size for offset in (address, *strides)):
        raise ValueError(f"{label} is not aligned, which a CUDA array must be")
    stream, device = interface.get("stream"), None
    if _is_from("torch", "Tensor", value):  # its interface does not name the stream
        stream = sys.modules["torch"].cuda.current_stream(value.device).cuda_stream or LEGACY_STREAM
        device = value.device.index
    elif _is_from("cupy", "ndarray", value):
        device = value.device.id
    elif address:
        device = device_of(label, address)
    if _is_from("cupy", "ndarray", value) or cuda.devicearray.is_cuda_ndarray(value):
        stream = stream or LEGACY_STREAM
    return DeviceArray(value, code, address, shape, tuple(strides), read_only, stream, device)


def _interface(value: Any) -> Any:
    if _is_from("cupy", "ndarray", value):
        with value.device:  # it names the current stream of the current device
            return value.__cuda_array_interface__
    if _is_from("jax", "Array", value) and [d.platform for d in value.devices()] == ["gpu"]:
        address = value.block_until_ready().unsafe_buffer_pointer()  # bfloat16 has no interface
        return {"typestr": value.dtype.str, "shape": value.shape, "data": (address, True)}
    return getattr(value, "__cuda_array_interface__", None)


def device_of(label: str, address: int) -> int:
    from cuda.bindings import driver

    driver.cuInit(0)
    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    error, device = driver.cuPointerGetAttribute(attribute, address)
    if error:
        raise ValueError(f"{label} does not lie on a CUDA device: {error.name}")
    return int(device)


def _is_from(library: str, kind: str, value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def check_out(
    name: str, out: tuple[Any, ...], shape: tuple[int, ...], sources: list[DeviceArray]
) -> list[DeviceArray | None]:
    label = f"{name}: out"
    outputs = [None if value is None else _describe_array(label, value) for value in out]
    given = list(filter(None, outputs))
    for array in given:
        if array.shape != shape:
            raise ValueError(f"{label} must have shape {shape}, not {array.shape}")
        if array.read_only:
            raise ValueError(f"{label} is read-only")
    if math.prod(shape) and (fault := _overlap_fault(given, sources)):
        raise ValueError(f"{label} {fault}")
    return outputs


def _overlap_fault(outputs: list[DeviceArray], sources: list[DeviceArray]) -> str:
    # This returns rather than raises, since a debugger would print the footprints.
    written, read = ([array.footprint() for array in arrays] for arrays in (outputs, sources))
    if any(map(overlaps_itself, written)) or (written[1:] and overlap(*written)):
        return "overlaps itself"
    if any(clashes(source, out) for out in written for source in read):
        return "overlaps an input in part, which is not supported on CUDA arrays"
    return ""
