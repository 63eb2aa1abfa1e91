# The elementwise kernels as NumPy ufuncs.

cdef extern from "numpy/ufuncobject.h" nogil:
    void PyUFunc_clearfperr()

cdef extern from "numpy/ufuncobject.h":
    PyObject *PYTHON_FLOAT "((PyObject *)&PyArray_PyFloatDType)"
    int PyUFunc_AddPromoter(object ufunc, tuple dtypes, object promoter) except -1

cdef enum:
    STORAGE_COUNT = 4
    BUILTIN_LOOPS = 3

# NumPy takes the first loop that the inputs cast to safely, so the narrowest comes first.
LOOP_STORAGES = STORAGE_F16, STORAGE_F32, STORAGE_F64, STORAGE_BF16
LOOP_TYPES = cnp.NPY_FLOAT16, cnp.NPY_FLOAT, cnp.NPY_DOUBLE


cdef struct Loop:
    int kernel
    Storage storage
    int input_count, parameter_count, output_count


cdef class UfuncTables:
    """What a ufunc points to, and so must outlive it."""

    cdef bytes name, doc
    cdef Loop loops[STORAGE_COUNT]
    cdef void *data[STORAGE_COUNT]
    cdef cnp.PyUFuncGenericFunction functions[STORAGE_COUNT]
    cdef char types[BUILTIN_LOOPS * MAX_OPERANDS]


def make_ufunc(kernel, str doc, cnp.dtype bfloat16):
    cdef UfuncTables tables = UfuncTables()
    cdef int inputs = len(kernel.inputs), parameters = len(kernel.parameters)
    cdef int outputs = len(kernel.outputs), count = inputs + parameters + outputs
    tables.name, tables.doc = kernel.name.encode(), doc.encode()
    for index, storage in enumerate(LOOP_STORAGES):
        tables.loops[index] = Loop(KERNEL_INDEX[kernel.name], storage, inputs, parameters, outputs)
        tables.data[index] = &tables.loops[index]
        tables.functions[index] = <cnp.PyUFuncGenericFunction>ufunc_loop
    for index in range(BUILTIN_LOOPS * count):
        tables.types[index] = LOOP_TYPES[index // count]
    cdef cnp.ufunc ufunc = cnp.PyUFunc_FromFuncAndData(
        tables.functions, tables.data, tables.types, BUILTIN_LOOPS, inputs + parameters, outputs,
        cnp.PyUFunc_None, tables.name, tables.doc, 0,
    )
    Py_INCREF(tables)  # for good: fastact.ufuncs never lets go of a ufunc
    if bfloat16 is not None:
        cnp.PyUFunc_RegisterLoopForType(
            ufunc, bfloat16.num, tables.functions[0], NULL, tables.data[<int>BUILTIN_LOOPS]
        )
        promoter = PyCapsule_New(<void *>keep_bfloat16, "numpy._ufunc_promoter", NULL)
        for mix in product([type(bfloat16), <object>PYTHON_FLOAT], repeat=ufunc.nin):
            if len(set(mix)) == 2:
                PyUFunc_AddPromoter(ufunc, mix + (None,) * outputs, promoter)
    return ufunc


cdef int keep_bfloat16(
    cnp.ufunc ufunc, PyObject **given, PyObject **forced, PyObject **chosen
) noexcept:
    """NumPy knows by itself that a Python float widens none of its own types, but not this one."""
    cdef PyObject *dtype = forced[ufunc.nin]
    for index in range(ufunc.nin):
        if not dtype and given[index] != PYTHON_FLOAT:
            dtype = given[index]
    for index in range(ufunc.nargs):
        chosen[index] = forced[index] if forced[index] else dtype
        Py_INCREF(<object>chosen[index])
    return 0


cdef void ufunc_loop(
    char **data, const cnp.npy_intp *length, const cnp.npy_intp *steps, const Loop *loop
) noexcept nogil:
    cdef Plan plan
    cdef int first_output = loop.input_count + loop.parameter_count
    cdef int slot
    cdef bint contiguous = True, one_by_one = False
    plan.job.kernel, plan.job.storage = loop.kernel, loop.storage
    plan.job.ndim, plan.job.shape, plan.shape[0] = 1, plan.shape, length[0]
    plan.job.parameters[0] = plan.job.parameters[1] = 0
    for slot in range(<int>MAX_OPERANDS):
        plan.job.operands[slot] = Operand(NULL, &plan.strides[slot][0])
        plan.strides[slot][0] = 0
    for index in range(first_output + loop.output_count):
        if loop.input_count <= index < first_output:
            one_by_one |= steps[index] != 0  # a kernel takes one value of each parameter
        else:
            slot = INPUT_0 + index if index < first_output else OUTPUT_0 + index - first_output
            plan.job.operands[slot].data, plan.strides[slot][0] = data[index], steps[index]
            plan.itemsizes[slot] = item_bytes(loop.storage)
            contiguous &= steps[index] == plan.itemsizes[slot]
    one_by_one |= feeds_back(&plan, loop)

    cdef char *pointers[ELEMENTWISE_OPERANDS]
    for position in range(length[0] if one_by_one else min(length[0], 1)):
        for index in range(loop.parameter_count):
            slot = loop.input_count + index
            plan.job.parameters[index] = load(data[slot] + position * steps[slot], loop.storage)
        if one_by_one or contiguous:
            for slot in range(<int>ELEMENTWISE_OPERANDS):
                pointers[slot] = plan.job.operands[slot].data + position * plan.strides[slot][0]
            fastact_private_contiguous(
                loop.kernel, loop.storage, pointers, 1 if one_by_one else length[0],
                plan.job.parameters,
            )
        else:
            fastact_private_elementwise(&plan.job)
    PyUFunc_clearfperr()


cdef bint feeds_back(const Plan *plan, const Loop *loop) noexcept nogil:
    """Whether order matters: `reduce` and `accumulate` read each result as the next input."""
    for out in range(OUTPUT_0, OUTPUT_0 + loop.output_count):
        if plan.strides[out][0] == 0:
            return True
        for source in range(INPUT_0, INPUT_0 + loop.input_count):
            if not coincide(plan, out, source) and not apart(plan, out, source):
                return True
    return False


cdef inline double load(const char *data, Storage storage) noexcept nogil:
    cdef uint32_t bits
    cdef float value
    if storage == STORAGE_F64:
        return (<const double *>data)[0]
    if storage == STORAGE_F32:
        return (<const float *>data)[0]
    if storage == STORAGE_F16:
        return PyFloat_Unpack2(data, PY_LITTLE_ENDIAN)
    bits = <uint32_t>(<const uint16_t *>data)[0] << 16
    memcpy(&value, &bits, sizeof(value))
    return value
