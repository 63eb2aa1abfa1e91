# Fast paths of the operations that run a row kernel.

cdef class Rows(FastPath):
    cdef bint backward, softmax_family

    def __init__(self, operation):
        self.backward = "grad" in operation.arrays
        self.softmax_family = operation.kernel.takes_causal

    cdef object attempt(self, PyObject **arguments):
        x, out = <object>arguments[self.backward], <object>arguments[self.argument_count - 1]
        cdef PyObject **rest = arguments + self.backward + 1
        cdef Plan plan
        if not begin(&plan, self.kernel, x) or not add_input(&plan, ROW_X, x):
            return None
        if self.backward and not add_input(&plan, ROW_GRAD, <object>arguments[0]):
            return None
        if self.softmax_family:
            if not (
                add_mask(&plan, <object>rest[0])
                and set_row_axes(&plan, <object>rest[1])
                and set_scale(&plan, <object>rest[2], <object>rest[3])
                and set_causal(&plan, <object>rest[4])
            ):
                return None
        elif type(<object>rest[0]) is not int or not set_row_axes(&plan, <object>rest[0]):
            return None
        elif plan.size > MAX_POSITIONS:
            return None
        return finish(&plan, ROW_OUT, out, <cnp.ndarray>x, fastact_private_rows)


cdef class LogSumExp(FastPath):
    cdef object attempt(self, PyObject **arguments):
        x, where, axis = <object>arguments[0], <object>arguments[1], <object>arguments[2]
        keepdims, out = <object>arguments[3], <object>arguments[4]
        cdef Plan plan
        if not begin_logsumexp(&plan, self.kernel, x, where, axis, keepdims):
            return None
        cdef ptrdiff_t shape[MAX_DIMS]
        cdef Axes along = first_axes(plan.job.ndim) if keepdims is True else ~plan.job.row_axes
        cdef int ndim = 0
        for index in range(plan.job.ndim):
            if along & axis_bit(index):
                shape[ndim] = 1 if plan.job.row_axes & axis_bit(index) else plan.shape[index]
                ndim += 1
        if out is None and plan.job.ndim > 2 and not runs_in_c_order(<cnp.ndarray>x):
            return None
        result = add_shaped_output(&plan, ROW_RESULT, out, <cnp.ndarray>x, ndim, shape, along)
        if result is None or not run_if_safe(&plan, fastact_private_rows):
            return None
        return delivered(result, out)


cdef class LogSumExpBackward(FastPath):
    cdef object attempt(self, PyObject **arguments):
        grad, x, where = <object>arguments[0], <object>arguments[1], <object>arguments[2]
        axis, keepdims, out = <object>arguments[3], <object>arguments[4], <object>arguments[5]
        cdef Plan plan
        if not begin_logsumexp(&plan, self.kernel, x, where, axis, keepdims):
            return None
        cdef Axes along = first_axes(plan.job.ndim) if keepdims is True else ~plan.job.row_axes
        if not add_input(&plan, ROW_FACTOR, grad, along):
            return None
        for index in range(plan.job.ndim):
            if keepdims is True and plan.job.row_axes & axis_bit(index):
                if not has_length_one(grad, plan.job.ndim - index):
                    return None
        return finish(&plan, ROW_OUT, out, <cnp.ndarray>x, fastact_private_rows)


cdef class PreluBackward(FastPath):
    cdef object attempt(self, PyObject **arguments):
        grad, x, weight = <object>arguments[0], <object>arguments[1], <object>arguments[2]
        bias, axis = <object>arguments[3], <object>arguments[4]
        outs = out_pair(<object>arguments[5])
        cdef Plan plan
        cdef Axes along
        if not (
            outs is not None
            and begin(&plan, self.kernel, x)
            and add_input(&plan, ROW_X, x)
            and add_input(&plan, ROW_GRAD, grad)
            and (bias is None or add_input(&plan, ROW_BIAS, bias))
            and weight_axes(weight, axis, plan.job.ndim, &along)
            and add_input(&plan, ROW_FACTOR, weight, along)
        ):
            return None
        cdef bint is_array = cnp.PyArray_CheckExact(weight)
        dx = add_output(&plan, ROW_OUT, outs[0], <cnp.ndarray>x)
        dweight = add_shaped_output(
            &plan,
            ROW_RESULT,
            outs[1],
            <cnp.ndarray>x,
            (<cnp.ndarray>weight).ndim if is_array else 0,
            shape_of(<cnp.ndarray>weight) if is_array else NULL,
            along,
        )
        if dx is None or dweight is None:
            return None
        for index in range(plan.job.ndim):
            if plan.strides[<int>ROW_RESULT][index] == 0:
                plan.job.row_axes |= axis_bit(index)
        if not run_if_safe(&plan, fastact_private_rows):
            return None
        return delivered(dx, outs[0]), delivered(dweight, outs[1])


cdef class CrossEntropy(FastPath):
    cdef int soft_kernel
    cdef object cast

    def __init__(self, operation):
        from fastact.operations.dtypes import cast  # which imports this module

        self.cast = cast
        self.soft_kernel = KERNEL_INDEX[operation.soft_kernel.name]

    cdef object attempt(self, PyObject **arguments):
        logits, labels, reduction = <object>arguments[0], <object>arguments[1], <object>arguments[2]
        ignore_index, out = <object>arguments[3], <object>arguments[5]
        cdef Plan plan
        cdef double smoothing
        if not (
            begin(&plan, self.kernel, logits)
            and plan.job.ndim > 0
            and 0 < plan.size <= MAX_POSITIONS
            and add_input(&plan, ROW_X, logits)
            and cnp.PyArray_CheckExact(labels)
            and type(reduction) is str
            and reduction in ("mean", "sum", "none")
            and (ignore_index is None or read_integer(ignore_index, &plan.job.ignore_index))
            and read_number(<object>arguments[4], &smoothing)
            and 0 <= smoothing <= 1
        ):
            return None
        cdef int last = plan.job.ndim - 1
        cdef ptrdiff_t row_count = plan.size // plan.shape[last], counted = row_count
        plan.job.row_axes = axis_bit(last)
        if has_shape(<cnp.ndarray>labels, plan.job.ndim, plan.shape):
            plan.job.kernel = self.soft_kernel
            if ignore_index is not None or not add_input(&plan, ROW_GRAD, labels):
                return None
        else:
            if not cnp.PyArray_CanCastSafely(cnp.PyArray_TYPE(<cnp.ndarray>labels), cnp.NPY_INT64):
                return None
            labels = cnp.PyArray_FROM_OTF(labels, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY)
            if not add_labels(&plan, <cnp.ndarray>labels, ignore_index is not None, &counted):
                return None
        cdef ptrdiff_t divisor = max(counted, 1) if reduction == "mean" else 1
        plan.job.parameters[0] = 1 - smoothing
        plan.job.parameters[1] = smoothing / plan.shape[last]
        plan.job.parameters[2] = 1.0 / divisor

        dlogits = add_output(&plan, ROW_OUT, out, <cnp.ndarray>logits)
        cdef cnp.dtype dtype = (<cnp.ndarray>logits).descr
        cdef bint reduces = reduction != "none"
        losses = <cnp.ndarray>empty(
            cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE) if reduces else dtype, last, plan.shape
        )
        if reduces and plan.job.storage != STORAGE_F64:
            plan.job.result_storage = STORAGE_F32  # each in the room of a double, to widen later
        place(&plan, ROW_RESULT, losses, first_axes(last))
        if dlogits is None or not run_if_safe(&plan, fastact_private_rows):
            return None
        if not reduces:
            return delivered(losses, None), dlogits

        if plan.job.result_storage == STORAGE_F32:
            widen(<double *>losses.data, row_count)
        cdef double loss = folded_sum(<double *>losses.data, row_count) / divisor
        cdef float narrow = <float>loss
        if plan.job.storage == STORAGE_F64:
            return PyArray_Scalar(&loss, dtype, NULL), dlogits
        if plan.job.storage == STORAGE_F32:
            return PyArray_Scalar(&narrow, dtype, NULL), dlogits
        return self.cast(cnp.PyArray_FROM_O(loss), dtype)[()], dlogits


cdef void widen(double *slots, ptrdiff_t count) noexcept:
    cdef float narrow
    for index in range(count):
        memcpy(&narrow, &slots[index], sizeof(narrow))
        slots[index] = narrow


cdef double folded_sum(double *terms, ptrdiff_t count) noexcept:
    """Adds in the order of its namesake in fastact.operations.cross_entropy, so the bits agree."""
    cdef ptrdiff_t half
    while count > 1:
        half = count // 2
        count -= half
        for index in range(half):
            terms[index] += terms[count + index]
    return terms[0]


cdef bint add_labels(Plan *plan, cnp.ndarray labels, bint ignores, ptrdiff_t *counted) noexcept:
    """Check the range of the labels, and take those that are ignored from `counted`."""
    cdef int last = plan.job.ndim - 1
    if not has_shape(labels, last, plan.shape):
        return False
    cdef int64_t label
    for index in range(counted[0]):
        label = (<const int64_t *>labels.data)[index]
        if ignores and label == plan.job.ignore_index:
            counted[0] -= 1
        elif not 0 <= label < plan.shape[last]:
            return False
    return place(plan, ROW_LABELS, labels, first_axes(last))


cdef bint begin_logsumexp(Plan *plan, int kernel, x, where, axis, keepdims) noexcept:
    return (
        begin(plan, kernel, x)
        and add_input(plan, ROW_X, x)
        and add_mask(plan, where)
        and set_row_axes(plan, axis)
        and is_flag(keepdims)
    )


cdef inline bint has_length_one(object value, int from_end) noexcept:
    if not cnp.PyArray_CheckExact(value) or (<cnp.ndarray>value).ndim < from_end:
        return True
    return (<cnp.ndarray>value).shape[(<cnp.ndarray>value).ndim - from_end] == 1


cdef inline bint add_mask(Plan *plan, object where) noexcept:
    return where is None or (
        cnp.PyArray_CheckExact(where)
        and cnp.PyArray_ISBOOL(<cnp.ndarray>where)
        and place(plan, ROW_MASK, <cnp.ndarray>where)
    )


cdef bint set_row_axes(Plan *plan, object axis) noexcept:
    if axis is None:
        plan.job.row_axes = first_axes(plan.job.ndim)
        return True
    if type(axis) is not tuple:
        return add_row_axis(plan, axis)
    for each in <tuple>axis:
        if not add_row_axis(plan, each):
            return False
    return True


cdef inline bint add_row_axis(Plan *plan, object axis) noexcept:
    cdef int index = read_axis(axis, plan.job.ndim)
    if index < 0 or plan.job.row_axes & axis_bit(index):
        return False
    plan.job.row_axes |= axis_bit(index)
    return True


cdef inline bint set_scale(Plan *plan, object scale, object temperature) noexcept:
    cdef double above, below
    if not read_number(scale, &above) or not read_number(temperature, &below):
        return False
    plan.job.parameters[0] = above / below
    return (
        allows(POSITIVE, plan.job.storage, above, 0)
        and allows(POSITIVE, plan.job.storage, below, 0)
        and allows(POSITIVE, plan.job.storage, above / below, 0)
    )


cdef inline bint set_causal(Plan *plan, object causal) noexcept:
    plan.job.causal = causal is True
    if plan.job.causal:
        return plan.job.ndim >= 2 and plan.job.row_axes == axis_bit(plan.job.ndim - 1)
    return causal is False
