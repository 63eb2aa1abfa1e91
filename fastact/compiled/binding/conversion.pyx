"""Turning small arguments into what a job takes. None leaves one to fastact.api."""

cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from fastact.compiled.binding.plan cimport NO_STORAGE, storage_of
from fastact.compiled.binding.results cimport new_array
from fastact.compiled.jobs cimport *

from numpy import errstate

cnp.import_array()

cdef enum:
    SMALL = 1 << 14  # elements. Larger arrays are converted a block at a time


cdef inline bint is_whole(cnp.ndarray array) noexcept:
    return cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISBOOL(array)


cdef object as_array(object value):
    if type(value) in (list, tuple, int, bool) or isinstance(value, cnp.generic):
        try:
            value = cnp.PyArray_FROM_O(value)
        except Exception:
            return None
    if cnp.PyArray_CheckExact(value) and (storage_of(value) != NO_STORAGE or is_whole(value)):
        return value
    return None


cdef int promoted(int storage, cnp.ndarray array) noexcept:
    """Integers and booleans have no say."""
    cdef int own = storage_of(array)
    if own == NO_STORAGE or storage == NO_STORAGE or own == storage:
        return max(own, storage)
    return STORAGE_F64 if <int>STORAGE_F64 in (own, storage) else STORAGE_F32


cdef object as_floats(object value, cnp.dtype dtype, bint any_size):
    """`value` is a Python float, or from `as_array`."""
    cdef cnp.ndarray array
    if type(value) is float and dtype.itemsize > 2:
        array = new_array(dtype, 0, NULL, NULL, NULL)
        if dtype.itemsize == 8:
            (<double*>array.data)[0] = value
        else:
            (<float*>array.data)[0] = <double>value
        return array
    array = cnp.PyArray_FROM_O(value)
    if array.descr is dtype:
        return array
    if cnp.PyArray_SIZE(array) > SMALL and not any_size:
        return None
    # No integer overflows float32, and widening is exact. The rest might warn.
    if dtype.itemsize > (2 if is_whole(array) else array.descr.itemsize):
        return array.astype(dtype)
    with errstate(all="ignore"):
        return array.astype(dtype)


cdef object as_mask(cnp.ndarray array):
    if cnp.PyArray_ISBOOL(array):
        return array
    if not is_whole(array) or cnp.PyArray_SIZE(array) > SMALL:
        return None
    cdef cnp.ndarray words = cnp.PyArray_FROM_OTF(
        array, cnp.NPY_UINT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef uint64_t bits = 0
    cdef ptrdiff_t index
    for index in range(cnp.PyArray_SIZE(words)):
        bits |= (<const uint64_t*>words.data)[index]
    return array.astype(bool) if bits <= 1 else None


cdef object as_indices(cnp.ndarray array):
    if not cnp.PyArray_CanCastSafely(cnp.PyArray_TYPE(array), cnp.NPY_INT64):
        return None
    return cnp.PyArray_FROM_OTF(array, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)
