# The backend protocol of fastact.backends.protocol.

cdef dict KERNEL_INDEX = {
    kernel.name: index for table in (KERNELS, ROW_KERNELS) for index, kernel in enumerate(table)
}

cdef dict ROW_SLOTS = {
    "x": ROW_X,
    "grad": ROW_GRAD,
    "bias": ROW_BIAS,
    "mask": ROW_MASK,
    "out": ROW_OUT,
    "factor": ROW_FACTOR,
    "labels": ROW_LABELS,
    "result": ROW_RESULT,
}


def elementwise(kernel, inputs, bias, outputs, parameters):
    cdef Plan plan
    operands = {**dict(enumerate(inputs, INPUT_0)), **dict(enumerate(outputs, OUTPUT_0))}
    if bias is not None:
        operands[BIAS] = bias
    describe(&plan, kernel, outputs[0], operands, parameters)
    run(&plan, fastact_private_elementwise)


def rows(kernel, operands, row_axes, parameters, causal, ignore_index):
    cdef Plan plan
    slots = {ROW_SLOTS[name]: array for name, array in operands.items()}
    describe(&plan, kernel, operands["x"], slots, parameters)
    for axis in row_axes:
        plan.job.row_axes |= axis_bit(axis)
    if "result" in operands:
        plan.job.result_storage = <Storage>storage_of(operands["result"])
    plan.job.causal = causal
    plan.job.ignore_index = ignore_index
    run(&plan, fastact_private_rows)


def isa():
    return fastact_isa().decode()


def get_num_threads():
    return fastact_get_num_threads()


def set_num_threads(int count):
    with nogil:
        fastact_set_num_threads(count)


cdef int describe(Plan *plan, kernel, x, dict operands, parameters) except -1:
    cdef bint described = begin(plan, KERNEL_INDEX[kernel.name], x)
    for slot, array in operands.items():
        described = described and place(plan, slot, array)
    if not described:
        raise RuntimeError(f"{kernel.name} was handed operands that break the backend protocol")
    for index, value in enumerate(parameters):
        plan.job.parameters[index] = value
    return 0
