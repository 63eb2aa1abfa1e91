"""The compiled backend: see fastact.protocol."""

cimport numpy as cnp

from fastact.compiled.binding.arrays cimport NO_STORAGE, any_storage, float_storage
from fastact.compiled.binding.draft cimport *
from fastact.compiled.jobs cimport *

import ctypes

from fastact.c_api import get_library
from fastact.catalogue import LOOP_INDEX

cnp.import_array()

# By its path: cext/abi/private.h says why.
_table = ctypes.c_char.in_dll(ctypes.CDLL(get_library()), "fastact_private_library")
library = (<const Library*><size_t>ctypes.addressof(_table))[0]

if library.environment_error() != NULL:
    raise ValueError(library.environment_error().decode(errors="replace"))


def run(kernel, operands, dtype, parameters, rows):
    cdef Draft draft
    cdef bint described = float_storage(dtype) != NO_STORAGE
    begin(&draft, LOOP_INDEX[kernel], operands[kernel.leader], float_storage(dtype))
    axes, draft.job.causal, ignore_index, offsets = rows
    for axis in axes:
        draft.job.row_axes |= axis_bit(axis)
    for slot, array in enumerate(operands):
        if array is not None:
            is_by_segment = offsets is not None and slot in kernel.per_row
            described &= add_broadcast(&draft, slot, array, draft.job.row_axes * is_by_segment)
    if not described:
        raise RuntimeError(f"{kernel.name} was handed operands that break the backend protocol")
    for index, value in enumerate(parameters):
        draft.job.parameters[index] = value
    draft.job.ignores, draft.job.ignore_index = ignore_index is not None, ignore_index or 0
    if offsets is None:
        run_draft(&draft, &library)
    else:
        bounds = <Offset*>(<cnp.ndarray>offsets).data
        run_draft_by_segment(&draft, bounds, len(offsets) - 1, &library)


cdef bint add_broadcast(Draft* draft, int slot, cnp.ndarray array, AxisSet of_any_length) noexcept:
    """Make the array an operand, if it broadcasts to the job's shape as NumPy means that."""
    cdef int lacking = draft.job.ndim - array.ndim
    for axis in range(draft.job.ndim):
        draft.strides[slot][axis] = 0
        if axis >= lacking and array.shape[axis - lacking] != 1:
            if array.shape[axis - lacking] != draft.shape[axis] and not of_any_length >> axis & 1:
                return False
            draft.strides[slot][axis] = array.strides[axis - lacking]
    put_operand(draft, slot, array)
    return lacking >= 0 and any_storage(array) != NO_STORAGE


def total(cnp.ndarray terms):
    return library.pairwise_sum(terms.data, terms.size, terms.itemsize == 8)


def isa():
    return library.isa().decode()


def get_num_threads():
    return library.get_num_threads()


def set_num_threads(int count):
    library.set_num_threads(count)


def cap_threads(int most):
    return library.cap_threads(most)
