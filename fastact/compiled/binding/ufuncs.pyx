"""The elementwise kernels as NumPy ufuncs."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF

from fastact.compiled.binding.log_sums cimport add_up_logs, is_running_sum
from fastact.compiled.binding.ufunc_loop cimport *
from fastact.compiled.jobs cimport *

from itertools import product

from fastact.catalogue import BY_ENTRY, LOOP_INDEX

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

STORAGES = {"e": STORAGE_F16, "f": STORAGE_F32, "d": STORAGE_F64}


cdef class UfuncTables:
    """What a ufunc points to, and so must outlive it."""

    cdef bytes name, doc
    cdef Loop loops[STORAGE_COUNT]
    cdef void *data[STORAGE_COUNT]
    cdef cnp.PyUFuncGenericFunction functions[STORAGE_COUNT]
    cdef char types[BUILTIN_LOOPS * MAX_OPERANDS]


def make_ufunc(kernel, str name, str doc, str letters, cnp.dtype bfloat16):
    """`letters` are those of NumPy's float types. It takes the first that the inputs cast to."""
    cdef UfuncTables tables = UfuncTables()
    cdef int inputs = len(kernel.inputs), parameters = len(kernel.parameters)
    cdef int outputs = len(kernel.outputs), count = inputs + parameters + outputs
    tables.name, tables.doc = name.encode(), doc.encode()
    for index, storage in enumerate([*(STORAGES[letter] for letter in letters), STORAGE_BF16]):
        tables.loops[index] = Loop(LOOP_INDEX[kernel], LOOP_INDEX[BY_ENTRY.get(kernel, kernel)],
                                   kernel.first_output, storage, inputs, parameters, outputs)
        tables.data[index] = &tables.loops[index]
        tables.functions[index] = <cnp.PyUFuncGenericFunction>ufunc_loop
        if kernel.name == "logaddexp" and storage in (STORAGE_F32, STORAGE_F64):
            tables.functions[index] = <cnp.PyUFuncGenericFunction>logaddexp_loop
    for index in range(len(letters) * count):
        tables.types[index] = cnp.dtype(letters[index // count]).num
    cdef int identity_kind = PyUFunc_IdentityValue
    if kernel.identity is None:
        identity_kind = cnp.PyUFunc_None
    cdef cnp.ufunc ufunc = PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        tables.functions, tables.data, tables.types, len(letters), inputs + parameters, outputs,
        identity_kind, tables.name, tables.doc, 0, NULL, kernel.identity,
    )
    Py_INCREF(tables)  # for good: no module lets go of its ufuncs
    if bfloat16 is not None:
        cnp.PyUFunc_RegisterLoopForType(
            ufunc, bfloat16.num, tables.functions[len(letters)], NULL, tables.data[len(letters)]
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


def refuse_types(cnp.ufunc ufunc, str letters):
    """Make a ufunc of one input raise TypeError for these types, instead of casting them."""
    promoter = PyCapsule_New(<void *>refuse, "numpy._ufunc_promoter", NULL)
    for letter in letters:
        PyUFunc_AddPromoter(ufunc, (type(cnp.dtype(letter)), None), promoter)


cdef int refuse(cnp.ufunc ufunc, PyObject **given, PyObject **forced, PyObject **chosen) except -1:
    raise TypeError(f"{ufunc!r} does not take {<object>given[0]!r}")


cdef void ufunc_loop(
    char **data, const cnp.npy_intp *length, const cnp.npy_intp *steps, const Loop *loop
) noexcept nogil:
    cdef LoopCall call
    if length[0]:
        describe_call(&call, data, length[0], steps, loop)
        run_call(&call)
        PyUFunc_clearfperr()


cdef void logaddexp_loop(
    char **data, const cnp.npy_intp *length, const cnp.npy_intp *steps, const Loop *loop
) noexcept nogil:
    if not (length[0] and is_running_sum(data, steps)):
        ufunc_loop(data, length, steps, loop)
    elif loop.storage == STORAGE_F32:
        if add_up_logs(<float *>data[0], data[1], data[2], length[0], steps):
            PyUFunc_clearfperr()
    elif add_up_logs(<double *>data[0], data[1], data[2], length[0], steps):
        PyUFunc_clearfperr()
