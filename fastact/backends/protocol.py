"""What a backend offers. It mirrors cext/jobs.h, and a module can implement it.

A backend checks nothing. Its caller makes sure that:

- floating-point operands are plain, native-byte-order ndarrays of one of the four float types;
- parameters lie in their domains;
- each output is an input, element for element, or shares no memory with any other operand.

Strides and alignment are arbitrary, inputs may be read-only, and arrays may be 0-d or empty.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from fastact.catalogue import Kernel, RowKernel

Array = NDArray[Any]


class Backend(Protocol):
    def elementwise(
        self,
        kernel: Kernel,
        inputs: Sequence[Array],
        bias: Array | None,
        outputs: Sequence[Array],
        parameters: Sequence[float],
    ) -> None:
        """Fill `outputs`, which have one shape. The inputs and the bias broadcast to it."""

    def rows(
        self,
        kernel: RowKernel,
        operands: Mapping[str, Array],
        row_axes: Sequence[int],
        parameters: Sequence[float],
        causal: bool,
        ignore_index: int,
    ) -> None:
        """Run a kernel on each row of `operands["x"]`, which spans the ascending `row_axes`.

        `operands` holds those that the catalogue lists, and perhaps "mask" (bool) and "bias".
        "out" has the shape of "x", and the others broadcast to it. "factor", "labels" (int64)
        and "result" have one entry per row: they have the dimensions of "x", with length 1 along
        the row. "result" has the type of "x" or its compute type, and an empty row gets one too.
        With no `row_axes`, each entry is a row.
        """

    def isa(self) -> str:
        """The instruction set in use: "avx512", "avx2", "neon" or "generic"."""

    def get_num_threads(self) -> int:
        """The most threads that one call may use, its caller included."""

    def set_num_threads(self, count: int) -> None:
        """`count` is between 1 and 1024."""
