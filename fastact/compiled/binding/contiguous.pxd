# The commonest calls, whose overhead shows most. They are elementwise, and need no strides.
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport Py_TYPE, PyTypeObject
from libc.stddef cimport ptrdiff_t

from fastact.compiled.binding.arrays cimport *
from fastact.compiled.binding.backend cimport check_contiguous, library
from fastact.compiled.binding.draft cimport KEEP_GIL_BELOW
from fastact.compiled.binding.results cimport *
from fastact.compiled.binding.scalars cimport read_parameters
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *

cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyDoubleArrType_Type


cdef inline object run_on_floats(Signature signature, Arguments arguments):
    """Python's floats, and NumPy's float64 scalars, need no arrays."""
    cdef double numbers[MAX_OPERANDS]
    cdef double parameters[MAX_PARAMETERS]
    cdef char* data[MAX_OPERANDS]
    cdef int output = signature.input_count
    for index in range(<int>MAX_OPERANDS):
        data[index] = NULL
    for index in range(signature.input_count):
        value = <object>arguments[index]
        if type(value) is float or Py_TYPE(value) == &PyDoubleArrType_Type:
            numbers[index], data[index] = PyFloat_AS_DOUBLE(value), <char*>&numbers[index]
        elif value is not None or not signature.operands[index].is_optional:
            return None
    if <object>arguments[signature.at.out] is not None:
        return None
    if not read_parameters(signature, arguments, STORAGE_F64, parameters):
        return None
    data[output] = <char*>&numbers[output]
    library.run_contiguous(signature.kernel, STORAGE_F64, data, 1, parameters)
    return PyArray_Scalar(data[output], FLOAT64, NULL)


cdef inline object run_contiguous(Signature signature, Arguments arguments, int storage,
                                  const double* parameters):
    x = <cnp.ndarray>arguments[signature.at.x]
    cdef char* data[MAX_OPERANDS]
    for index in range(<int>MAX_OPERANDS):
        data[index] = NULL
    for index in range(signature.input_count):
        if <object>arguments[index] is not None:
            if not is_contiguous_like(<cnp.ndarray>arguments[index], x):
                return None
            data[index] = (<cnp.ndarray>arguments[index]).data

    cdef ptrdiff_t size = 1
    for axis in range(x.ndim):
        size *= x.shape[axis]
    out = <object>arguments[signature.at.out]
    if out is None:
        result = empty(x.descr, x.ndim, shape_of(x), x)
    elif (storage_of(out) == storage and can_receive(out, x.ndim, shape_of(x))
          and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>out)):
        result = <cnp.ndarray>out
    else:
        return None
    data[signature.input_count] = result.data
    if not check_contiguous(data, signature.input_count, size * item_bytes(<Storage>storage)):
        return None

    if size < KEEP_GIL_BELOW:
        library.run_contiguous(signature.kernel, <Storage>storage, data, size, parameters)
    else:
        with nogil:
            library.run_contiguous(signature.kernel, <Storage>storage, data, size, parameters)
    return delivered(result, out)


cdef inline bint is_contiguous_like(cnp.ndarray array, cnp.ndarray x) noexcept:
    return (cnp.PyArray_IS_C_CONTIGUOUS(array)
            and (array is x or has_shape(array, x.ndim, shape_of(x))))
