"""What a backend offers. It mirrors cext/jobs.h, and a module can implement it.

A backend checks nothing. Its caller makes sure that:

- operands are plain ndarrays. Masks are boolean, and indices native int64. Any other input may hold
  floats, integers or booleans, and an output any floats, in either byte order;
- parameters lie in their domains, and are rounded to the compute type;
- each output is an input, element for element, or shares no memory with any other operand.

Strides and alignment are arbitrary, inputs may be read-only, and arrays may be 0-d or empty.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastact.catalogue import Kernel

Array = NDArray[Any]
Pair = tuple[Array, Array]
OutPair = tuple[ArrayLike | None, ArrayLike | None]
Operands = Sequence[Array | None]  # by slot; None if absent


class Rows(NamedTuple):
    """What a row kernel needs to know beyond its operands."""

    axes: tuple[int, ...] = ()  # that a row spans, ascending. With none, each entry is a row
    causal: bool = False
    ignore_index: int | None = None
    offsets: Array | None = None  # contiguous int64. They cut the one axis into segments, the rows


class Backend(Protocol):
    def run(
        self,
        kernel: Kernel,
        operands: Operands,
        dtype: np.dtype[Any],
        parameters: Sequence[float],
        rows: Rows,
    ) -> None:
        """`dtype` is the float type that the inputs promote to. Each result is rounded once.

        The operands broadcast to the kernel's leader, and outputs do so only along a row.
        An operand with one value per row has length 1 along the row. An empty row gets one too.
        On segments, it has one for each, and all operands are required ones, of that type.
        """

    def total(self, terms: Array) -> float:
        """The sum in float64 of a float32 or float64 array, which is contiguous in some order."""

    def isa(self) -> str:
        """The instruction set in use: "avx512", "avx2", "neon" or "generic"."""

    def get_num_threads(self) -> int:
        """The most threads that one call may use, its caller included."""

    def set_num_threads(self, count: int) -> None:
        """`count` is between 1 and 1024."""

    def cap_threads(self, most: int) -> int:
        """A further limit, for the calling thread's calls alone. Returns the former one."""
