"""The memory roof: move as many bytes as the case reads and writes, and compute nothing."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from case import Case
from operands import Operands, empty
from timing import Call


def calls(case: Case, data: Operands) -> Iterator[Call]:
    arrays = (*data.inputs, *data.outs)
    alike = not (case.layout or case.out) and all(
        (array.shape, array.itemsize) == (data.x.shape, data.x.itemsize) for array in arrays
    )
    if alike and len(arrays) == 2:
        source, target = (array.view(np.uint8) for array in arrays)
    else:
        half = sum(array.nbytes for array in arrays) // 2
        source, target = empty((half,), np.uint8), empty((half,), np.uint8)
        source.fill(1)  # Untouched pages would all be one cached page of zeros.

    # memcpy is not the fastest at every size, so plain vector loops over the bits run too.
    yield Call(partial(np.copyto, target, source), checked=False)
    if alike and len(arrays) == 3:
        yield Call(partial(np.bitwise_or, *(a.view(np.uint8) for a in arrays)), checked=False)
    else:
        yield Call(partial(np.invert, source, target), checked=False)
