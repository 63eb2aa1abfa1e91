# Putting a call's arrays into a draft, each at its place.
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stddef cimport ptrdiff_t

from fastact.compiled.binding.arrays cimport *
from fastact.compiled.binding.draft cimport *
from fastact.compiled.binding.places cimport MAX_RANK, NO_AXIS, Place
from fastact.compiled.binding.results cimport *
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *


# A call on its way to a job.
cdef struct Binding:
    Draft draft
    PyObject* dtype  # of the results
    const Place* places  # one for each operand
    int halved  # the axis along which x is cut in two, or NO_AXIS
    int channel_weight  # the input whose shape a result for each channel takes, or ABSENT


cdef inline ptrdiff_t full_length(const Binding* binding, const OperandRule* rule,
                                  int axis) noexcept:
    """That of an operand that does not broadcast along the axis."""
    if axis == NO_AXIS:
        return 1
    is_doubled = axis == binding.halved and rule.second_slot != ABSENT
    return binding.draft.shape[axis] * (2 if is_doubled else 1)


cdef inline bint add_operand(Binding* binding, const OperandRule* rule, const Place* place,
                             cnp.ndarray array) noexcept:
    """False unless it `fits`, as fastact.catalogue.placement means that."""
    cdef Draft* draft = &binding.draft
    cdef ptrdiff_t* strides = draft.strides[rule.slot]
    put_operand(draft, rule.slot, array)
    if place.is_like_x:  # the usual case, unless it broadcasts
        for axis in range(place.rank):
            if array.shape[axis] != draft.shape[axis]:
                break
            strides[axis] = array.strides[axis] if draft.shape[axis] != 1 else 0
        else:
            return True

    cdef AxisSet spanned = 0
    for position in range(place.rank):
        if array.shape[position] != 1:
            if array.shape[position] != full_length(binding, rule, place.axes[position]):
                return False
            strides[place.axes[position]] = array.strides[position]
            spanned |= axis_bit(place.axes[position])
    for axis in range(draft.job.ndim):
        if not spanned & axis_bit(axis):
            if place.whole & axis_bit(axis) and full_length(binding, rule, axis) != 1:
                return False
            strides[axis] = 0
    if rule.second_slot != ABSENT:
        second_half = &draft.job.operands[rule.second_slot]
        second_half[0] = draft.job.operands[rule.slot]
        second_half.data += draft.shape[binding.halved] * strides[binding.halved]
    return True


cdef inline AxisSet spanned_axes(const Place* place, cnp.ndarray array) noexcept:
    """The axes of x along which an array that fits its place does not broadcast."""
    cdef AxisSet axes = 0
    for position in range(place.rank):
        if array.shape[position] != 1:
            axes |= axis_bit(place.axes[position])
    return axes


cdef inline bint add_inputs(Binding* binding, Signature signature, Arguments arguments) noexcept:
    cdef Job* job = &binding.draft.job
    binding.channel_weight = ABSENT
    for index in range(signature.input_count):
        if <object>arguments[index] is None:
            continue
        rule, place = &signature.operands[index], &binding.places[index]
        array = <cnp.ndarray>arguments[index]
        if not add_operand(binding, rule, place, array):
            return False
        if rule.is_distribution and not spanned_axes(place, array) & job.row_axes:
            return False  # there is only one class
        if rule.is_per_row and signature.has_channels:
            binding.channel_weight = index
            job.row_axes = (axis_bit(job.ndim) - 1) & ~spanned_axes(place, array)
    return True


cdef inline object add_output(Binding* binding, Signature signature, Arguments arguments,
                              int output, object out):
    """`out`, or a new array. None if fastact.api must see to it."""
    cdef const OperandRule* rule = &signature.operands[signature.input_count + output]
    cdef const Place* place = &binding.places[signature.input_count + output]
    cdef ptrdiff_t room[MAX_RANK]
    cdef const ptrdiff_t* shape = output_shape(binding, rule, place, arguments, room)
    if out is None:
        x = <cnp.ndarray>arguments[signature.at.x]
        # As in fastact.api, a result for each row follows the order of x only in a reduction.
        has_order = not rule.is_per_row or (signature.has_several_axes and place.rank > 1)
        dtype = <cnp.dtype>binding.dtype
        if rule.is_wide and dtype.itemsize == 2:
            dtype = FLOAT32
        if not has_order or runs_in_c_order(x):
            out = empty(dtype, place.rank, shape, x)
        elif has_shape(x, place.rank, shape) and inputs_agree_on_order(binding, signature, x):
            out = empty_like(x, dtype)
        else:  # the order that a ufunc would choose is not plain to see
            return None
    elif can_receive(out, place.rank, shape):
        binding.draft.given_outputs |= 1 << rule.slot | 1 << max(rule.slot, rule.second_slot)
    else:
        return None
    add_operand(binding, rule, place, <cnp.ndarray>out)
    return out


cdef inline const ptrdiff_t* output_shape(const Binding* binding, const OperandRule* rule,
                                          const Place* place, Arguments arguments,
                                          ptrdiff_t* room) noexcept:
    """It is written to `room`, unless it already stands somewhere."""
    if rule.is_per_row and binding.channel_weight != ABSENT:
        return shape_of(<cnp.ndarray>arguments[binding.channel_weight])
    if place.is_like_x:
        return binding.draft.shape
    for position in range(place.rank):
        room[position] = full_length(binding, rule, place.axes[position])
    return room


cdef inline bint inputs_agree_on_order(const Binding* binding, Signature signature,
                                       cnp.ndarray x) noexcept:
    """Whether each one that has a say steps as x does, or lies along one axis."""
    cdef const Draft* draft = &binding.draft
    cdef int moving, differing
    cdef ptrdiff_t stride, size
    for index in range(signature.input_count):
        slot = signature.operands[index].slot
        if signature.operands[index].orders_results:
            size, moving, differing = operand_bytes(&draft.job, slot), 0, 0
            for axis in range(draft.job.ndim):
                if draft.shape[axis] > 1:
                    stride = draft.strides[slot][axis]
                    moving += stride != 0
                    differing += stride * x.descr.itemsize != x.strides[axis] * size or not stride
            if moving > 1 and differing:
                return False
    return True
