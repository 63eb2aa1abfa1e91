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
        void *(*realloc)(void *context, void *data, size_t size) noexcept
        void (*free)(void *context, void *data, size_t size) noexcept
    ctypedef struct PyDataMem_Handler:
        char name[127]
        PyDataMemAllocator allocator
    PyObject *PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)

cnp.import_array()

FLOAT32 = cnp.PyArray_DescrFromType(cnp.NPY_FLOAT)
FLOAT64 = cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE)

cdef enum:
    MAX_SPARES = 8
    LINE = 64  # bytes. The data starts up to this far into its block, as the byte before it says
    MAX_SPARE_BYTES = 128 * 1024 * 1024 + MAX_SPARES * LINE  # so that two results of 64 MiB fit


cdef struct Spare:
    void *data
    size_t size

# Oldest first. The GIL guards them or, without one, a critical section on `recycler_capsule`.
# Either may be let go inside NumPy's allocator, so they must be in order at each call to it.
cdef Spare spares[MAX_SPARES]
cdef int spare_count = 0
cdef size_t spare_bytes = 0
cdef size_t allowance = MAX_SPARE_BYTES
cdef size_t beside = 0  # the address of the latest input. Only speed depends on it

# NumPy's own allocator, but for these three.
cdef PyDataMem_Handler recycler = (
    <PyDataMem_Handler *>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef PyDataMemAllocator numpy_allocator = recycler.allocator
strcpy(recycler.name, "fastact_recycler")
recycler.allocator.malloc, recycler.allocator.realloc = take_room, resize_room
recycler.allocator.free = return_room
cdef object recycler_capsule = PyCapsule_New(&recycler, "mem_handler", NULL)


cdef object recycled(cnp.dtype dtype, int ndim, const ptrdiff_t *shape, cnp.ndarray x, bint like_x):
    """A new array, in C order or else `like_x` in order and shape.

    It starts where x does within a cache line, so that loads and stores are aligned together.
    """
    global beside
    beside = <size_t>x.data
    handler = PyDataMem_GetHandler()
    if handler is <object>PyDataMem_DefaultHandler:
        PyDataMem_SetHandler(recycler_capsule)
    try:
        if not like_x:
            return new_array(dtype, ndim, shape, NULL, NULL)
        return new_like(x, dtype)
    finally:
        PyDataMem_SetHandler(handler)


cdef void *take_room(void *context, size_t size) noexcept:
    cdef char *block = <char *>take_block(context, size + LINE)
    cdef int skip = LINE - (<size_t>block - (beside & -16)) % LINE
    if block:
        block[skip - 1] = skip
    return block + skip if block else NULL


cdef void *resize_room(void *context, void *data, size_t size) noexcept:
    cdef int skip = (<char *>data)[-1]
    cdef char *block = <char *>numpy_allocator.realloc(context, <char *>data - skip, size + LINE)
    return block + skip if block else NULL


cdef void return_room(void *context, void *data, size_t size) noexcept:
    if data:
        return_block(context, <char *>data - (<char *>data)[-1], size + LINE)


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
