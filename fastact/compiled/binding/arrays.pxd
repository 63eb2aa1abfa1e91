# What the binding asks of a NumPy array.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport llabs
from libc.string cimport strcmp

from fastact.compiled.jobs cimport *

cdef enum:
    NO_STORAGE = -1


cdef inline int float_storage(cnp.dtype dtype) noexcept:
    """NO_STORAGE, unless it is a float. The order of the bytes is left out."""
    cdef int number = dtype.type_num
    if number == cnp.NPY_FLOAT:
        return STORAGE_F32
    if number == cnp.NPY_DOUBLE:
        return STORAGE_F64
    if number == cnp.NPY_FLOAT16:
        return STORAGE_F16
    # A type from outside NumPy has no fixed number, and may share its letter with any other.
    if cnp.PyTypeNum_ISUSERDEF(number) and strcmp(dtype.typeobj.tp_name, "ml_dtypes.bfloat16") == 0:
        return STORAGE_BF16
    return NO_STORAGE


cdef inline int storage_of(object value) noexcept:
    """NO_STORAGE, unless it is an exact ndarray of floats that the loops take as they are."""
    if not cnp.PyArray_CheckExact(value) or not cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value):
        return NO_STORAGE
    return float_storage((<cnp.ndarray>value).descr)


cdef inline int any_storage(cnp.ndarray array) noexcept:
    """NO_STORAGE, unless it holds numbers that a job can convert."""
    cdef int storage = float_storage(array.descr)
    if storage == NO_STORAGE:
        if cnp.PyArray_ISBOOL(array):
            return STORAGE_BOOL
        if not cnp.PyArray_ISINTEGER(array):
            return NO_STORAGE
        storage = STORAGE_I8 + 2 * lowest_bit(array.descr.itemsize) + cnp.PyArray_ISUNSIGNED(array)
    if cnp.PyArray_ISNOTSWAPPED(array) or array.descr.itemsize == 1:
        return storage
    return storage + STORAGE_SWAPPED


cdef inline const ptrdiff_t* shape_of(cnp.ndarray array) noexcept:
    return <const ptrdiff_t*>array.shape


cdef inline bint has_shape(cnp.ndarray array, int ndim, const ptrdiff_t* shape) noexcept:
    if array.ndim != ndim:
        return False
    for axis in range(ndim):
        if array.shape[axis] != shape[axis]:
            return False
    return True


cdef inline bint can_receive(object out, int ndim, const ptrdiff_t* shape) noexcept:
    """Whether a job can write a result of this shape into `out`."""
    return (storage_of(out) != NO_STORAGE and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
            and has_shape(<cnp.ndarray>out, ndim, shape))


cdef inline bint runs_in_c_order(cnp.ndarray array) noexcept:
    cdef ptrdiff_t inner = 0
    for axis in reversed(range(array.ndim)):
        if array.shape[axis] > 1 and array.strides[axis]:
            if llabs(array.strides[axis]) < inner:
                return False
            inner = llabs(array.strides[axis])
    return True
