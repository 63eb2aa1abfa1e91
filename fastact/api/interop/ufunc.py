"""An array-like with `__array_ufunc__`, such as a polars series, applies a ufunc in its own way."""

from importlib import import_module
from typing import Any

import numpy as np

from fastact import dispatch, jit
from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import FLOAT32, FLOAT64, as_array
from fastact.api.scalars import parameter_values
from fastact.catalogue import Role


def run(call: Call, proceed: Proceed) -> Results:
    function = call.function
    arrays = {name: _as_floats(call, name, value) for name, value in call.arrays.items()}
    for operand in function.inputs:
        if operand.role is Role.BIAS and operand.name in arrays:
            arrays[function.principal] = arrays[function.principal] + arrays[operand.name]
    # A ufunc checks no parameters. An expression has no type yet, so they must suit either.
    if "64" not in _type_name(call.x):
        parameter_values(function, call.options, FLOAT32)
    parameters = parameter_values(function, call.options, FLOAT64)
    return (_ufunc(function.kernel.name)(*map(arrays.get, function.kernel.inputs), *parameters),)


def _type_name(value: Any) -> str:
    return str(getattr(value, "dtype", "")).lower()


def _as_floats(call: Call, name: str, value: Any) -> Any:
    """Left to itself, a ufunc would give float16 for small integers."""
    if not hasattr(value, "__array_ufunc__") or isinstance(value, np.ndarray):
        array = as_array(call.name, name, value)
        value = array if array.ndim else float(array)
    return value if isinstance(value, float) or "float" in _type_name(value) else value / 1


def _ufunc(name: str) -> Any:
    if dispatch.current_name() == "cython":
        return getattr(import_module("fastact.ufuncs"), name)
    mirror = jit.ufunc(name)
    return getattr(mirror, "ufunc", mirror)
