"""The arrays of one case. All contestants share them, so none has luckier addresses."""

from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from math import prod

import numpy as np
from numpy.typing import DTypeLike, NDArray

import fastact
from case import ARGUMENTS, LOSSES, ROW_VALUES, Case
from fastact.catalogue import ACTIVATION, GATES

PAGE = 4096
# For a strided layout: how much wider than its view the whole array is, and the view's step.
STRIDED = {"row slices": (4 / 3, 1), "steps": (2, 2), "halves": (2, 1)}


@dataclass
class Operands:
    x: NDArray  # the forward's output, for the direction "from_output"
    outs: tuple[NDArray, ...]
    grad: NDArray | None = None
    second: NDArray | None = None  # `up`, prelu's weight, or the labels
    bias: NDArray | None = None
    weights: tuple[NDArray, ...] = ()  # a loss's, by class and by sample; or logsumexp's `b`
    keep: NDArray | None = None  # the mask of a causal or masked softmax
    wide: NDArray | None = None  # in a strided layout, x is wide[..., columns]
    columns: slice | None = None

    @property
    def inputs(self) -> tuple[NDArray, ...]:
        """In the order that fastact takes them."""
        return tuple(array for array in (self.grad, self.x, self.second) if array is not None)

    @property
    def out(self) -> NDArray:
        return self.outs[0]

    @property
    def additive_mask(self) -> NDArray:
        """The mask as 0 and -inf, which is the fastest form for the peers."""
        mask = empty(self.keep.shape, self.x.dtype)
        mask[...] = np.where(self.keep, 0, -np.inf)
        return mask


def empty(shape: tuple[int, ...], dtype: DTypeLike, layout: str = "") -> NDArray:
    """At a fixed place in a page, so that the allocator's whims do not move the timings."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 2 * PAGE, np.uint8)
    start = -memory.ctypes.data % PAGE + (16 if layout == "16-byte aligned" else 0)
    order = "F" if layout == "Fortran" else "C"
    return memory[start : start + size].view(dtype).reshape(shape, order=order)


@lru_cache(maxsize=4)
def _standard_normal(size: int, seed: int) -> NDArray:
    return np.random.default_rng(seed).standard_normal(size, np.float32)


def normal(shape: tuple[int, ...], case: Case, sigma: float, seed: int) -> NDArray:
    array = empty(shape, case.dtype, case.layout)
    values = _standard_normal(array.size, seed).reshape(shape)
    return np.multiply(values, sigma, out=array, casting="unsafe")


def _result_shape(case: Case) -> tuple[int, ...]:
    shape = list(case.shape)
    if case.function == "logsumexp":
        del shape[case.axis]
    if case.function == "glu":
        shape[case.axis] //= 2
    return tuple(shape)


def _output_shapes(case: Case, second: NDArray | None) -> list[tuple[int, ...]]:
    if case.direction == "forward":
        return [_result_shape(case)]
    return [case.shape] if second is None else [case.shape, second.shape]


def _second(case: Case, wide: NDArray) -> NDArray | None:
    length = case.shape[-1]
    if case.function == "prelu":
        return normal((length,), case, 0.25, seed=2)
    if case.function == "softmax_cross_entropy":
        size = np.delete(case.shape, case.axis)
        return np.random.default_rng(2).integers(case.shape[case.axis], size=size)
    if case.function == "sigmoid_cross_entropy":
        targets = normal(case.shape, case, 1, seed=2)
        return np.greater(targets, 0.5, out=targets)
    if case.function == "logaddexp":
        return normal(case.shape, case, case.sigma, seed=2)
    if case.function in GATES and case.function != "glu":
        return wide[..., length:] if case.layout == "halves" else normal(case.shape, case, 2, 2)
    return None


def _weights(case: Case) -> tuple[NDArray, ...]:
    shapes = [case.shape]
    if case.function in LOSSES:
        trailing = (1,) * (len(case.shape) - 2) if case.function != LOSSES[0] else ()
        shapes = [(case.shape[case.axis], *trailing), case.shape[:1]]
    return tuple(np.exp(array := normal(shape, case, 0.5, seed=4), out=array) for shape in shapes)


def _keep(case: Case) -> NDArray:
    queries, keys = case.shape[-2:]
    if case.mask == "causal":
        return np.tri(queries, keys, keys - queries, dtype=bool)
    return np.random.default_rng(3).random((queries, keys)) < 0.5


def _shape_rows(x: NDArray, case: Case) -> None:
    """Give the rows the case's kind of values. Masks are as a transformer adds them."""
    if case.values not in ROW_VALUES:
        x[...] = import_module("attention").scores(case.values, case.shape)
        return
    rows, rng = np.moveaxis(x, case.axis, -1), np.random.default_rng(5)
    column, places = (*rows.shape[:-1], 1), np.arange(rows.shape[-1])
    if case.values == "peaked":
        rows += 30 * (places == rng.integers(len(places), size=column))
    elif case.values == "padded":
        np.copyto(rows, -np.inf, where=places > rng.integers(len(places), size=column))
    elif case.values == "fully masked":
        np.copyto(rows, np.finfo(x.dtype).min, where=rng.random(column) < 0.25)
    elif case.values == "far off":
        rows += rng.normal(0, 1000, column)


def make(case: Case) -> Operands:
    if case.dtype == "bfloat16":
        import_module("ml_dtypes")  # which teaches NumPy that name
    *rows, length = case.shape
    widening, step = STRIDED.get(case.layout, (1, 1))
    wide = normal((*rows, round(length * widening)), case, case.sigma, seed=0)
    if case.centre:
        wide += case.centre
    if case.values:
        _shape_rows(wide, case)
    if case.function in ACTIVATION and (domain := ACTIVATION[case.function].domain)[0] == 0:
        # A probability must not round to 1, where the slope of logit is infinite.
        wide[...] = 0.99 / (1 + np.exp(-wide)) if domain[1] == 1 else abs(wide)
    columns = slice(0, length * step, step)
    second = _second(case, wide)
    outs = tuple(empty(shape, case.dtype, case.layout) for shape in _output_shapes(case, second))
    data = Operands(wide[..., columns], outs, second=second)

    if case.layout in STRIDED:
        data = replace(data, wide=wide, columns=columns)
    if case.layout == "in place":
        data.outs = (data.x,)
    if case.direction != "forward":
        shape = (length,) if case.layout == "broadcast grad" else _result_shape(case)
        data.grad = normal(shape, case, 1, seed=1)
    if case.direction == "from_output":
        getattr(fastact, case.function)(data.x, *ARGUMENTS.get(case.function, ()), out=data.x)
    if case.bias:
        data.bias = normal((length,), case, 0.5, seed=3)
    if case.weighted:
        data.weights = _weights(case)
    if case.mask == "-inf":
        np.copyto(data.x, -np.inf, where=~_keep(case))
    elif case.mask:
        data.keep = _keep(case)
    return data
