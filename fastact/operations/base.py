"""An operation stands behind each public function, and a call is one use of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.exceptions import AxisError
from numpy.typing import ArrayLike

from fastact import backends, interop
from fastact.backends.protocol import Array

Pair = tuple[Array, Array]
OutPair = tuple[ArrayLike | None, ArrayLike | None]

_OPTIONAL_ARRAYS = ("bias", "where")

# For each axis of an operand, the axis of x that it runs along. None: it has length 1.
Placement = tuple[int | None, ...]


class Geometry(NamedTuple):
    """How a call's arrays and results line up: what labels, masks and chunks need to follow it."""

    ndim: int
    arrays: dict[str, Placement]
    results: tuple[Placement, ...]
    row_axes: tuple[int, ...] = ()  # an entry's result depends on its neighbours along these
    halved: int | None = None  # along this axis, glu's result and grad are half as long as x


def spread(array: Array, placement: Placement, ndim: int) -> Array:
    """A view of the array with all `ndim` axes of x, of length 1 where it has none."""
    lengths = dict(zip(placement, array.shape, strict=True))
    return array.reshape([lengths.get(axis, 1) for axis in range(ndim)])


class Call(NamedTuple):
    operation: "Operation"
    arrays: dict[str, Any]
    options: dict[str, Any]
    out: tuple[Any, ...]  # one per result; None where it is to be allocated

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def x(self) -> Any:
        """The array whose axes the others follow."""
        return self.arrays[self.operation.principal]

    def geometry(self) -> Geometry:
        return self.operation.geometry(self)

    def trailing(self, ndim: int) -> dict[str, Placement]:
        """Where NumPy's broadcasting places each array among `ndim` axes."""
        return {name: tuple(range(ndim - np.ndim(a), ndim)) for name, a in self.arrays.items()}

    def principal_first(self) -> list[tuple[str, Any]]:
        return sorted(self.arrays.items(), key=lambda item: item[0] != self.operation.principal)

    def converted(self, kind: type, convert: Callable[[Any], Any]) -> "Call":
        """The same call, with each array of the given kind converted, those in `out` too."""
        return self._replace(
            arrays={k: convert(a) if isinstance(a, kind) else a for k, a in self.arrays.items()},
            out=tuple(convert(out) if isinstance(out, kind) else out for out in self.out),
        )

    def with_axis_names(self, axes: Mapping[Hashable, int]) -> "Call":
        """The same call, with each name in its `axis` option replaced by a number."""

        def number(axis: Any) -> Any:
            if isinstance(axis, tuple | list):
                return tuple(map(number, axis))
            if isinstance(axis, str) and axis not in axes:
                raise AxisError(f"{self.name}: axis {axis!r} is not one of {list(axes)}")
            return axes[axis] if isinstance(axis, str) else axis

        if "axis" not in self.options:
            return self
        return self._replace(options={**self.options, "axis": number(self.options["axis"])})

    def run(self) -> tuple[Any, ...]:
        if adapter := interop.find_adapter([*self.arrays.values(), *self.out]):
            return adapter(self)
        return self.deliver(*(r if r.ndim else r[()] for r in self.operation.compute(self)))

    def deliver(self, *results: Any) -> tuple[Any, ...]:
        """The results, but the caller's own object for each that was given as `out`."""
        return tuple(r if out is None else out for r, out in zip(results, self.out, strict=True))


class Operation(ABC):
    """Called with its arrays, then its options, then `out`, all by position."""

    name: str
    arrays: tuple[str, ...]
    options: tuple[str, ...]
    results: tuple[str, ...] = ("y",)
    principal = "x"

    @abstractmethod
    def compute(self, call: Call) -> tuple[Array, ...]:
        """Check the arguments, then run the kernel. No array belongs to another library."""

    @abstractmethod
    def geometry(self, call: Call) -> Geometry:
        """Reads the arrays' shapes alone, so they may belong to any library."""

    def __call__(self, *arguments: Any) -> Any:
        *values, out = arguments
        arrays = {
            name: value
            for name, value in zip(self.arrays, values, strict=False)
            if value is not None or name not in _OPTIONAL_ARRAYS
        }
        options = dict(zip(self.options, values[len(self.arrays) :], strict=True))
        results = Call(self, arrays, options, self.unpack_out(out)).run()
        return results if len(results) > 1 else results[0]

    def unpack_out(self, out: Any) -> tuple[Any, ...]:
        if out is None:
            return (None,) * len(self.results)
        expected = f"{self.name}: out must hold one array for each of ({', '.join(self.results)})"
        if not isinstance(out, tuple):
            if len(self.results) > 1:
                raise TypeError(f"{expected}, as a tuple")
            return (out,)
        if len(out) != len(self.results):
            raise ValueError(f"{expected}, not {len(out)}")
        return out


def accelerate(operation: Operation) -> Callable[..., Array]:
    """The operation behind its compiled fast path, which hands on whatever it does not take."""
    if not backends.COMPILED:
        return operation
    from fastact._native import fast_path

    return fast_path(operation)


def accelerate_pair(operation: Operation) -> Callable[..., Pair]:
    """The same, typed for an operation with two results."""
    return cast(Callable[..., Pair], accelerate(operation))
