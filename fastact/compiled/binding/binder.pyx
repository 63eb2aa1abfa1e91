"""The quick way from a Python call to a job, driven by the function's entry in the catalogue.

It takes plainly valid calls, and raises nothing itself. Whatever it declines, by returning None
before anything is written, goes to fastact.api, so each error is written once.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

from fastact.compiled.binding.arrays cimport *
from fastact.compiled.binding.contiguous cimport run_contiguous, run_on_floats
from fastact.compiled.binding.conversion cimport as_arrays, cast_few, result_type
from fastact.compiled.binding.scalars cimport read_parameters
from fastact.compiled.binding.segmented cimport run_segmented
from fastact.compiled.binding.signature cimport *
from fastact.compiled.binding.strided cimport run_strided
from fastact.compiled.binding.wrappers cimport run_unwrapped, wrapper_of
from fastact.compiled.jobs cimport *

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc
    enum: METH_FASTCALL
    object PyCFunction_New(PyMethodDef* definition, object self)
    int PyContextVar_Get(object variable, PyObject* default, PyObject** value) except -1
    void Py_DECREF(PyObject* value)

cdef extern from *:
    """
    #if defined(Py_GIL_DISABLED) && PY_VERSION_HEX >= 0x030E0000
    #define share_among_threads PyUnstable_Object_EnableDeferredRefcount
    #else
    #define share_among_threads (void)
    #endif
    """
    void share_among_threads(object value)  # or they would contend for its reference count

cnp.import_array()

cdef object backend_override = None
cdef object default_backend = None


def follow(override, default):
    """Say how the backend is chosen: by a context variable, else by a default name."""
    global backend_override, default_backend
    backend_override, default_backend = override, default


def quick_way(function, general):
    """A built-in function of `function.arguments`, which hands what it declines to `general`."""
    builtin = PyCFunction_New(&CALL, Binder(function, general))
    share_among_threads(builtin)
    return builtin


@cython.final
cdef class Binder:
    """The `self` of such a built-in function."""

    cdef Signature signature
    cdef object general

    def __init__(self, function, general):
        self.signature, self.general = Signature(function), general
        share_among_threads(self.signature)
        share_among_threads(self.signature.places)


cdef bint is_chosen() except -1:
    cdef PyObject* backend
    PyContextVar_Get(backend_override, <PyObject*>default_backend, &backend)
    cdef bint compiled = <object>backend == "cython"
    Py_DECREF(backend)
    return compiled


cdef object call(Binder binder, Arguments arguments, Py_ssize_t count):
    if is_chosen() and count == binder.signature.argument_count:
        result = attempt(binder.signature, arguments)
        if result is not None:
            return result
    return binder.general(*as_list(arguments, count))


cdef PyMethodDef CALL = PyMethodDef("quick_way", <void*>call, METH_FASTCALL, NULL)


cdef object attempt(Signature signature, Arguments arguments):
    """Find what the arguments need before they can run: unwrapping, converting or nothing."""
    if has_soft_targets(signature, arguments):
        return attempt(signature.soft, arguments)
    cdef int storage = storage_of(<object>arguments[signature.at.x])
    if storage == NO_STORAGE:
        if signature.may_be_contiguous:
            if (result := run_on_floats(signature, arguments)) is not None:
                return result
        wrapper = wrapper_of(<object>arguments[signature.at.x])
        if wrapper is None:
            return None if signature.has_segments else run_converted(signature, arguments)
        return run_unwrapped(wrapper, signature, arguments, attempt)
    if signature.has_segments:
        return run_segmented(signature, arguments, storage)
    if not have_their_types(signature, arguments, storage):
        return run_converted(signature, arguments)
    return run(signature, arguments, (<cnp.ndarray>arguments[signature.at.x]).descr, storage, True)


cdef object run_converted(Signature signature, Arguments arguments):
    values = as_arrays(signature, arguments)
    if values is None:
        return None
    if has_soft_targets(signature, as_arguments(values)):
        signature = signature.soft
    dtype = result_type(signature, values)
    if not cast_few(signature, values, arguments, dtype):
        return None
    cdef int storage = float_storage(dtype)
    is_one_type = (storage_of(values[signature.at.x]) == storage
                   and have_their_types(signature, as_arguments(values), storage))
    return run(signature, as_arguments(values), dtype, storage, is_one_type)


cdef inline object run(Signature signature, Arguments arguments, cnp.dtype dtype, int storage,
                       bint is_one_type):
    """Every input is an array by now. `dtype` and `storage` are the type of the results."""
    cdef double parameters[MAX_PARAMETERS]
    if not read_parameters(signature, arguments, storage, parameters):
        return run_with_array_parameter(signature, arguments)
    if signature.may_be_contiguous and is_one_type:
        result = run_contiguous(signature, arguments, storage, parameters)
        if result is not None:
            return result
    return run_strided(signature, arguments, dtype, storage, parameters)


cdef object run_with_array_parameter(Signature signature, Arguments arguments):
    """If an array stands for a parameter, it moves among the inputs and the parameter becomes 1."""
    if signature.at.scalar_parameter == ABSENT:
        return None
    value = <object>arguments[signature.at.scalar_parameter]
    if not cnp.PyArray_CheckExact(value) or not (<cnp.ndarray>value).ndim:
        return None
    cdef list values = as_list(arguments, signature.argument_count)
    values[signature.at.array_parameter], values[signature.at.scalar_parameter] = value, 1.0
    return attempt(signature, as_arguments(values))


cdef inline bint has_soft_targets(Signature signature, Arguments arguments) noexcept:
    if signature.soft is None:
        return False
    logits, labels = <cnp.ndarray>arguments[0], <cnp.ndarray>arguments[1]
    return (cnp.PyArray_CheckExact(logits) and cnp.PyArray_CheckExact(labels)
            and has_shape(labels, logits.ndim, shape_of(logits)))


cdef inline bint have_their_types(Signature signature, Arguments arguments, int storage) noexcept:
    """Whether the inputs beside x need no converting."""
    for index in range(signature.input_count):
        rule = &signature.operands[index]
        if <object>arguments[index] is None and rule.is_optional or index == signature.at.x:
            continue
        if not has_its_type(rule, <object>arguments[index], storage):
            return False
    return True


cdef inline bint has_its_type(const OperandRule* rule, object value, int storage) noexcept:
    if not rule.is_mask and not rule.is_index:
        if rule.is_wide:
            storage = compute_storage(<Storage>storage)
        return storage_of(value) == storage
    if not cnp.PyArray_CheckExact(value):
        return False
    if rule.is_mask:
        return cnp.PyArray_ISBOOL(<cnp.ndarray>value)
    return (cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_INT64
            and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value))
