"""Arrays of other libraries come back as what went in.

An adapter strips one library's wrapping from a call, lets it proceed, and wraps the results. It is
imported only on meeting one of that library's arrays, so fastact never loads the library itself.
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from fastact.api.call import Call, Proceed, Results
from fastact.api.scalars import refuse_tracer
from fastact.catalogue import Axis

Adapter = Callable[[Call, Proceed], Results]

_PLAIN = {np.ndarray, np.float32, np.float64, float, int, list, type(None)}

# The adapter, then the library and its classes. Tensors come first, since any other library would
# convert them in a way that changes them. Likewise, only the adapter for polars keeps its nulls.
# Then come those that can hold the others.
_ADAPTERS = (
    ("torch", "torch", ("Tensor",)),
    ("torch", "torch.fx", ("Proxy",)),
    ("polars", "polars", ("DataFrame",)),
    ("xarray", "xarray", ("DataArray", "Dataset", "Variable")),
    ("pandas", "pandas", ("Series", "DataFrame")),
    ("dask", "dask.array", ("Array",)),
    ("masked", "numpy.ma", ("MaskedArray",)),
)


def find_adapter(call: Call) -> Adapter | None:
    values = *call.arrays.values(), *call.out
    if _PLAIN.issuperset(map(type, values)):
        return None
    foreign = [value for value in values if type(value) not in _PLAIN]
    for name, value in call.arrays.items():
        refuse_tracer(call.name, name, value)
    for adapter, library, names in _ADAPTERS:
        # A library that another thread is still importing may lack its classes.
        classes = tuple(getattr(sys.modules.get(library), name, ()) for name in names)
        if any(isinstance(value, classes) for value in foreign):
            return _load(adapter)
    if any(map(is_on_gpu, foreign)):
        return _load("cuda")
    if any(map(_overrides_ufuncs, foreign)) and _has_ufunc(call):
        return _load("ufunc")
    if any(isinstance(value, np.ndarray) for value in foreign):
        return _load("subclass")
    return None


def _overrides_ufuncs(value: Any) -> bool:
    return not isinstance(value, np.ndarray) and bool(getattr(value, "__array_ufunc__", None))


def _has_ufunc(call: Call) -> bool:
    """Such libraries seldom take `out` or two results, so those calls go through plain arrays."""
    function = call.function
    if function.kernel.rowwise or len(call.out) > 1 or call.out[0] is not None:
        return False
    if function.axis is Axis.CHANNELS:
        return call.options["axis"] is None and getattr(call.x, "ndim", 1) <= 2
    return function.axis is Axis.NONE


def is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__cuda_array_interface__"):
        return True
    # JAX withholds that interface from the types that it cannot name, such as bfloat16.
    jax = sys.modules.get("jax")
    is_jax = jax and isinstance(value, jax.Array)
    return bool(is_jax) and any(device.platform == "gpu" for device in value.devices())


@cache
def _load(name: str) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{name}").run
    return adapter
