/* A job of three axes, put together from a C caller's pointers and sizes, none of them trusted.
 * It is inline because each signature then keeps only the arithmetic that it needs. */
#pragma once
#include "checks.h"
#include "loss.h"

#define UNROLLED _Pragma("GCC unroll 8")

/* Sets of axes. */
enum { FIRST = 1, MIDDLE = 2, LAST = 4, ALL_AXES = 7 };

typedef struct {
    Job job;
    ptrdiff_t shape[3], strides[MAX_OPERANDS][3];
    unsigned present, missing; /* the operands that have elements; those of them that are NULL */
    size_t spans[MAX_OPERANDS];  /* in bytes */
    bool overflowed, strided;
} Call;

/* a * b + c, noting if no object could be that large. */
static inline size_t scaled(Call *call, size_t a, size_t b, size_t c) {
    ptrdiff_t result;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
        call->overflowed = true;
        return 0;
    }
    return (size_t)result;
}

static inline void call_begin(Call *call, int kernel, Storage storage, size_t first, size_t middle,
                              size_t last, unsigned row_axes) {
    Job *job = &call->job;
    job->kernel = kernel;
    job->storage = storage;
    job->ndim = 3;
    job->shape = call->shape;
    job->row_axes = row_axes;
    job->causal = job->ignores = call->present = call->missing = call->overflowed = call->strided = 0;
    UNROLLED for (int slot = 0; slot < MAX_OPERANDS; slot++) job->operands[slot] = (Operand){NULL, NULL, storage};
    const size_t shape[3] = {first, middle, last};
    size_t bytes = item_bytes(storage);
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        call->shape[axis] = (ptrdiff_t)scaled(call, shape[axis], 1, 0);
        if (shape[axis]) bytes = scaled(call, bytes, shape[axis], 0);
    }
}

/* `strides` and `span` are in bytes. An operand without elements spans none. */
static inline void add(Call *call, int slot, const void *data, Storage storage,
                       const size_t strides[3], size_t span) {
    UNROLLED for (int axis = 0; axis < 3; axis++) call->strides[slot][axis] = (ptrdiff_t)strides[axis];
    call->job.operands[slot] = (Operand){(char *)data, call->strides[slot], storage};
    call->spans[slot] = span;
    call->present |= (span != 0) << slot;
    call->missing |= (span && !data) << slot;
    call->overflowed |= (uintptr_t)data + span < (uintptr_t)data;
}

/* Add an operand that is contiguous over `axes`, and the same all along the others. */
static inline void call_add_dense(Call *call, int slot, const void *data, Storage storage,
                                  unsigned axes) {
    size_t strides[3] = {0}, bytes = stored_bytes(storage);
    UNROLLED for (int axis = 2; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        strides[axis] = bytes;
        bytes = scaled(call, bytes, (size_t)call->shape[axis], 0);
    }
    add(call, slot, data, storage, strides, bytes);
}

/* Add an operand whose rows start `stride` elements apart, and its matrices `batch_stride`. */
static inline void call_add_batched(Call *call, int slot, const void *data, Storage storage,
                                    size_t stride, size_t batch_stride) {
    size_t strides[3] = {batch_stride, stride, 1}, bytes = stored_bytes(storage), span = bytes;
    call->strided = true;
    bool empty = !call->shape[0] || !call->shape[1] || !call->shape[2];
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        strides[axis] = call->shape[axis] > 1 ? scaled(call, strides[axis], bytes, 0) : 0;
        span = empty ? 0 : scaled(call, strides[axis], (size_t)call->shape[axis] - 1, span);
    }
    add(call, slot, data, storage, strides, span);
}

/* The same, where each matrix goes on from the one before. */
static inline void call_add_strided(Call *call, int slot, const void *data, Storage storage,
                                    size_t stride) {
    size_t matrix = call->shape[0] > 1 ? scaled(call, (size_t)call->shape[1], stride, 0) : 0;
    call_add_batched(call, slot, data, storage, stride, matrix);
}

/* Check the call, and run it if it has anything to write. */
fastact_status call_run(Call *call);
/* The same for a loss, as `run_loss` describes. */
fastact_status call_run_loss(Call *call, LossOptions options, double *loss);

/* Small elementwise calls come this way, which does without a Call. `data` has MAX_OPERANDS. */
static inline fastact_status call_contiguous(int kernel, Storage storage, char *const *data,
                                             int output, bool has_null, size_t n,
                                             double *parameters) {
    if (parameters && !check_parameters(kernel, storage, parameters)) return FASTACT_BAD_PARAMETER;
    if (n == 0) return FASTACT_OK;
    ptrdiff_t bytes;
    if (__builtin_mul_overflow(n, item_bytes(storage), &bytes)) return FASTACT_BAD_SIZE;
    if (has_null) return FASTACT_NULL_POINTER;
    if (!check_contiguous(data, output, (size_t)bytes)) return FASTACT_OVERLAP;
    run_contiguous(kernel, storage, data, n, parameters);
    return FASTACT_OK;
}
