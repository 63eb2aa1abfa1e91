# Reading the arguments that are not arrays. False leaves a call to fastact.api.
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from libc.stdint cimport int64_t

from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.draft cimport AxisSet, axis_bit
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(object value, int* overflow) noexcept


cdef inline bint read_integer(object value, int64_t* result) noexcept:
    cdef int overflow
    if type(value) is not int:
        return False
    result[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline bint read_number(object value, double* result) noexcept:
    cdef int64_t whole
    if PyFloat_Check(value):
        result[0] = PyFloat_AS_DOUBLE(value)
    elif read_integer(value, &whole):
        result[0] = whole
    elif isinstance(value, cnp.floating):
        result[0] = value
    else:
        return False
    return True


cdef inline bint read_flag(Arguments arguments, int position, bint* result) noexcept:
    """A flag that the function lacks is False."""
    result[0] = position != ABSENT and <object>arguments[position] is True
    return result[0] or position == ABSENT or <object>arguments[position] is False


cdef inline bint read_parameters(Signature signature, Arguments arguments, int storage,
                                 double* parameters) noexcept:
    for index in range(signature.parameter_count):
        if not read_number(<object>arguments[signature.input_count + index], &parameters[index]):
            return False
    return not signature.parameter_count or library.check_parameters(
        signature.kernel, <Storage>storage, parameters)


cdef inline bint read_axes(object value, int ndim, bint may_be_several, AxisSet* axes) noexcept:
    axes[0] = 0
    if not (may_be_several and type(value) is tuple):
        return add_axis(value, ndim, axes)
    for each in <tuple>value:
        if not add_axis(each, ndim, axes):
            return False
    return True


cdef inline bint add_axis(object value, int ndim, AxisSet* axes) noexcept:
    """False also if the set has it already."""
    cdef int64_t axis
    if not read_integer(value, &axis) or not -ndim <= axis < ndim:
        return False
    cdef AxisSet before = axes[0]
    axes[0] |= axis_bit(axis + ndim if axis < 0 else axis)
    return axes[0] != before
