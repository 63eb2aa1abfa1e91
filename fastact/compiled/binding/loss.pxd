# The end of a loss's call: its options and results. cext/abi/loss.h has the driver.
from fastact.compiled.binding.backend cimport LossOptions, library
from fastact.compiled.binding.draft cimport *
from fastact.compiled.binding.operands cimport *
from fastact.compiled.binding.results cimport *
from fastact.compiled.binding.scalars cimport read_integer
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *


cdef inline object finish_loss(Binding* binding, Signature signature, Arguments arguments):
    """The binding has its inputs."""
    cdef Job* job = &binding.draft.job
    reduction = <object>arguments[signature.at.reduction]
    if type(reduction) is not str or reduction not in ("mean", "sum", "none"):
        return None
    cdef bint reduces = reduction != "none"
    if reduces and <object>arguments[signature.at.array_parameter] is not None:
        return None
    if not read_ignore_index(job, signature, arguments):
        return None

    losses = gradient = None
    if not reduces and (losses := add_output(binding, signature, arguments, 0, None)) is None:
        return None
    out = <object>arguments[signature.at.out]
    if signature.output_count == 2:
        if (gradient := add_output(binding, signature, arguments, 1, out)) is None:
            return None
    elif out is not None:
        return None
    if library.check_layout(job, binding.draft.given_outputs):
        return None

    cdef double total
    cdef LossOptions options = LossOptions(
        is_mean=reduction == "mean", trusts_targets=False, is_scaled=False)
    if not drive(&binding.draft, options, &total if reduces else NULL):
        return None
    loss = as_scalar(total, job.storage) if reduces else delivered(losses, None)
    return loss if gradient is None else (loss, delivered(gradient, out))


cdef inline bint read_ignore_index(Job* job, Signature signature, Arguments arguments) noexcept:
    cdef int position = signature.at.ignore_index
    if position == ABSENT or <object>arguments[position] is None:
        return True
    job.ignores = True
    return (signature.operands[signature.at.x + 1].is_index
            and read_integer(<object>arguments[position], &job.ignore_index))


cdef inline bint drive(const Draft* draft, LossOptions options, double* total) noexcept:
    """False for bad input, and for weights that need scaling: narrowing may have spoilt those."""
    if draft.size < KEEP_GIL_BELOW:
        return library.run_loss(&draft.job, options, total) == 0
    with nogil:
        outcome = library.run_loss(&draft.job, options, total)
    return outcome == 0


cdef inline object as_scalar(double value, Storage storage):
    cdef float narrow = <float>value
    if storage == STORAGE_F64:
        return PyArray_Scalar(&value, FLOAT64, NULL)
    return PyArray_Scalar(&narrow, FLOAT32, NULL)
