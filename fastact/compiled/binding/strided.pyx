"""Running a call on arrays of any type, in any layout and along any axes."""

cimport numpy as cnp
from cpython.object cimport PyObject

from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.draft cimport *
from fastact.compiled.binding.loss cimport finish_loss
from fastact.compiled.binding.operands cimport *
from fastact.compiled.binding.places cimport MAX_RANK, NO_AXIS, PlaceQuestion
from fastact.compiled.binding.results cimport delivered
from fastact.compiled.binding.scalars cimport read_axes, read_flag
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *

cnp.import_array()


cdef object run_strided(Signature signature, Arguments arguments, cnp.dtype dtype, int storage,
                        const double* parameters):
    cdef Binding binding
    cdef PlaceQuestion question
    if not read_question(&question, signature, arguments):
        return None
    binding.places, binding.dtype = signature.places.find(&question), <PyObject*>dtype
    begin(&binding.draft, signature.kernel, <cnp.ndarray>arguments[signature.at.x], storage)
    for index in range(<int>MAX_PARAMETERS):
        binding.draft.job.parameters[index] = parameters[index]
    if (binding.places == NULL or binding.draft.size == 0
            or not apply_axes(&binding, signature, arguments, question.axes)
            or not add_inputs(&binding, signature, arguments)):
        return None
    if signature.is_loss:
        return finish_loss(&binding, signature, arguments)
    return finish(&binding, signature, arguments)


cdef inline bint read_question(PlaceQuestion* question, Signature signature,
                               Arguments arguments) noexcept:
    for index in range(signature.input_count):
        is_given = <object>arguments[index] is not None
        question.ranks[index] = (<cnp.ndarray>arguments[index]).ndim if is_given else -1
        if question.ranks[index] > MAX_RANK:
            return False
    cdef int ndim = question.ranks[signature.at.x]
    question.axes, question.has_axes = 0, signature.at.axis != ABSENT
    if question.has_axes:
        axis = <object>arguments[signature.at.axis]
        if axis is None and signature.has_channels:
            question.has_axes = False
        elif axis is None and signature.has_several_axes:
            question.axes = axis_bit(ndim) - 1
        elif not read_axes(axis, ndim, signature.has_several_axes, &question.axes):
            return False
    return read_flag(arguments, signature.at.keepdims, &question.keepdims)


cdef inline bint apply_axes(Binding* binding, Signature signature, Arguments arguments,
                            AxisSet axes) noexcept:
    """Cut x in two along them, or make them the rows. A channel's weight chooses its own rows."""
    cdef Job* job = &binding.draft.job
    binding.halved = NO_AXIS
    if signature.has_halves:
        binding.halved = lowest_bit(axes)
        binding.draft.shape[binding.halved] //= 2
        return binding.draft.shape[binding.halved] > 0
    job.row_axes = axes
    if not read_flag(arguments, signature.at.causal, &job.causal):
        return False
    return not job.causal or (job.ndim >= 2 and axes == axis_bit(job.ndim - 1))


cdef inline object finish(Binding* binding, Signature signature, Arguments arguments):
    """The binding has its inputs."""
    out = <object>arguments[signature.at.out]
    if signature.output_count == 1:
        first = add_output(binding, signature, arguments, 0, out)
        return delivered(first, out) if first is not None and run_if_safe(&binding.draft) else None
    if out is None:
        out = None, None
    if type(out) is not tuple or len(<tuple>out) != 2:
        return None
    first = add_output(binding, signature, arguments, 0, out[0])
    second = add_output(binding, signature, arguments, 1, out[1])
    if first is None or second is None or not run_if_safe(&binding.draft):
        return None
    return delivered(first, out[0]), delivered(second, out[1])


cdef inline bint run_if_safe(const Draft* draft) noexcept:
    if library.check_layout(&draft.job, draft.given_outputs):
        return False
    if not library.check_values(&draft.job):
        return False
    run_draft(draft, &library)
    return True
