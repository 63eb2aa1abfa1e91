# Quick proofs that operands do not overlap. Where they fail, the general path decides exactly.

cdef bint surely_no_self_overlap(cnp.ndarray array) noexcept:
    if cnp.PyArray_ISONESEGMENT(array):
        return True
    cdef ptrdiff_t span = cnp.PyArray_ITEMSIZE(array)
    for axis in reversed(range(array.ndim)):
        if array.shape[axis] > 1:
            if labs(array.strides[axis]) < span:
                return False
            span += labs(array.strides[axis]) * (array.shape[axis] - 1)
    return True


cdef bint outputs_are_safe(const Plan *plan) noexcept:
    """Whether each of the caller's outputs is apart from every other operand, or is an input."""
    for out in range(<int>MAX_OPERANDS):
        if plan.given_outputs >> out & 1:
            for other in range(<int>MAX_OPERANDS):
                if other == out or not plan.job.operands[other].data:
                    continue
                if coincide(plan, out, other):
                    if plan.given_outputs >> other & 1:
                        return False
                elif not apart(plan, out, other) and not interleaved(plan, out, other):
                    return False
    return True


cdef bint coincide(const Plan *plan, int a, int b) noexcept nogil:
    if plan.job.operands[a].data != plan.job.operands[b].data:
        return False
    for axis in range(plan.job.ndim):
        if plan.strides[a][axis] != plan.strides[b][axis]:
            return False
    return plan.itemsizes[a] == plan.itemsizes[b]


cdef inline bint apart(const Plan *plan, int a, int b) noexcept nogil:
    return end_of(plan, a) <= start_of(plan, b) or end_of(plan, b) <= start_of(plan, a)


cdef inline uintptr_t start_of(const Plan *plan, int slot) noexcept nogil:
    cdef uintptr_t address = <uintptr_t>plan.job.operands[slot].data
    for axis in range(plan.job.ndim):
        address += min(0, plan.strides[slot][axis] * (plan.shape[axis] - 1))
    return address


cdef inline uintptr_t end_of(const Plan *plan, int slot) noexcept nogil:
    cdef uintptr_t address = <uintptr_t>plan.job.operands[slot].data + plan.itemsizes[slot]
    for axis in range(plan.job.ndim):
        address += max(0, plan.strides[slot][axis] * (plan.shape[axis] - 1))
    return address


cdef bint interleaved(const Plan *plan, int a, int b) noexcept:
    """Whether the two keep to different columns of one matrix, like the halves of a projection."""
    cdef int last = plan.job.ndim - 1
    if last < 1 or plan.strides[a][last] < 0 or plan.strides[b][last] < 0:
        return False
    cdef ptrdiff_t period = 0
    for axis in range(last):
        period = gcd(gcd(period, labs(plan.strides[a][axis])), labs(plan.strides[b][axis]))
    if period == 0:
        return False
    cdef ptrdiff_t width_a = plan.strides[a][last] * (plan.shape[last] - 1) + plan.itemsizes[a]
    cdef ptrdiff_t width_b = plan.strides[b][last] * (plan.shape[last] - 1) + plan.itemsizes[b]
    cdef ptrdiff_t offset = (plan.job.operands[b].data - plan.job.operands[a].data) % period
    if offset < 0:
        offset += period
    return width_a <= offset and offset + width_b <= period


cdef ptrdiff_t gcd(ptrdiff_t a, ptrdiff_t b) noexcept:
    while b:
        a, b = b, a % b
    return a
