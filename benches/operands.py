"""The arrays of one case. All contestants share them, so none has luckier addresses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from math import prod

import numpy as np
from numpy.typing import DTypeLike, NDArray

import fastact
from case import ARGUMENTS, LOSSES, ROW_VALUES, TYPES, Case, M
from fastact.catalogue import ACTIVATION

PAGE = 4096
MALLOC_ALIGNMENT = 16  # which is also the room that it leaves between two arrays
# For a strided layout: how much wider than its view the whole array is, and the view's step.
STRIDED = {"row slices": (4 / 3, 1), "steps": (2, 2), "halves": (2, 1), "reversed": (1, -1)}
# For another order than C's: a list of the axes, rearranged so that the outermost comes first.
ORDERS: dict[str, Callable[[list[int]], list[int]]] = {
    "Fortran": lambda axes: axes[::-1],
    "transposed": lambda axes: axes[:-2] + axes[:-3:-1],
    "channels last": lambda axes: axes[:1] + axes[2:] + axes[1:2],
}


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

    def map(self, change: Callable[[NDArray], NDArray]) -> "Operands":
        """With each array changed. An output that is x itself stays so."""
        x = change(self.x)
        singles = {name: getattr(self, name) for name in ("grad", "second", "bias", "keep")}
        return Operands(
            x,
            tuple(x if out is self.x else change(out) for out in self.outs),
            weights=tuple(map(change, self.weights)),
            **{name: change(array) for name, array in singles.items() if array is not None},
            **{"wide": self.wide, "columns": self.columns} if x is self.x else {},
        )


def empty(shape: tuple[int, ...], dtype: DTypeLike, layout: str = "", address: int = 0) -> NDArray:
    """At a fixed place in a page, so that the allocator's whims do not move the timings."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 2 * PAGE, np.uint8)
    start = -memory.ctypes.data % PAGE + address % PAGE
    order = ORDERS.get(layout, list)(list(range(len(shape))))
    array = memory[start : start + size].view(dtype).reshape([shape[axis] for axis in order])
    return array.transpose(np.argsort(order))


class Allocator:
    """Puts the arrays of one case where it asks."""

    def __init__(self, case: Case) -> None:
        self.address, self.heap = case.address, case.heap

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike, layout: str = "") -> NDArray:
        array = empty(shape, dtype, layout, self.address)
        if self.heap:
            self.address += array.nbytes + -array.nbytes % MALLOC_ALIGNMENT + MALLOC_ALIGNMENT
        return array

    def copy(self, values: NDArray, dtype: DTypeLike, layout: str = "") -> NDArray:
        array = self.empty(values.shape, dtype, layout)
        array[...] = values
        return array


@lru_cache(maxsize=8)
def _pool(size: int, seed: int) -> NDArray:
    return np.random.default_rng(seed).standard_normal(size, np.float32)


def _normal(shape: tuple[int, ...], sigma: float, seed: int) -> NDArray:
    """In float32. Small arrays are cut from one pool, which is then drawn only once."""
    size = prod(shape)
    return _pool(max(size, 4 * M), seed)[:size].reshape(shape) * np.float32(sigma)


def normal(shape: tuple[int, ...], case: Case, sigma: float, seed: int) -> NDArray:
    return Allocator(case).copy(_normal(shape, sigma, seed), case.dtype, case.layout)


def _along_axis(case: Case) -> tuple[int, ...]:
    """The shape of an array that lies along the case's axis, and broadcasts along the others."""
    length, *after = case.shape[case.axis :]
    return (length, *[1] * len(after))


def _result_shape(case: Case) -> tuple[int, ...]:
    shape = list(case.shape)
    if case.reduces:
        del shape[case.axis]
    if case.function == "glu":
        shape[case.axis] //= 2
    return tuple(shape)


def _output_shapes(case: Case, second: NDArray | None) -> list[tuple[int, ...]]:
    if case.direction == "forward":
        return [_result_shape(case)]
    return [case.shape] if second is None else [case.shape, second.shape]


def _second(case: Case) -> NDArray:
    """The values of the second array that the forward function needs."""
    if case.function == "prelu":
        return _normal(_along_axis(case), 0.25, seed=2)
    if case.has_labels:
        size = np.delete(case.shape, case.axis)
        return np.random.default_rng(2).integers(case.shape[case.axis], size=size)
    if case.soft:
        return fastact.softmax(_normal(case.shape, 1, seed=2), case.axis)
    if case.function == "sigmoid_cross_entropy" or case.beside not in ("", *TYPES):
        return _normal(case.shape, 1, seed=2) > 0.5
    if case.function == "logdiffexp":  # below x, which is positive
        return -0.01 - abs(_normal(case.shape, case.sigma, seed=2))
    return _normal(case.shape, 2 if case.takes("up") else case.sigma, seed=2)


def _weights(case: Case) -> list[NDArray]:
    shapes = [case.shape]
    if case.function in LOSSES:
        by_class = _along_axis(case)
        shapes = [by_class[:1] if case.takes("labels") else by_class, case.shape[:1]]
    return [np.exp(_normal(shape, 0.5, seed=4)) for shape in shapes]


def _keep(case: Case) -> NDArray:
    queries, keys = case.shape[-2:]
    if case.mask == "causal":
        return np.tri(queries, keys, keys - queries, dtype=bool)
    # Libraries differ on a row with nothing left, so each keeps its first entry.
    return (np.random.default_rng(3).random((queries, keys)) < 0.5) | (np.arange(keys) == 0)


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
        lowest = (import_module("ml_dtypes") if case.dtype == "bfloat16" else np).finfo(x.dtype).min
        np.copyto(rows, lowest, where=rng.random(column) < 0.25)
    elif case.values == "far off":
        rows += rng.normal(0, 1000, column)


def _first(case: Case, shape: tuple[int, ...], columns: slice, memory: Allocator) -> NDArray:
    """The whole of the array that x is these columns of."""
    values = _normal(shape, case.sigma, seed=0) + case.centre
    if case.function in ACTIVATION and (domain := ACTIVATION[case.function].domain)[0] == 0:
        # A probability must not round to 0 or 1, where the slope of logit is infinite.
        values = 0.001 + 0.99 / (1 + np.exp(-values)) if domain[1] == 1 else abs(values)
    if case.function == "logdiffexp":
        values = abs(values)
    wide = memory.copy(values, case.dtype, case.layout)
    if case.values:
        _shape_rows(wide[..., columns], case)
    return wide


def make(case: Case) -> Operands:
    if "bfloat16" in (case.dtype, case.beside, case.into):
        import_module("ml_dtypes")  # which teaches NumPy that name
    memory, (*rows, length) = Allocator(case), case.shape
    widening, step = STRIDED.get(case.layout, (1, 1))
    columns = slice(None, length * step if step > 0 else None, step)
    wide = _first(case, (*rows, round(length * widening)), columns, memory)
    data = Operands(wide[..., columns], ())
    if case.layout in STRIDED:
        data.wide, data.columns = wide, columns

    order = "" if case.others == "beside C order" else case.layout
    floats = case.beside if case.beside in TYPES else case.dtype
    if case.has_labels:
        data.second = memory.copy(_second(case), case.beside or "int64")
    elif case.layout == "halves":
        data.second = wide[..., length:]
    elif case.has_second:
        data.second = memory.copy(_second(case), case.beside or case.dtype, order)
    if case.direction != "forward":
        shape = (length,) if case.others == "broadcast grad" else _result_shape(case)
        data.grad = memory.copy(_normal(shape, 1, seed=1), floats, order)
    if case.direction == "from_output":
        getattr(fastact, case.function)(
            data.x,
            *ARGUMENTS.get(case.function, ()),
            out=data.x,
            **{"axis": case.axis} if case.takes("axis") else {},
        )
    if case.bias:
        data.bias = memory.copy(_normal(_along_axis(case), 0.5, seed=3), floats)
    if case.weighted:
        per_entry = "" if case.function in LOSSES else order
        data.weights = tuple(memory.copy(each, case.dtype, per_entry) for each in _weights(case))
    if case.mask:
        data.keep = _keep(case)

    order = "" if case.out == "into C order" else case.layout
    shapes = _output_shapes(case, data.second)
    data.outs = tuple(memory.empty(shape, case.out_type, order) for shape in shapes)
    if case.out == "in place":
        data.outs = (data.x,)
    return data
