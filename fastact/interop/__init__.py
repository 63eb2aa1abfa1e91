"""Arrays of other libraries come back as what went in.

An adapter strips one library's wrapping from a call, runs it again, and wraps the results. It is
imported only on meeting one of that library's arrays, so fastact never loads the library itself.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from fastact.operations.base import Call

Adapter = Callable[["Call"], tuple[Any, ...]]

_PLAIN = {np.ndarray, np.float32, np.float64, float, int, list, type(None)}

# The adapter, then the library and its classes. Those that can hold the others come first.
_ADAPTERS = (
    ("xarray", "xarray", ("DataArray", "Dataset")),
    ("pandas", "pandas", ("Series", "DataFrame")),
    ("dask", "dask.array", ("Array",)),
    ("torch", "torch", ("Tensor",)),
    ("masked", "numpy.ma", ("MaskedArray",)),
)


def find_adapter(values: Sequence[Any]) -> Adapter | None:
    foreign = [value for value in values if type(value) not in _PLAIN]
    if not foreign:
        return None
    for adapter, library, names in _ADAPTERS:
        # A library that another thread is still importing may lack its classes.
        classes = tuple(getattr(sys.modules.get(library), name, ()) for name in names)
        if any(isinstance(value, classes) for value in foreign):
            return _load(adapter)
    if any(hasattr(value, "__cuda_array_interface__") for value in foreign):
        return _load("cuda")
    if any(isinstance(value, np.ndarray) for value in foreign):
        return _load("subclass")
    return None


def _load(name: str) -> Adapter:
    adapter: Adapter = import_module(f"{__name__}.{name}").run
    return adapter
