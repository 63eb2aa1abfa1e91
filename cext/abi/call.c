#include "call.h"

#include "loss_scaling.h"

uint32_t fastact_abi_version(void) { return FASTACT_ABI_VERSION; }

const char *fastact_status_string(fastact_status status) {
    switch (status) {
    case FASTACT_OK: return "success";
    case FASTACT_NULL_POINTER: return "a buffer is NULL";
    case FASTACT_OVERLAP: return "an output overlaps itself, another output, or part of an input";
    case FASTACT_BAD_SIZE: return "the sizes or strides are too large";
    case FASTACT_BAD_PARAMETER: return "a parameter or a weight is outside its domain";
    case FASTACT_BAD_LABEL: return "a label or a target is out of range";
    case FASTACT_NO_MEMORY: return "out of memory";
    case FASTACT_BAD_OFFSETS: return "the offsets do not start at 0, never fall, and end at len";
    }
    return "unknown status";
}

static unsigned outputs_of(const Call *call) {
    return call->present & ~0u << kernels[call->job.kernel].first_output;
}

/* The usual case, which is quicker to see than `check_layout` is to run. */
static bool lie_apart(const Call *call) {
    for (unsigned outputs = outputs_of(call); outputs; outputs &= outputs - 1) {
        int out = __builtin_ctz(outputs);
        for (unsigned others = call->present & ~(~0u << out); others; others &= others - 1) {
            int other = __builtin_ctz(others);
            uintptr_t lead = (uintptr_t)call->job.operands[out].data - (uintptr_t)call->job.operands[other].data;
            if (lead < call->spans[other] || -lead < call->spans[out]) return false;
        }
    }
    return !call->strided && !kernels[call->job.kernel].counts_positions;
}

static inline fastact_status check(Call *call, bool is_loss) {
    Job *job = &call->job;
    if (!check_parameters(job->kernel, job->storage, job->parameters)) return FASTACT_BAD_PARAMETER;
    if (call->overflowed) return FASTACT_BAD_SIZE;
    if (call->missing && (is_loss || outputs_of(call))) return FASTACT_NULL_POINTER;
    if (!is_loss && outputs_of(call) && !check_values(job)) return FASTACT_BAD_PARAMETER;
    return lie_apart(call) ? FASTACT_OK : check_layout(job, outputs_of(call));
}

fastact_status call_run(Call *call) {
    fastact_status status = check(call, false);
    if (status == FASTACT_OK && outputs_of(call)) run_job(&call->job);
    return status;
}

fastact_status call_run_loss(Call *call, LossOptions options, double *loss) {
    fastact_status status = check(call, true);
    if (status != FASTACT_OK) return status;
    int outcome = run_loss(&call->job, options, loss);
    return outcome == NEEDS_SCALING ? run_scaled_mean(call, loss) : (fastact_status)outcome;
}
