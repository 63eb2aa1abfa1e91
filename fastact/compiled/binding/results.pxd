cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stddef cimport ptrdiff_t

cdef extern from "numpy/arrayobject.h":
    PyObject PyArray_Type
    object PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, void* dtype, int subclass)
    object PyArray_NewFromDescr(
        void* subtype, void* stolen_dtype, int ndim, const void* shape,
        void* strides, void* data, int flags, void* base
    )

cdef enum:
    SMALLEST_SPARE = 128 * 1024  # bytes; malloc keeps smaller blocks by itself


cdef inline cnp.ndarray new_array(cnp.dtype dtype, int ndim, const ptrdiff_t* shape,
                                  ptrdiff_t* strides, void* data):
    Py_INCREF(dtype)
    cdef int flags = cnp.NPY_ARRAY_WRITEABLE if data else 0
    return <cnp.ndarray>PyArray_NewFromDescr(
        &PyArray_Type, <void*>dtype, ndim, shape, strides, data, flags, NULL)


cdef object recycled(cnp.dtype dtype, int ndim, const ptrdiff_t* shape, cnp.ndarray x, bint like_x)
