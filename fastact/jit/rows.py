"""The loop around a row algorithm."""

from fastact.catalogue import RowKernel
from fastact.jit.access import Row
from fastact.jit.axes import Addresses, Runs, advance, pieces
from fastact.jit.interpreter import formula
from fastact.jit.memory import read_one
from fastact.jit.values import Value, each, smaller, trace, where

VECTOR_BYTES = 64  # on every CPU, so that sums are added in the same order


def loop(
    kernel: RowKernel,
    codes: dict[str, str],
    runs: Runs,
    across: Value,
    addresses: Addresses,
    strides: Addresses,
    count: Value,
) -> None:
    """Process `count` rows. The operands are those of `codes`, the parameters among them."""
    places = dict(zip(codes, addresses, strict=True))
    parameters = [read_one(codes[name], places[name]) for name in kernel.parameters]
    together = where(across, trace().lanes, 1)

    def process(i: Value) -> None:
        first = i * together
        origins = advance(addresses, strides, first)
        row = Row(codes, origins, strides, smaller(count - first, together), runs, across)
        formula(kernel.name)(row, *parameters)

    each(pieces(count, together), process)
