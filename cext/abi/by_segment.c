#include "by_segment.h"

#include "ragged.h"

bool are_offsets(const Offset *offsets, size_t count, size_t length) {
    return offsets[0] == 0 && offsets[count] == (int64_t)length &&
           ragged_variants[active_isa]->never_fall(offsets, count);
}

ptrdiff_t find_changes(const void *ids, size_t size, size_t first, size_t last, int64_t *changes) {
    return ragged_variants[active_isa]->find_changes(ids, size, first, last, changes);
}

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    uintptr_t lead = (uintptr_t)a - (uintptr_t)b;
    return a_bytes && b_bytes && (lead < b_bytes || -lead < a_bytes);
}

fastact_status call_run_segments(Call *call, const void *offsets, size_t segments) {
    const Job *job = &call->job;
    const Kernel *kernel = &kernels[job->kernel];
    size_t offset_bytes = scaled(call, segments, sizeof(Offset), sizeof(Offset));
    if (call->overflowed) return FASTACT_BAD_SIZE;
    unsigned outputs = call->present & ~0u << kernel->first_output;
    if (outputs && (call->missing || !offsets)) return FASTACT_NULL_POINTER;
    if (offsets && !are_offsets(offsets, segments, job->shape[1])) return FASTACT_BAD_OFFSETS;
    if (!outputs) return FASTACT_OK;

    int out = __builtin_ctz(outputs);
    const char *written = job->operands[out].data;
    if (overlap(written, call->spans[out], offsets, offset_bytes)) return FASTACT_OVERLAP;
    for (unsigned inputs = call->present & ~outputs; inputs; inputs &= inputs - 1) {
        int slot = __builtin_ctz(inputs);
        const char *read = job->operands[slot].data;
        bool is_in_place = read == written && !(kernel->per_row & (1 << slot | 1 << out));
        if (!is_in_place && overlap(written, call->spans[out], read, call->spans[slot]))
            return FASTACT_OVERLAP;
    }
    run_segments(job, offsets, segments);
    return FASTACT_OK;
}
