# Reducing an array's axes to as few as its strides allow.

ctypedef struct Axis:
    size_t length
    ptrdiff_t[MAX_OPERANDS] strides


ctypedef struct Axes:
    int count  # at least 2, if need be with axes of length 1
    size_t size
    Axis[MAX_DIMS + 2] axis  # innermost first


cdef inline ptrdiff_t magnitude(ptrdiff_t stride) noexcept:
    return -stride if stride < 0 else stride


cdef Axis job_axis(const Job* job, int index) noexcept:
    cdef Axis axis
    axis.length = job.shape[index]
    for k in range(MAX_OPERANDS):
        axis.strides[k] = job.operands[k].strides[index] if job.operands[k].data else 0
    return axis


cdef bint continues(const Axis* inner, const Axis* outer) noexcept:
    for k in range(MAX_OPERANDS):
        if outer.strides[k] != inner.strides[k] * <ptrdiff_t>inner.length:
            return False
    return True


cdef void arrange(Axes* axes, const Job* job, uint64_t chosen, int leader) noexcept:
    """Order the `chosen` axes by the strides of the operand `leader`, and merge them."""
    cdef int count = 0, index, place
    cdef Axis axis
    axes.size = 1
    for index in range(job.ndim - 1, -1, -1):
        if chosen >> index & 1 and job.shape[index] != 1:
            axis = job_axis(job, index)
            axes.size *= axis.length
            place = count
            while place and (magnitude(axes.axis[place - 1].strides[leader])
                             > magnitude(axis.strides[leader])):
                axes.axis[place] = axes.axis[place - 1]
                place -= 1
            axes.axis[place] = axis
            count += 1

    axes.count = min(count, 1)
    for index in range(1, count):
        if continues(&axes.axis[axes.count - 1], &axes.axis[index]):
            axes.axis[axes.count - 1].length *= axes.axis[index].length
        else:
            axes.axis[axes.count] = axes.axis[index]
            axes.count += 1
    while axes.count < 2:
        memset(&axes.axis[axes.count], 0, sizeof(Axis))
        axes.axis[axes.count].length = 1
        axes.count += 1


cdef void promote_longest(Axes* axes, int place) noexcept:
    """Move the longest of the axes from `place` on to there, to keep inner loops long."""
    for index in range(place + 1, axes.count):
        if axes.axis[index].length > axes.axis[place].length:
            axes.axis[place], axes.axis[index] = axes.axis[index], axes.axis[place]


cdef inline void advance(char** data, const Axis* axis, size_t distance) noexcept:
    for k in range(MAX_OPERANDS):
        data[k] += axis.strides[k] * <ptrdiff_t>distance


cdef void seek(char** data, const Axes* axes, int first, size_t flat) noexcept:
    """Move the pointers to element `flat` of the axes from `first` on."""
    while flat:
        advance(data, &axes.axis[first], flat % axes.axis[first].length)
        flat //= axes.axis[first].length
        first += 1
