"""Allocating large results.

malloc gives large blocks back to the system, and faulting them in again can cost ten times the
kernel's work. So the memory of the last few freed results is used again.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stddef cimport ptrdiff_t
from libc.string cimport strcpy

from fastact.compiled.binding.backend cimport library

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *(*malloc)(void *context, size_t size) noexcept
        void (*free)(void *context, void *data, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject *PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)

cnp.import_array()

cdef enum:
    MAX_SPARE_BYTES = 128 * 1024 * 1024
    MAX_SPARES = 8


cdef struct Spare:
    void *data
    size_t size

# Oldest first. The GIL guards them or, without one, a critical section on `recycler_capsule`.
# Either may be let go inside NumPy's allocator, so they must be in order at each call to it.
cdef Spare spares[MAX_SPARES]
cdef int spare_count = 0
cdef size_t spare_bytes = 0
cdef size_t allowance = MAX_SPARE_BYTES

# NumPy's own allocator, but for malloc and free.
cdef PyDataMem_Handler recycler = (
    <PyDataMem_Handler *>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator numpy_allocator = recycler.allocator
strcpy(recycler.name, "fastact_recycler")
recycler.allocator.malloc, recycler.allocator.free = take_block, return_block
cdef object recycler_capsule = PyCapsule_New(&recycler, "mem_handler", NULL)


cdef object recycled(cnp.dtype dtype, int ndim, const ptrdiff_t *shape, cnp.ndarray like):
    """A new array, in C order or in the order of `like`, which has the same type and shape."""
    handler = PyDataMem_GetHandler()
    if handler is <object>PyDataMem_DefaultHandler:
        PyDataMem_SetHandler(recycler_capsule)
    try:
        if like is None:
            return new_array(dtype, ndim, shape, NULL, NULL)
        return PyArray_NewLikeArray(like, cnp.NPY_KEEPORDER, NULL, False)
    finally:
        PyDataMem_SetHandler(handler)


cdef void *take_block(void *context, size_t size) noexcept:
    global allowance
    with cython.critical_section(recycler_capsule):
        for index in reversed(range(spare_count)):
            if spares[index].size == size:
                return remove_spare(index).data
        # Under a limit, what is kept here might be just what some other allocation lacks.
        allowance = 0 if library.is_memory_limited() else MAX_SPARE_BYTES
        release(context, MAX_SPARES, allowance)
    cdef void *data = numpy_allocator.malloc(context, size)
    if data == NULL:
        with cython.critical_section(recycler_capsule):
            release(context, 0, 0)
        data = numpy_allocator.malloc(context, size)
    return data


cdef void return_block(void *context, void *data, size_t size) noexcept:
    global spare_count, spare_bytes
    with cython.critical_section(recycler_capsule):
        if SMALLEST_SPARE <= size <= allowance:
            release(context, MAX_SPARES - 1, allowance - size)
            spares[spare_count] = Spare(data, size)
            spare_count += 1
            spare_bytes += size
            return
    numpy_allocator.free(context, data, size)


cdef void release(void *context, int most, size_t most_bytes) noexcept:
    while spare_count > most or spare_bytes > most_bytes:
        oldest = remove_spare(0)
        numpy_allocator.free(context, oldest.data, oldest.size)


cdef Spare remove_spare(int index) noexcept:
    global spare_count, spare_bytes
    cdef Spare spare = spares[index]
    spare_count -= 1
    spare_bytes -= spare.size
    for later in range(index, spare_count):
        spares[later] = spares[later + 1]
    return spare
