# Describing NumPy's arrays as a job.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t
from libc.stdlib cimport llabs
from libc.string cimport strcmp

from fastact.compiled.binding.backend cimport Library
from fastact.compiled.jobs cimport *

cdef enum:
    NO_STORAGE = -1
    ALL_AXES = -1
    # Below this many elements, handing the GIL over and back costs more than it frees.
    KEEP_GIL_BELOW = 2048

# Bit a is set for axis a.
ctypedef uint64_t Axes


cdef struct Plan:
    Job job
    ptrdiff_t size
    ptrdiff_t shape[MAX_DIMS]
    ptrdiff_t strides[MAX_OPERANDS][MAX_DIMS]
    Axes spans[MAX_OPERANDS]  # the axes along which an operand does not repeat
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
    # A type from outside NumPy has no fixed number, and may share its letter with any other.
    if cnp.PyTypeNum_ISUSERDEF(number) and strcmp(
        (<cnp.ndarray>value).descr.typeobj.tp_name, "ml_dtypes.bfloat16"
    ) == 0:
        return STORAGE_BF16
    return NO_STORAGE


cdef inline Axes axis_bit(int axis) noexcept:
    return <Axes>1 << axis


cdef inline Axes first_axes(int count) noexcept:
    return ~(<Axes>0) >> (MAX_DIMS - count) if count else 0


cdef inline const ptrdiff_t* shape_of(cnp.ndarray array) noexcept:
    return <const ptrdiff_t*>array.shape


cdef inline bint has_shape(cnp.ndarray array, int ndim, const ptrdiff_t* shape) noexcept:
    if array.ndim != ndim:
        return False
    for axis in range(ndim):
        if array.shape[axis] != shape[axis]:
            return False
    return True


cdef inline void begin(Plan* plan, int kernel, cnp.ndarray x, int storage) noexcept:
    """Start a job that has the shape of x, and no operands yet."""
    plan.job.kernel = kernel
    plan.job.storage = plan.job.result_storage = <Storage>storage
    plan.job.ndim = x.ndim
    plan.job.shape = plan.shape
    plan.job.row_axes = plan.job.causal = plan.job.ignores = plan.given_outputs = 0
    plan.size = 1
    for axis in range(x.ndim):
        plan.shape[axis] = x.shape[axis]
        plan.size *= x.shape[axis]
    for slot in range(<int>MAX_OPERANDS):
        plan.job.operands[slot].data = NULL
        plan.job.operands[slot].strides = plan.strides[slot]


cdef inline bint place(Plan* plan, int slot, cnp.ndarray array, Axes along) noexcept:
    """Make `array` an operand, if it broadcasts to the axes in `along`. It repeats on others."""
    cdef int remaining = array.ndim
    plan.spans[slot] = 0
    for axis in reversed(range(plan.job.ndim)):
        plan.strides[slot][axis] = 0
        if remaining and along & axis_bit(axis):
            remaining -= 1
            if array.shape[remaining] != 1:
                if array.shape[remaining] != plan.shape[axis]:
                    return False
                plan.strides[slot][axis] = array.strides[remaining]
                plan.spans[slot] |= axis_bit(axis)
    plan.job.operands[slot].data = array.data
    return remaining == 0


cdef inline int reduced_shape(const Plan* plan, Axes per_row, ptrdiff_t* shape) noexcept:
    """That of a result with one value for each row. Returns its length."""
    cdef int ndim = 0
    for axis in range(plan.job.ndim):
        if per_row & axis_bit(axis):
            shape[ndim] = 1 if plan.job.row_axes & axis_bit(axis) else plan.shape[axis]
            ndim += 1
    return ndim


cdef inline bint runs_in_c_order(cnp.ndarray array) noexcept:
    cdef ptrdiff_t inner = 0
    for axis in reversed(range(array.ndim)):
        if array.shape[axis] > 1 and array.strides[axis]:
            if llabs(array.strides[axis]) < inner:
                return False
            inner = llabs(array.strides[axis])
    return True


cdef inline bint inputs_agree_on_order(const Plan* plan, cnp.ndarray x) noexcept:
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


cdef inline void run_plan(const Plan* plan, const Library* library) noexcept:
    if plan.size < KEEP_GIL_BELOW:
        library.run_job(&plan.job)
    else:
        with nogil:
            library.run_job(&plan.job)
