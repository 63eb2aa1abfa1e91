# Allocating results. malloc gives large blocks back to the system, and faulting them in again can
# cost ten times the kernel's work. So the memory of the last few freed results is used again.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New

cdef enum:
    SMALLEST_SPARE = 128 * 1024  # bytes; malloc keeps smaller blocks by itself
    MAX_SPARE_BYTES = 128 * 1024 * 1024
    MAX_SPARES = 8


cdef struct Spare:
    void *data
    size_t size

# Oldest first. The GIL guards them.
cdef Spare spares[MAX_SPARES]
cdef int spare_count = 0
cdef size_t spare_bytes = 0

cdef PyDataMemAllocator numpy_allocator
cdef PyDataMem_Handler recycler
cdef object recycler_capsule


cdef int prepare_recycler() except -1:
    """NumPy's own allocator, but for malloc and free."""
    global numpy_allocator, recycler, recycler_capsule
    recycler = (
        <PyDataMem_Handler *>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
    )[0]
    numpy_allocator = recycler.allocator
    strcpy(recycler.name, "fastact_recycler")
    recycler.allocator.malloc, recycler.allocator.free = take_block, return_block
    recycler_capsule = PyCapsule_New(&recycler, "mem_handler", NULL)
    return 0


cdef inline object empty(cnp.dtype dtype, int ndim, const ptrdiff_t *shape, cnp.ndarray like=None):
    """A new array, in C order or in the order of `like`, which has the same type and shape."""
    cdef size_t size = dtype.itemsize
    for axis in range(ndim):
        size *= shape[axis]
    if size < SMALLEST_SPARE or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
        return allocate(dtype, ndim, shape, like)
    previous = PyDataMem_SetHandler(recycler_capsule)
    try:
        return allocate(dtype, ndim, shape, like)
    finally:
        PyDataMem_SetHandler(previous)


cdef inline object allocate(cnp.dtype dtype, int ndim, const ptrdiff_t *shape, cnp.ndarray like):
    if like is not None:
        return PyArray_NewLikeArray(like, cnp.NPY_KEEPORDER, NULL, False)
    Py_INCREF(dtype)
    return new_array(&PyArray_Type, <void *>dtype, ndim, shape, NULL, NULL, 0, NULL)


cdef void *take_block(void *context, size_t size) noexcept:
    for index in reversed(range(spare_count)):
        if spares[index].size == size:
            return remove_spare(index).data
    return numpy_allocator.malloc(context, size)


cdef void return_block(void *context, void *data, size_t size) noexcept:
    global spare_count, spare_bytes
    if not SMALLEST_SPARE <= size <= MAX_SPARE_BYTES:
        numpy_allocator.free(context, data, size)
        return
    while spare_count == MAX_SPARES or spare_bytes + size > MAX_SPARE_BYTES:
        oldest = remove_spare(0)
        numpy_allocator.free(context, oldest.data, oldest.size)
    spares[spare_count] = Spare(data, size)
    spare_count += 1
    spare_bytes += size


cdef Spare remove_spare(int index) noexcept:
    global spare_count, spare_bytes
    cdef Spare spare = spares[index]
    spare_count -= 1
    spare_bytes -= spare.size
    for later in range(index, spare_count):
        spares[later] = spares[later + 1]
    return spare
