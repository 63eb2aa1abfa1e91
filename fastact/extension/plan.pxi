# Describing arrays to the library. A function that returns False or None has found something that
# it does not take; the general path then handles it, or explains what is wrong.

cdef enum:
    NO_STORAGE = -1
    # Below this many elements, handing the GIL over and back costs more than it frees.
    KEEP_GIL_BELOW = 2048

ctypedef void (*Entry)(const Job *job) noexcept nogil

# Bit a is set for axis a.
ctypedef uint64_t Axes


cdef struct Plan:
    Job job
    ptrdiff_t size
    ptrdiff_t shape[MAX_DIMS]
    ptrdiff_t strides[MAX_OPERANDS][MAX_DIMS]
    ptrdiff_t itemsizes[MAX_OPERANDS]
    double scalars[MAX_OPERANDS]  # holds the operands that came as Python numbers
    unsigned int given_outputs  # a bit for each operand that the caller passed as `out`


cdef inline int storage_of(object value) noexcept:
    if not cnp.PyArray_CheckExact(value) or not cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value):
        return NO_STORAGE
    cdef int number = cnp.PyArray_TYPE(<cnp.ndarray>value)
    if number == cnp.NPY_FLOAT:
        return STORAGE_F32
    if number == cnp.NPY_DOUBLE:
        return STORAGE_F64
    if number == cnp.NPY_FLOAT16:
        return STORAGE_F16
    return STORAGE_BF16 if (<cnp.ndarray>value).descr.type == c"E" else NO_STORAGE


cdef inline Axes first_axes(int count) noexcept:
    return ~(<Axes>0) >> (MAX_DIMS - count) if count else 0


cdef inline Axes axis_bit(int axis) noexcept:
    return <Axes>1 << axis


cdef inline bint has_shape(cnp.ndarray array, int ndim, const ptrdiff_t *shape) noexcept:
    if array.ndim != ndim:
        return False
    for axis in range(ndim):
        if array.shape[axis] != shape[axis]:
            return False
    return True


cdef inline const ptrdiff_t *shape_of(cnp.ndarray array) noexcept:
    return <const ptrdiff_t *>array.shape


cdef bint begin(Plan *plan, int kernel, object x) noexcept:
    """Start a job that has the type and shape of x, and no operands yet."""
    cdef int storage = storage_of(x)
    if storage == NO_STORAGE:
        return False
    plan.job.kernel = kernel
    plan.job.storage = plan.job.result_storage = <Storage>storage
    plan.job.ndim = (<cnp.ndarray>x).ndim
    plan.job.shape = plan.shape
    plan.job.row_axes = plan.job.causal = plan.given_outputs = 0
    plan.job.ignore_index = -1
    plan.size = 1
    for axis in range(plan.job.ndim):
        plan.shape[axis] = (<cnp.ndarray>x).shape[axis]
        plan.size *= plan.shape[axis]
    for slot in range(<int>MAX_OPERANDS):
        plan.job.operands[slot].data = NULL
        plan.job.operands[slot].strides = plan.strides[slot]
    for index in range(<int>MAX_PARAMETERS):
        plan.job.parameters[index] = 0
    return True


cdef bint place(Plan *plan, int slot, cnp.ndarray array, Axes along=~(<Axes>0)) noexcept:
    """Make `array` an operand. It broadcasts to the axes in `along`, and repeats on others."""
    cdef int remaining = array.ndim
    for axis in reversed(range(plan.job.ndim)):
        plan.strides[slot][axis] = 0
        if remaining and along & axis_bit(axis):
            remaining -= 1
            if array.shape[remaining] != 1:
                if array.shape[remaining] != plan.shape[axis]:
                    return False
                plan.strides[slot][axis] = array.strides[remaining]
    plan.job.operands[slot].data = array.data
    plan.itemsizes[slot] = cnp.PyArray_ITEMSIZE(array)
    return remaining == 0


cdef bint add_input(Plan *plan, int slot, object value, Axes along=~(<Axes>0)) noexcept:
    if storage_of(value) == <int>plan.job.storage:
        return place(plan, slot, <cnp.ndarray>value, along)
    if type(value) is not float or item_bytes(plan.job.storage) == 2:
        return False
    cdef float narrow = <float>PyFloat_AS_DOUBLE(value)
    plan.scalars[slot] = PyFloat_AS_DOUBLE(value)
    if plan.job.storage == STORAGE_F32:
        memcpy(&plan.scalars[slot], &narrow, sizeof(narrow))
    for axis in range(plan.job.ndim):
        plan.strides[slot][axis] = 0
    plan.job.operands[slot].data = <char *>&plan.scalars[slot]
    plan.itemsizes[slot] = item_bytes(plan.job.storage)
    return True


cdef object add_output(Plan *plan, int slot, object out, cnp.ndarray x):
    """The output of the job's own shape: `out`, or a new array in the memory order of x."""
    if out is None and not runs_in_c_order(x):
        if not has_shape(x, plan.job.ndim, plan.shape) or not inputs_agree_on_order(plan, x):
            return None
        out = empty(x.descr, x.ndim, plan.shape, like=x)
        place(plan, slot, <cnp.ndarray>out)
        return out
    return add_shaped_output(plan, slot, out, x, plan.job.ndim, plan.shape, ~(<Axes>0))


cdef object add_shaped_output(
    Plan *plan, int slot, object out, cnp.ndarray x, int ndim, const ptrdiff_t *shape, Axes along
):
    """An output of the given shape: `out`, or a new array in C order."""
    if out is None:
        out = empty(x.descr, ndim, shape)
    elif fits(out, plan.job.storage, ndim, shape) and surely_no_self_overlap(<cnp.ndarray>out):
        plan.given_outputs |= 1 << slot
    else:
        return None
    place(plan, slot, <cnp.ndarray>out, along)
    return out


cdef inline bint fits(object out, int storage, int ndim, const ptrdiff_t *shape) noexcept:
    return (
        storage_of(out) == storage
        and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
        and has_shape(<cnp.ndarray>out, ndim, shape)
    )


cdef bint runs_in_c_order(cnp.ndarray array) noexcept:
    cdef ptrdiff_t inner = 0
    for axis in reversed(range(array.ndim)):
        if array.shape[axis] > 1 and array.strides[axis]:
            if labs(array.strides[axis]) < inner:
                return False
            inner = labs(array.strides[axis])
    return True


cdef bint inputs_agree_on_order(const Plan *plan, cnp.ndarray x) noexcept:
    """Whether each operand so far has the strides of x, or lies along one axis and has no say."""
    cdef int moving, differing
    for slot in range(<int>MAX_OPERANDS):
        if plan.job.operands[slot].data:
            moving = differing = 0
            for axis in range(plan.job.ndim):
                if plan.shape[axis] > 1:
                    moving += plan.strides[slot][axis] != 0
                    differing += plan.strides[slot][axis] != x.strides[axis] or not x.strides[axis]
            if moving > 1 and differing:
                return False
    return True


cdef inline void run(const Plan *plan, Entry entry) noexcept:
    if plan.size < KEEP_GIL_BELOW:
        entry(&plan.job)
    else:
        with nogil:
            entry(&plan.job)
