"""The elementwise kernels as NumPy ufuncs."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from fastact.compiled.binding.backend cimport check_contiguous, library
from fastact.compiled.jobs cimport *

from itertools import product

from fastact.catalogue import BY_ENTRY, LOOP_INDEX

cdef extern from "Python.h" nogil:
    double PyFloat_Unpack2(const char *data, int little_endian) noexcept
    enum: PY_LITTLE_ENDIAN

cdef extern from "numpy/ufuncobject.h" nogil:
    void PyUFunc_clearfperr()

cdef extern from "numpy/ufuncobject.h":
    PyObject *PYTHON_FLOAT "((PyObject *)&PyArray_PyFloatDType)"
    int PyUFunc_AddPromoter(object ufunc, tuple dtypes, object promoter) except -1
    enum: PyUFunc_IdentityValue
    object PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        cnp.PyUFuncGenericFunction *functions, void **data, char *types, int loops, int inputs,
        int outputs, int identity_kind, const char *name, const char *doc, int unused,
        const char *signature, object identity,
    )

cnp.import_array()
cnp.import_umath()

cdef enum:
    STORAGE_COUNT = 4
    BUILTIN_LOOPS = 3

# NumPy takes the first loop that the inputs cast to safely, so the narrowest comes first.
LOOP_STORAGES = STORAGE_F16, STORAGE_F32, STORAGE_F64, STORAGE_BF16
LOOP_TYPES = cnp.NPY_FLOAT16, cnp.NPY_FLOAT, cnp.NPY_DOUBLE


cdef struct Loop:
    int kernel, by_entry  # the second takes its parameters as arrays
    int first_output_slot  # of the first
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
        tables.loops[index] = Loop(LOOP_INDEX[kernel], LOOP_INDEX[BY_ENTRY.get(kernel, kernel)],
                                   kernel.first_output, storage, inputs, parameters, outputs)
        tables.data[index] = &tables.loops[index]
        tables.functions[index] = <cnp.PyUFuncGenericFunction>ufunc_loop
    for index in range(BUILTIN_LOOPS * count):
        tables.types[index] = LOOP_TYPES[index // count]
    cdef int identity_kind = PyUFunc_IdentityValue
    if kernel.identity is None:
        identity_kind = cnp.PyUFunc_None
    cdef cnp.ufunc ufunc = PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        tables.functions, tables.data, tables.types, BUILTIN_LOOPS, inputs + parameters, outputs,
        identity_kind, tables.name, tables.doc, 0, NULL, kernel.identity,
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
    cdef int first_output = loop.input_count + loop.parameter_count, inputs = loop.input_count
    cdef ptrdiff_t size = item_bytes(loop.storage), count = length[0]
    cdef Job job
    job.kernel, job.storage, job.ndim, job.shape = loop.kernel, loop.storage, 1, &count
    job.row_axes = 0
    if count == 0:
        return
    for index in range(loop.input_count, first_output):
        job.parameters[index - loop.input_count] = load(data[index], loop.storage)
        if steps[index]:
            job.kernel, inputs = loop.by_entry, first_output

    cdef char *pointers[MAX_OPERANDS]
    cdef int slot, outputs = loop.first_output_slot if job.kernel == loop.kernel else first_output
    cdef bint contiguous = loop.output_count == 1
    for slot in range(<int>MAX_OPERANDS):
        pointers[slot] = job.operands[slot].data = NULL
    for index in range(first_output + loop.output_count):
        if not inputs <= index < first_output:
            slot = index if index < inputs else outputs + index - first_output
            job.operands[slot] = Operand(data[index], <const ptrdiff_t *>&steps[index])
            pointers[slot] = data[index]
            contiguous &= steps[index] == size

    if contiguous and check_contiguous(pointers, outputs, count * size):
        library.run_contiguous(job.kernel, loop.storage, pointers, count, job.parameters)
    elif not library.check_layout(&job, (1 << loop.output_count) - 1 << outputs):
        library.run_job(&job)
    else:  # order matters: `reduce` and `accumulate` read each result as the next input
        for _ in range(count):
            library.run_contiguous(job.kernel, loop.storage, pointers, 1, job.parameters)
            for slot in range(<int>MAX_OPERANDS):
                if pointers[slot]:
                    pointers[slot] += job.operands[slot].strides[0]
    PyUFunc_clearfperr()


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
