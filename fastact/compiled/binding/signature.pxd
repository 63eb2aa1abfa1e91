from cpython.object cimport PyObject

from fastact.compiled.binding.places cimport PlaceCache
from fastact.compiled.jobs cimport MAX_OPERANDS

# A call's arguments, in the order of the catalogue's `arguments`: inputs, scalars, then `out`.
ctypedef PyObject** Arguments

cdef enum:
    ABSENT = -1


# What the catalogue's `Operand` says.
cdef struct OperandRule:
    int slot  # in the job
    int second_slot  # ABSENT, unless the array holds two halves
    bint is_optional, is_per_row, is_mask, is_index, is_wide, is_target
    bint floats_only, is_distribution, orders_results


# Where some of the arguments stand, or ABSENT.
cdef struct Positions:
    int x, axis, causal, keepdims, reduction, ignore_index, out
    int ids, offsets, num_segments
    int array_parameter, scalar_parameter  # both stand for the parameter that may be an array


cdef class Signature:
    cdef object function
    cdef Signature soft
    cdef PlaceCache places
    cdef OperandRule operands[MAX_OPERANDS]  # the inputs, then the outputs
    cdef Positions at
    cdef int kernel, input_count, output_count, parameter_count, argument_count
    cdef bint is_loss, has_several_axes, has_halves, has_channels, has_segments
    cdef bint keeps_axes  # every operand and result has the axes of x
    cdef bint may_be_contiguous  # it is elementwise, with one result and no axis


cdef inline list as_list(Arguments arguments, Py_ssize_t count):
    cdef list values = [None] * count
    for index in range(count):
        values[index] = <object>arguments[index]
    return values


cdef extern from "Python.h":
    Arguments as_arguments "PySequence_Fast_ITEMS"(list values)  # valid while the list lives
