"""What a careful user does for a library that needs C order, or one type throughout."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from case import LOSSES, Case
from operands import Operands, empty
from timing import Call

Contestant = Callable[[Case, Operands], Iterator[Call]]
Copier = Callable[[NDArray, NDArray], Callable[[], object]]  # of a target and a source


def memory_order(array: NDArray) -> tuple[int, ...]:
    """Its axes, the outermost first."""
    if array.flags.c_contiguous:
        return tuple(range(array.ndim))
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis])))


def in_memory_order(calls: Contestant) -> Contestant:
    """Transposes every operand so that x is in C order, which costs nothing."""

    def transposed(case: Case, data: Operands) -> Iterator[Call]:
        order, rank, axis = memory_order(data.x), data.x.ndim, case.axis % data.x.ndim
        if list(order) == sorted(order) or (case.weighted and case.function in LOSSES):
            yield from calls(case, data)  # A loss's weights are tied to its first two axes.
            return
        row_order = [each - (each > axis) for each in order if each != axis]
        per_row = [data.second] if case.has_labels else []
        if case.reduces:
            per_row = [data.out if case.direction == "forward" else data.grad]

        def transpose(array: NDArray) -> NDArray:
            if any(array is each for each in per_row):
                return array.transpose(row_order)
            return array[(None,) * (rank - array.ndim)].transpose(order)

        moved = data.map(transpose)

        def restore(call: Call, result: NDArray) -> NDArray:
            result = call.restore(result)
            if result.size != data.out.size:
                return result
            back = np.argsort(order if data.out.ndim == rank else row_order)
            return result.reshape(moved.out.shape).transpose(back)

        plain = replace(case, shape=moved.x.shape, axis=order.index(axis), layout="")
        for call in calls(plain, moved):
            yield replace(call, restore=partial(restore, call))

    return transposed


def numpy_copier(target: NDArray, source: NDArray) -> Callable[[], object]:
    return partial(np.copyto, target, source, "unsafe")


def staged(calls: Contestant, copier: Copier = numpy_copier, packs: bool = False) -> Contestant:
    """Converts operands of other types within the timed call, through buffers that exist already.

    With `packs`, strided operands go through those too.
    """

    def converting(case: Case, data: Operands) -> Iterator[Call]:
        before, after = [], []

        def stage(array: NDArray) -> NDArray:
            is_label = case.has_labels and array is data.second
            dtype = "int64" if is_label else case.working_type
            if array is data.keep or (
                array.dtype == dtype and (array.flags.c_contiguous or not packs)
            ):
                return array
            buffer = empty(array.shape, dtype)
            if any(array is out for out in data.outs):
                after.append(copier(array, buffer))
            else:
                before.append(copier(buffer, array))
                before[-1]()
            return buffer

        def around(run: Callable[[], object]) -> object:
            for copy in before:
                copy()
            results = run()
            for copy in after:
                copy()
            return results

        buffers = data.map(stage)
        plain = replace(case, dtype=case.working_type, beside="", into="")
        # What is converted on its way out must be written to the buffer, and not to a new array.
        for call in calls(replace(plain, out="") if after else plain, buffers):
            yield replace(call, run=partial(around, call.run)) if before or after else call

    return converting
