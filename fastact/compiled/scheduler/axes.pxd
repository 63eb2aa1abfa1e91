# Reducing an array's axes to as few as its strides allow.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastact.compiled.jobs cimport MAX_DIMS, MAX_OPERANDS, Job


ctypedef struct Axis:
    size_t length
    ptrdiff_t[MAX_OPERANDS] strides


ctypedef struct Axes:
    int count  # at least 2, if need be with axes of length 1
    size_t size
    Axis* axis  # innermost first, in room that the owner provides


cdef inline size_t axes_bytes(int ndim) noexcept:
    return max(ndim, 2) * sizeof(Axis)


cdef inline ptrdiff_t magnitude(ptrdiff_t stride) noexcept:
    return -stride if stride < 0 else stride


cdef inline ptrdiff_t stride_of(const Job* job, int operand, int index) noexcept:
    return job.operands[operand].strides[index] if job.operands[operand].data else 0


cdef inline void copy_axis(Axis* axis, const Job* job, int index) noexcept:
    axis.length = job.shape[index]
    for k in range(MAX_OPERANDS):
        axis.strides[k] = stride_of(job, k, index)


cdef inline bint continues(const Axis* inner, const Job* job, int index) noexcept:
    for k in range(MAX_OPERANDS):
        if stride_of(job, k, index) != inner.strides[k] * <ptrdiff_t>inner.length:
            return False
    return True


cdef inline void arrange(Axes* axes, const Job* job, uint64_t chosen, int leader) noexcept:
    """Order the `chosen` axes by the strides of the operand `leader`, and merge them."""
    cdef int[MAX_DIMS] order
    cdef int count = 0, index, place
    for index in range(job.ndim - 1, -1, -1):
        if chosen >> index & 1 and job.shape[index] != 1:
            place = count
            while place and (magnitude(stride_of(job, leader, order[place - 1]))
                             > magnitude(stride_of(job, leader, index))):
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            count += 1

    axes.count = 0
    axes.size = 1
    for index in order[:count]:
        axes.size *= job.shape[index]
        if axes.count and continues(&axes.axis[axes.count - 1], job, index):
            axes.axis[axes.count - 1].length *= job.shape[index]
        else:
            copy_axis(&axes.axis[axes.count], job, index)
            axes.count += 1
    while axes.count < 2:
        memset(&axes.axis[axes.count], 0, sizeof(Axis))
        axes.axis[axes.count].length = 1
        axes.count += 1


cdef inline void promote_longest(Axes* axes, int place) noexcept:
    """Move the longest of the axes from `place` on to there, to keep inner loops long."""
    for index in range(place + 1, axes.count):
        if axes.axis[index].length > axes.axis[place].length:
            axes.axis[place], axes.axis[index] = axes.axis[index], axes.axis[place]


cdef inline void advance(char** data, const Axis* axis, size_t distance) noexcept:
    for k in range(MAX_OPERANDS):
        data[k] += axis.strides[k] * <ptrdiff_t>distance


cdef inline void seek(char** data, const Axes* axes, int first, size_t flat) noexcept:
    """Move the pointers to element `flat` of the axes from `first` on."""
    while flat:
        advance(data, &axes.axis[first], flat % axes.axis[first].length)
        flat //= axes.axis[first].length
        first += 1
