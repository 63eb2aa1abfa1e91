/* A row function on each segment of the middle axis. */
#pragma once
#include "call.h"

/* Whether these `count` + 1 numbers start at 0, never fall, and end at `length`. */
bool are_offsets(const Offset *offsets, size_t count, size_t length);

/* For sorted ids of `size` bytes: see ragged.h. */
ptrdiff_t find_changes(const void *ids, size_t size, size_t first, size_t last, int64_t *changes);

/* Add an operand of the shape (outer, segments, inner). */
static inline void call_add_by_segment(Call *call, int slot, const void *data, Storage storage,
                                       size_t segments) {
    ptrdiff_t length = call->shape[1];
    call->shape[1] = (ptrdiff_t)scaled(call, segments, 1, 0);
    call_add_dense(call, slot, data, storage, ALL_AXES);
    call->shape[1] = length;
}

/* As `call_run`, for dense operands with one output. */
fastact_status call_run_segments(Call *call, const void *offsets, size_t segments);
