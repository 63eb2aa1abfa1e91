cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stddef cimport ptrdiff_t

cdef extern from "numpy/arrayobject.h":
    PyObject PyArray_Type
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)
    object PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, void* stolen_dtype,
                                int subclass)
    object PyArray_NewFromDescr(
        void* subtype, void* stolen_dtype, int ndim, const void* shape,
        void* strides, void* data, int flags, void* base
    )

cdef enum:
    SMALLEST_SPARE = 128 * 1024  # bytes; malloc keeps smaller blocks by itself

cdef cnp.dtype FLOAT32, FLOAT64


cdef inline cnp.ndarray new_array(cnp.dtype dtype, int ndim, const ptrdiff_t* shape,
                                  ptrdiff_t* strides, void* data):
    Py_INCREF(dtype)
    cdef int flags = cnp.NPY_ARRAY_WRITEABLE if data else 0
    return <cnp.ndarray>PyArray_NewFromDescr(
        &PyArray_Type, <void*>dtype, ndim, shape, strides, data, flags, NULL)


cdef inline object new_like(cnp.ndarray x, cnp.dtype dtype):
    Py_INCREF(dtype)
    return PyArray_NewLikeArray(x, cnp.NPY_KEEPORDER, <void*>dtype, False)


cdef object recycled(cnp.dtype dtype, int ndim, const ptrdiff_t* shape, cnp.ndarray x, bint like_x)


cdef inline cnp.ndarray empty(cnp.dtype dtype, int ndim, const ptrdiff_t* shape, cnp.ndarray x):
    """A new array in C order, for a result of x."""
    cdef size_t size = dtype.itemsize
    for axis in range(ndim):
        size *= shape[axis]
    if size < SMALLEST_SPARE:
        return new_array(dtype, ndim, shape, NULL, NULL)
    return <cnp.ndarray>recycled(dtype, ndim, shape, x, False)


cdef inline object empty_like(cnp.ndarray x, cnp.dtype dtype):
    if cnp.PyArray_SIZE(x) * dtype.itemsize < SMALLEST_SPARE:
        return new_like(x, dtype)
    return recycled(dtype, x.ndim, NULL, x, True)


cdef inline object delivered(object result, object out):
    """A new 0-d array goes back as a NumPy scalar."""
    if out is None and (<cnp.ndarray>result).ndim == 0:
        return PyArray_Scalar((<cnp.ndarray>result).data, (<cnp.ndarray>result).descr, NULL)
    return result
