"""One use of a public function, in the form that adapters pass on."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.exceptions import AxisError

from fastact.api.geometry import Geometry, lay_out
from fastact.catalogue import Function

Results = tuple[Any, ...]


class Call(NamedTuple):
    function: Function
    arrays: dict[str, Any]  # less the optional ones that are absent
    options: dict[str, Any]  # the parameters too
    out: Results  # one per result; None where it is to be allocated

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def x(self) -> Any:
        """The array whose axes the others follow."""
        return self.arrays[self.function.principal]

    def arguments(self) -> list[Any]:
        """As the public function hands them on."""
        function, out = self.function, None
        if any(each is not None for each in self.out):
            out = self.out[-1] if function.is_loss else self.out if self.out[1:] else self.out[0]
        arrays = [self.arrays.get(operand.name) for operand in function.inputs]
        return [*arrays, *map(self.options.__getitem__, function.scalars), out]

    def geometry(self) -> Geometry:
        """Reads the arrays' shapes alone, so they may belong to any library."""
        shapes = {name: tuple(np.shape(array)) for name, array in self.arrays.items()}
        return lay_out(self.function, shapes, self.options)

    def principal_first(self) -> list[tuple[str, Any]]:
        return sorted(self.arrays.items(), key=lambda item: item[0] != self.function.principal)

    def with_arrays(self, **arrays: Any) -> "Call":
        return self._replace(arrays=self.arrays | arrays)

    def with_options(self, **options: Any) -> "Call":
        return self._replace(options=self.options | options)

    def converted(self, kind: Any, convert: Callable[[Any], Any]) -> "Call":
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

        return (
            self.with_options(axis=number(self.options["axis"])) if "axis" in self.options else self
        )

    def deliver(self, *results: Any) -> Results:
        """The results, but the caller's own object for each that was given as `out`."""
        return tuple(r if out is None else out for r, out in zip(results, self.out, strict=True))


Proceed = Callable[[Call], Results]  # runs a call, through whatever adapters it still needs
