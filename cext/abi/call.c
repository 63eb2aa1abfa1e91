#include "call.h"

uint32_t fastact_abi_version(void) { return FASTACT_ABI_VERSION; }

const char *fastact_status_string(fastact_status status) {
    switch (status) {
    case FASTACT_OK: return "success";
    case FASTACT_NULL_POINTER: return "a buffer is NULL";
    case FASTACT_OVERLAP: return "an output overlaps itself, another output, or part of an input";
    case FASTACT_BAD_SIZE: return "the sizes or strides are too large";
    case FASTACT_BAD_PARAMETER: return "a parameter is outside its domain";
    case FASTACT_BAD_LABEL: return "a label is neither a class nor ignore_index";
    }
    return "unknown status";
}

static unsigned outputs_of(const Call *call) {
    return call->present & ~0u << kernels[call->job.kernel].first_output;
}

static fastact_status check(Call *call) {
    Job *job = &call->job;
    if (!check_parameters(job->kernel, job->storage, job->parameters)) return FASTACT_BAD_PARAMETER;
    if (call->overflowed) return FASTACT_BAD_SIZE;
    if (call->missing && outputs_of(call)) return FASTACT_NULL_POINTER;
    return check_layout(job, outputs_of(call));
}

fastact_status call_run(Call *call) {
    fastact_status status = check(call);
    if (status == FASTACT_OK && outputs_of(call)) run_job(&call->job);
    return status;
}

fastact_status call_run_loss(Call *call, bool mean) {
    fastact_status status = check(call);
    if (status != FASTACT_OK || !outputs_of(call)) return status;
    ptrdiff_t counted = count_labelled_rows(&call->job, true);
    if (counted < 0) return FASTACT_BAD_LABEL;
    int loss_grad = kernels[call->job.kernel].parameter_count - 1;
    if (mean && counted) call->job.parameters[loss_grad] /= (double)counted;
    run_job(&call->job);
    return FASTACT_OK;
}
