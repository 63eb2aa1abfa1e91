"""Arrays of other libraries come back as what went in.

An adapter strips one library's wrapping from a call, lets it proceed, and wraps the results. It is
imported only on meeting one of that library's arrays, so fastact never loads the library itself.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from fastact.api.call import Call, Proceed, Results

Adapter = Callable[[Call, Proceed], Results]

_PLAIN = {np.ndarray, np.float32, np.float64, float, int, list, type(None)}

# The adapter, then the library and its classes. Tensors come first, since any other library would
# convert them in a way that changes them. Then come those that can hold the others.
_ADAPTERS = (
    ("torch", "torch", ("Tensor",)),
    ("xarray", "xarray", ("DataArray", "Dataset", "Variable")),
    ("pandas", "pandas", ("Series", "DataFrame")),
    ("dask", "dask.array", ("Array",)),
    ("masked", "numpy.ma", ("MaskedArray",)),
)


def find_adapter(values: Sequence[Any]) -> Adapter | None:
    if _PLAIN.issuperset(map(type, values)):
        return None
    foreign = [value for value in values if type(value) not in _PLAIN]
    for adapter, library, names in _ADAPTERS:
        # A library that another thread is still importing may lack its classes.
        classes = tuple(getattr(sys.modules.get(library), name, ()) for name in names)
        if any(isinstance(value, classes) for value in foreign):
            return _load(adapter)
    if any(map(is_on_gpu, foreign)):
        return _load("cuda")
    if any(isinstance(value, np.ndarray) for value in foreign):
        return _load("subclass")
    return None


def is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__cuda_array_interface__"):
        return True
    # JAX withholds that interface from the types that it cannot name, such as bfloat16.
    jax = sys.modules.get("jax")
    is_concrete = jax and isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
    return bool(is_concrete) and any(device.platform == "gpu" for device in value.devices())


@cache
def _load(name: str) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{name}").run
    return adapter
