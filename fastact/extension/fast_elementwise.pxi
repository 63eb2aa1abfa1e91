# Fast paths of the operations that run an elementwise kernel.

cdef class Elementwise(FastPath):
    cdef int input_count, output_count, parameter_count, principal
    cdef bint takes_bias
    cdef DomainCode domains[MAX_PARAMETERS]

    def __init__(self, operation):
        kernel = operation.kernel
        self.input_count, self.output_count = len(kernel.inputs), len(kernel.outputs)
        self.parameter_count = len(kernel.parameters)
        self.principal = kernel.inputs.index(operation.principal)
        self.takes_bias = kernel.takes_bias
        for index, parameter in enumerate(kernel.parameters):
            self.domains[index] = <DomainCode><int>list(Domain).index(parameter.domain)

    cdef object attempt(self, PyObject **arguments):
        x = <object>arguments[self.principal]
        bias = <object>arguments[self.input_count] if self.takes_bias else None
        out = <object>arguments[self.argument_count - 1]
        cdef int storage = storage_of(x)
        if storage == NO_STORAGE:
            if type(x) is not float and not isinstance(x, cnp.floating):
                return None
            x = cnp.PyArray_FROM_O(x)
            storage = storage_of(x)

        cdef double parameters[MAX_PARAMETERS]
        cdef double previous = 0
        cdef PyObject **given = arguments + self.input_count + self.takes_bias
        parameters[0] = parameters[1] = 0
        for index in range(self.parameter_count):
            if not read_number(<object>given[index], &parameters[index]):
                return None
            if not allows(self.domains[index], storage, parameters[index], previous):
                return None
            previous = parameters[index]

        if bias is None and self.output_count == 1 and storage != NO_STORAGE:
            result = self.contiguous(arguments, <cnp.ndarray>x, storage, parameters, out)
            if result is not None:
                return result
        return self.strided(arguments, x, bias, parameters, out)

    cdef inline object contiguous(
        self, PyObject **inputs, cnp.ndarray x, int storage, const double *parameters, object out
    ):
        """The commonest call, and the one whose overhead shows most: it needs no plan."""
        cdef char *data[ELEMENTWISE_OPERANDS]
        data[INPUT_1] = data[INPUT_2] = data[BIAS] = data[OUTPUT_1] = NULL
        for index in range(self.input_count):
            array = <cnp.ndarray>(<PyObject *>x if index == self.principal else inputs[index])
            if array is not x:
                if storage_of(array) != storage or not has_shape(array, x.ndim, shape_of(x)):
                    return None
            if not cnp.PyArray_IS_C_CONTIGUOUS(array):
                return None
            data[INPUT_0 + index] = array.data

        cdef ptrdiff_t size = 1
        for axis in range(x.ndim):
            size *= x.shape[axis]
        if out is None:
            result = <cnp.ndarray>empty(x.descr, x.ndim, shape_of(x))
        elif fits(out, storage, x.ndim, shape_of(x)):
            result = <cnp.ndarray>out
            if not cnp.PyArray_IS_C_CONTIGUOUS(result):
                return None
            for index in range(self.input_count):
                if 0 < labs(result.data - data[INPUT_0 + index]) < size * item_bytes(storage):
                    return None
        else:
            return None
        data[OUTPUT_0] = result.data

        if size < KEEP_GIL_BELOW:
            fastact_private_contiguous(self.kernel, <Storage>storage, data, size, parameters)
        else:
            with nogil:
                fastact_private_contiguous(self.kernel, <Storage>storage, data, size, parameters)
        return delivered(result, out)

    cdef object strided(
        self, PyObject **inputs, object x, object bias, const double *parameters, object out
    ):
        cdef Plan plan
        if not begin(&plan, self.kernel, x):
            return None
        plan.job.parameters[0], plan.job.parameters[1] = parameters[0], parameters[1]
        for index in range(self.input_count):
            value = x if index == self.principal else <object>inputs[index]
            if not add_input(&plan, INPUT_0 + index, value):
                return None
        if bias is not None and not add_input(&plan, BIAS, bias):
            return None
        if self.output_count == 1:
            return finish(&plan, OUTPUT_0, out, <cnp.ndarray>x, fastact_private_elementwise)

        outs = out_pair(out)
        if outs is None:
            return None
        first = add_output(&plan, OUTPUT_0, outs[0], <cnp.ndarray>x)
        second = add_output(&plan, OUTPUT_1, outs[1], <cnp.ndarray>x)
        if first is None or second is None or not run_if_safe(&plan, fastact_private_elementwise):
            return None
        return delivered(first, outs[0]), delivered(second, outs[1])


cdef class Prelu(FastPath):
    cdef object attempt(self, PyObject **arguments):
        x, weight, bias = <object>arguments[0], <object>arguments[1], <object>arguments[2]
        axis, out = <object>arguments[3], <object>arguments[4]
        cdef Plan plan
        cdef Axes along
        if not (
            begin(&plan, self.kernel, x)
            and add_input(&plan, INPUT_0, x)
            and weight_axes(weight, axis, plan.job.ndim, &along)
            and add_input(&plan, INPUT_1, weight, along)
            and (bias is None or add_input(&plan, BIAS, bias))
        ):
            return None
        return finish(&plan, OUTPUT_0, out, <cnp.ndarray>x, fastact_private_elementwise)


cdef class Glu(FastPath):
    cdef object attempt(self, PyObject **arguments):
        cdef bint backward = self.argument_count == 4
        x, out = <object>arguments[backward], <object>arguments[backward + 2]
        cdef int gate = INPUT_0 + backward
        cdef Plan plan
        if not begin(&plan, self.kernel, x):
            return None
        cdef int axis = read_axis(<object>arguments[backward + 1], plan.job.ndim)
        if axis < 0 or plan.shape[axis] % 2:
            return None
        add_input(&plan, gate, x)
        add_input(&plan, gate + 1, x)
        if not backward:
            halve(&plan, axis, gate)
            return finish(&plan, OUTPUT_0, out, <cnp.ndarray>x, fastact_private_elementwise)

        dx = add_output(&plan, OUTPUT_0, out, <cnp.ndarray>x)
        if dx is None:
            return None
        place(&plan, OUTPUT_1, <cnp.ndarray>dx)
        if out is not None:
            plan.given_outputs |= 1 << OUTPUT_1
        halve(&plan, axis, gate)
        plan.job.operands[OUTPUT_0].data += plan.shape[axis] * plan.strides[OUTPUT_0][axis]
        if not add_input(&plan, INPUT_0, <object>arguments[0]):
            return None
        return dx if run_if_safe(&plan, fastact_private_elementwise) else None


cdef inline void halve(Plan *plan, int axis, int gate) noexcept:
    """Shrink the job to the first half of an axis, and move the gate to the second."""
    plan.shape[axis] //= 2
    plan.job.operands[gate].data += plan.shape[axis] * plan.strides[gate][axis]


cdef bint weight_axes(object weight, object axis, int ndim, Axes *along) noexcept:
    """Find the axes of x that prelu's weight may run along."""
    cdef bint is_vector = cnp.PyArray_CheckExact(weight) and (<cnp.ndarray>weight).ndim == 1
    if axis is None:
        along[0] = first_axes(ndim)
        return not (is_vector and ndim > 2 and (<cnp.ndarray>weight).shape[0] > 1)
    cdef int index = read_axis(axis, ndim)
    along[0] = axis_bit(max(index, 0))
    return index >= 0


cdef object finish(Plan *plan, int slot, object out, cnp.ndarray x, Entry entry):
    """Add the one output and run."""
    result = add_output(plan, slot, out, x)
    return delivered(result, out) if result is not None and run_if_safe(plan, entry) else None
