"""Input as people hold it: through fastact, and through the holder's own library."""

from collections.abc import Callable, Iterator
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

import fastact
from case import Case
from operands import Operands
from timing import Call


def _data_array(x: NDArray) -> object:
    coords = [("row", np.arange(x.shape[0])), ("column", np.arange(x.shape[1]))]
    return import_module("xarray").DataArray(x, coords)


HOLDERS: dict[str, Callable[[NDArray], object]] = {
    "tensor": lambda x: import_module("torch").tensor(x),
    "frame": lambda x: import_module("pandas").DataFrame(x.reshape(-1, 8)),
    "series": lambda x: import_module("pandas").Series(x.ravel()),
    "data array": _data_array,
    "integers": lambda x: x.round().astype(np.int64),
    "list": lambda x: x.tolist(),
    "mixed types": lambda x: x,
}


def _bias(data: Operands) -> NDArray:
    return np.linspace(-1, 1, data.x.shape[-1])


def function(case: Case, data: Operands) -> Iterator[Call]:
    public, x, bias = getattr(fastact, case.name), HOLDERS[case.holder](data.x), _bias(data)
    yield Call(
        (lambda: public(x, bias=bias)) if case.holder == "mixed types" else lambda: public(x)
    )


def its_own(case: Case, data: Operands) -> Iterator[Call]:
    x, bias = HOLDERS[case.holder](data.x), _bias(data)
    if case.holder == "tensor":
        torch = import_module("torch")
        own = getattr(torch, case.name, None) or getattr(torch.nn.functional, case.name)
    elif case.name == "tanh":
        own = np.tanh
    else:
        own = getattr(import_module("scipy.special"), case.name.replace("sigmoid", "expit"))
    if case.holder == "mixed types":
        yield Call(lambda: own(x + bias))
    else:
        yield Call((lambda: own(x, -1)) if case.name == "softmax" else lambda: own(x))
