"""fastact through its C ABI, from a loop in C and from cffi."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cffi

import fastact
import operands
from case import ELEMENTWISE, Case, K
from operands import Operands
from timing import Call

SUFFIXES = {"float32": "f32", "float64": "f64", "float16": "f16", "bfloat16": "bf16"}
SOFTMAXES = ("softmax", "log_softmax", "softmin")

ffi = cffi.FFI()
ffi.cdef(fastact.cdef() + "void repeat(void *const *data, long times);")
library = ffi.dlopen(str(fastact.get_library()))


def _symbol(case: Case) -> str:
    return f"fastact_{case.name}_{SUFFIXES[case.dtype]}"


def _pointers(data: Operands) -> list[object]:
    return [ffi.cast("void *", array.ctypes.data) for array in (*data.inputs, data.out)]


def _scalars(case: Case) -> tuple[float, ...]:
    """The sizes and parameters that follow the pointers."""
    if case.function in SOFTMAXES:
        return (*case.shape, 1, case.scale)
    return (case.size, *case.parameters)


def from_cffi(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE + SOFTMAXES:
        entry = getattr(library, _symbol(case))
        pointers = map(ffi.cast, ffi.typeof(entry).args, _pointers(data))
        arguments, out = (*pointers, *_scalars(case)), data.out
        yield Call(lambda: entry(*arguments) or out)


def _compile(call: str) -> object:
    source = Path(__file__).with_name("repeat.c")
    with TemporaryDirectory() as folder:
        target = f"{folder}/repeat.so"
        flags = ["-O2", "-shared", "-fPIC", f"-DCALL={call}", f"-I{fastact.get_include()}"]
        subprocess.run(["cc", *flags, source, fastact.get_library(), "-o", target], check=True)
        return ffi.dlopen(target)


def from_c(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE + SOFTMAXES:
        pointers = ffi.new("void *[]", _pointers(data))
        arguments = [*(f"data[{i}]" for i in range(len(pointers))), *map(repr, _scalars(case))]
        loop = _compile(f"{_symbol(case)}({', '.join(arguments)})")
        times = max(1, min(4 * K, 1024 * K // case.size))  # enough to hide the way in from Python
        yield Call(lambda: loop.repeat(pointers, times) or data.out, count=times)


def kernel_alone(case: Case, data: Operands) -> Iterator[Call]:
    """The case's share of a call that is long enough to hide its overhead, yet stays in L1."""
    longer = replace(case, shape=(K // case.shape[-1], case.shape[-1]))
    for call in from_c(longer, operands.make(longer)):
        yield Call(call.run, count=call.count * longer.size / case.size, checked=False)
