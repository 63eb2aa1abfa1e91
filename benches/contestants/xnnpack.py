"""XNNPACK's float32 operators, as Debian 12 packages them, set up once and then only run."""

import ctypes
import ctypes.util
import weakref
from collections.abc import Iterator
from ctypes import c_float, c_size_t, c_void_p
from functools import cache

from case import Case
from operands import Operands
from timing import Call

_path = ctypes.util.find_library("XNNPACK")
# Later versions, which have `reshape` functions, give the same names other signatures.
if _path is None or hasattr(xnn := ctypes.CDLL(_path), "xnn_reshape_softmax_nc_f32"):
    raise ModuleNotFoundError(name="XNNPACK from 2022")
xnn.xnn_initialize(None)
xnn.pthreadpool_create.restype = c_void_p

OPERATORS = {
    "sigmoid": ("sigmoid",),
    "elu": ("elu", 1),
    "relu": ("clamp", 0, float("inf")),
    "leaky_relu": ("leaky_relu", 0.01),
    "hard_swish": ("hardswish",),
    "softmax": ("softmax",),
}


@cache
def _pool(threads: int) -> c_void_p:
    return c_void_p(xnn.pthreadpool_create(c_size_t(threads)) if threads > 1 else None)


def calls(case: Case, data: Operands) -> Iterator[Call]:
    plain = Case(case.function, shape=case.shape, threads=case.threads, sigma=case.sigma)
    if case != plain or case.function not in OPERATORS:
        return
    name, *parameters = OPERATORS[case.function]
    operator, pool = c_void_p(), _pool(case.threads)
    rows, length = map(c_size_t, data.x.reshape(-1, case.shape[-1]).shape)
    create, setup = (getattr(xnn, f"xnn_{step}_{name}_nc_f32") for step in ("create", "setup"))
    create(length, length, length, *map(c_float, parameters), 0, ctypes.byref(operator))
    setup(operator, rows, data.x.ctypes, data.out.ctypes, pool)
    call = Call(lambda: xnn.xnn_run_operator(operator, pool) or data.out)
    weakref.finalize(call.run, xnn.xnn_delete_operator, operator)
    yield call
