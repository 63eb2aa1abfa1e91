"""The NEON kernels on an x86 machine: cross-compiled, and run in QEMU."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.cases import Case

TARGET = "qemu-neon"
HERE = Path(__file__).parent
BUILD = HERE.resolve().parents[1] / "build" / "aarch64"
COMPILERS = {"CC": "aarch64-linux-gnu-gcc", "CXX": "aarch64-linux-gnu-g++"}


def build() -> None:
    script = HERE.parent / "build_library.py"
    subprocess.run([sys.executable, script, BUILD], env=os.environ | COMPILERS, check=True)
    subprocess.run([COMPILERS["CC"], HERE / "serve.c", "-o", BUILD / "serve"], check=True)


class Kernel:
    """Is called as its case is."""

    def __init__(self, case: Case, dtype: str) -> None:
        self.inputs = 1 if case.part == "value" else 2
        size = np.dtype(dtype).itemsize
        symbol, parameters = f"fastact_{case.kernel}_f{8 * size}", (*case.parameters, 0, 0)[:2]
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", BUILD / "serve"]
        command += [BUILD / "libfastact.so", symbol, size, self.inputs, *parameters]
        settings = os.environ | {"FASTACT_ISA": "neon", "FASTACT_NUM_THREADS": "1"}
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = subprocess.Popen(list(map(str, command)), env=settings, **pipes)

    def __call__(self, x: NDArray, grad: NDArray | None = None, out: Any = None) -> NDArray:
        arrays = (np.ones_like(x) if grad is None else grad, x)[-self.inputs :]
        self.server.stdin.writelines([np.uint64(x.size), *arrays])
        self.server.stdin.flush()
        out = np.empty_like(x) if out is None else out
        out.flat = np.frombuffer(self.server.stdout.read(x.nbytes), x.dtype, x.size)
        return out
