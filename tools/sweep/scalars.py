"""A kernel as `@njit` code calls it on scalars, which have formulas of their own."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

import fastact
from fastact.jit.njit.extension import register
from oracle.cases import Case

TARGET = "njit"


class Kernel:
    """It is called as a Case is, and takes `grad` for 1."""

    def __init__(self, case: Case) -> None:
        register()
        arguments = ["1.0"] * (case.part != "value") + ["x[i]", *map(repr, case.parameters)]
        source = f"""def loop(x, y):
            for i in range(x.size):
                y[i] = fastact.{case.kernel}({", ".join(arguments)})"""
        names: dict[str, Any] = {"fastact": fastact}
        exec(source, names)
        self.loop = numba.njit(names["loop"])

    def __call__(
        self, x: NDArray[Any], grad: object = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        out = np.empty_like(x) if out is None else out
        self.loop(x.ravel(), out.ravel())
        return out
