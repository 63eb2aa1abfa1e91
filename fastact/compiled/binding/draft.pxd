# A job while it is being put together from NumPy's arrays.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from fastact.compiled.binding.arrays cimport any_storage
from fastact.compiled.binding.backend cimport Library
from fastact.compiled.jobs cimport *

cdef enum:
    # Below this many elements, handing the GIL over and back costs more than it frees.
    KEEP_GIL_BELOW = 2048

# Bit a is set for axis a.
ctypedef uint64_t AxisSet


cdef struct Draft:
    Job job
    ptrdiff_t size  # of x
    ptrdiff_t shape[MAX_DIMS]  # the job points to these two
    ptrdiff_t strides[MAX_OPERANDS][MAX_DIMS]
    unsigned int given_outputs  # a bit for each slot that the caller passed as `out`


cdef inline AxisSet axis_bit(int axis) noexcept:
    return <AxisSet>1 << axis


cdef inline void begin(Draft* draft, int kernel, cnp.ndarray x, int storage) noexcept:
    """Start a job that has the shape of x, and no operands yet."""
    draft.job.kernel = kernel
    draft.job.storage = <Storage>storage
    draft.job.ndim = x.ndim
    draft.job.shape = draft.shape
    draft.job.row_axes = draft.job.causal = draft.job.ignores = draft.given_outputs = 0
    draft.size = 1
    for axis in range(x.ndim):
        draft.shape[axis] = x.shape[axis]
        draft.size *= x.shape[axis]
    for slot in range(<int>MAX_OPERANDS):
        draft.job.operands[slot] = Operand(NULL, &draft.strides[slot][0], draft.job.storage)


cdef inline void put_operand(Draft* draft, int slot, cnp.ndarray array) noexcept:
    """All of it but its strides."""
    draft.job.operands[slot].data = array.data
    draft.job.operands[slot].storage = <Storage>any_storage(array)


cdef inline void run_draft(const Draft* draft, const Library* library) noexcept:
    if draft.size < KEEP_GIL_BELOW:
        library.run_job(&draft.job)
    else:
        with nogil:
            library.run_job(&draft.job)


cdef inline void run_draft_by_segment(const Draft* draft, const Offset* offsets, size_t count,
                                      const Library* library) noexcept:
    if draft.size < KEEP_GIL_BELOW:
        library.run_segments(&draft.job, offsets, count)
    else:
        with nogil:
            library.run_segments(&draft.job, offsets, count)
