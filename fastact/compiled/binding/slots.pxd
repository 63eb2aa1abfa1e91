# What the catalogue says of an operand, and how an array comes to fill its place in a job.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t

from fastact.compiled.binding.plan cimport *
from fastact.compiled.jobs cimport *


cdef struct Slot:
    int first, second  # the job's slots; `second` is -1 unless the array holds two halves
    int as_scalar  # the argument that may be this array instead, or -1
    bint optional, per_row, per_column, is_mask, is_index, is_wide, is_target, is_leading, is_kept


cdef inline int storage_for(const Slot* operand, int storage) noexcept:
    return <int>compute_storage(<Storage>storage) if operand.is_wide else storage


cdef inline bint is_ready(const Slot* operand, object value, int storage) noexcept:
    if value is None:
        return operand.optional
    if not operand.is_mask and not operand.is_index:
        return storage_of(value) == storage_for(operand, storage)
    if not cnp.PyArray_CheckExact(value):
        return False
    if operand.is_mask:
        return cnp.PyArray_ISBOOL(<cnp.ndarray>value)
    return (cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_INT64
            and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value))


cdef inline bint add(Plan* plan, const Slot* operand, cnp.ndarray array, Axes along,
                     int halved) noexcept:
    if operand.second < 0:
        return place(plan, operand.first, array, along)
    plan.shape[halved] *= 2
    cdef bint placed = (array.shape[halved] == plan.shape[halved]
                        and place(plan, operand.first, array, along)
                        and place(plan, operand.second, array, along))
    plan.shape[halved] //= 2
    plan.job.operands[operand.second].data = array.data + plan.shape[halved] * array.strides[halved]
    return placed


cdef inline bint add_input(Plan* plan, const Slot* operand, cnp.ndarray array, Axes per_row,
                           int halved) noexcept:
    """As `_placed` does in fastact.api.geometry, for the usual shapes."""
    cdef Axes along = ALL_AXES, rest, needed = 0
    if operand.per_column:
        along = plan.job.row_axes
    elif operand.per_row and not operand.is_kept:
        along = per_row
    if operand.is_target and array.ndim == plan.job.ndim:
        along = ALL_AXES
    cdef int ndim = bit_count(along & first_axes(plan.job.ndim))
    if operand.is_leading:
        rest = along
        for _ in range(array.ndim):
            rest &= rest - 1
        along &= ~rest
    if not add(plan, operand, array, along, halved):
        return False
    if not operand.is_target and not operand.per_column:
        return True
    for axis in range(plan.job.ndim):
        needed |= axis_bit(axis) if plan.shape[axis] != 1 else 0
    if operand.per_row or operand.per_column:
        needed &= per_row if operand.per_row else along
    is_whole = array.ndim == ndim or (operand.is_leading and array.ndim == 1 and ndim == 2)
    return is_whole and plan.spans[operand.first] == needed


cdef inline bint fits(object out, int storage, int ndim, const ptrdiff_t* shape) noexcept:
    return (storage_of(out) == storage and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
            and has_shape(<cnp.ndarray>out, ndim, shape))
