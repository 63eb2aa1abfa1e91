/* A job of three axes, put together from a C caller's pointers and sizes, none of them trusted.
 * It is all inline because each signature then keeps only the arithmetic that it needs. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "fastact.h"
#include "jobs.h"

#define UNROLLED _Pragma("GCC unroll 8")

typedef enum { READ, WRITE } Access;

/* Sets of axes. */
enum { FIRST = 1, MIDDLE = 2, LAST = 4, ALL_AXES = 7 };

/* The bytes of an operand: `rows` runs of `width`, which start `stride` apart. */
typedef struct {
    int slot;
    Access access;
    uintptr_t start, end;
    size_t rows, width, stride;
} Region;

typedef struct {
    Job job;
    ptrdiff_t shape[3], strides[MAX_OPERANDS][3];
    Region regions[MAX_OPERANDS];
    int region_count;
    bool overflowed;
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
                              size_t last) {
    /* In pieces: for the whole, compilers use a string instruction that is slow to start. */
    Job *job = &call->job;
    UNROLLED for (size_t at = 0; at < sizeof *job; at += 64)
        memset((char *)job + at, 0, at + 64 < sizeof *job ? 64 : sizeof *job - at);
    job->kernel = kernel;
    job->storage = job->result_storage = storage;
    job->ndim = 3;
    job->shape = call->shape;
    call->region_count = 0;
    call->overflowed = false;
    const size_t shape[3] = {first, middle, last};
    size_t bytes = item_bytes(storage);
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        call->shape[axis] = (ptrdiff_t)scaled(call, shape[axis], 1, 0);
        if (shape[axis]) bytes = scaled(call, bytes, shape[axis], 0);
    }
}

/* `strides` are in bytes. An operand without elements has a `width` or `rows` of 0. */
static inline void add(Call *call, int slot, Access access, const void *data,
                       const size_t strides[3], size_t rows, size_t width, size_t stride) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        call->strides[slot][axis] = (ptrdiff_t)strides[axis];
    }
    call->job.operands[slot] = (Operand){(char *)data, call->strides[slot]};
    if (!rows || !width) return;
    uintptr_t start = (uintptr_t)data, end = start + scaled(call, rows - 1, stride, width);
    call->overflowed |= end < start;
    call->regions[call->region_count++] = (Region){slot, access, start, end, rows, width, stride};
}

static inline void add_dense(Call *call, int slot, Access access, const void *data, unsigned axes,
                             size_t bytes) {
    size_t strides[3] = {0};
    UNROLLED for (int axis = 2; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        strides[axis] = bytes;
        bytes = scaled(call, bytes, (size_t)call->shape[axis], 0);
    }
    add(call, slot, access, data, strides, 1, bytes, bytes);
}

/* Add an operand that is contiguous over `axes`, and the same all along the others. */
static inline void call_add_dense(Call *call, int slot, Access access, const void *data,
                                  unsigned axes) {
    add_dense(call, slot, access, data, axes, item_bytes(call->job.storage));
}

static inline void call_add_labels(Call *call, const int64_t *labels) {
    add_dense(call, ROW_LABELS, READ, labels, FIRST | MIDDLE, sizeof *labels);
}

/* Add an operand whose rows, along the last axis, start `stride` elements apart. */
static inline void call_add_strided(Call *call, int slot, Access access, const void *data,
                                    size_t stride) {
    size_t batch = (size_t)call->shape[0], rows = (size_t)call->shape[1];
    size_t item = item_bytes(call->job.storage),
           width = scaled(call, (size_t)call->shape[2], item, 0);
    size_t all_rows = scaled(call, batch, rows, 0);
    size_t step = all_rows > 1 ? scaled(call, stride, item, 0) : width;
    const size_t strides[3] = {batch > 1 ? scaled(call, rows, step, 0) : 0, step, item};
    add(call, slot, access, data, strides, all_rows, width, step);
}

/* A mask counts as one run of bytes, from its first entry to its last. */
static inline void call_add_mask(Call *call, const uint8_t *mask, size_t batch_stride,
                                 size_t stride) {
    size_t batch = (size_t)call->shape[0], rows = (size_t)call->shape[1];
    size_t cols = (size_t)call->shape[2], span = 0;
    if (batch && rows && cols)
        span = scaled(call, batch - 1, batch_stride, scaled(call, rows - 1, stride, cols));
    const size_t strides[3] = {batch > 1 ? batch_stride : 0, rows > 1 ? stride : 0, 1};
    add(call, ROW_MASK, READ, mask, strides, 1, span, span);
}

/* Of two regions whose spans meet. */
static bool share_bytes(const Region *a, const Region *b) {
    if (a->start > b->start) return share_bytes(b, a);
    /* Rows may interleave, as the halves of one matrix do. Equal strides repeat the first case. */
    size_t rows_to_try = a->stride == b->stride ? 1 : b->rows;
    for (size_t row = 0; row < rows_to_try; row++) {
        size_t offset = b->start + row * b->stride - a->start;
        if (offset < a->width) return true;
        if (offset >= a->end - a->start) return false;
        size_t next = (offset - a->width) / a->stride + 1; /* a's first row to end past `offset` */
        if (next * a->stride < offset + b->width) return true;
    }
    return false;
}

static inline bool same_elements(const Call *call, const Region *a, const Region *b) {
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        if (call->shape[axis] > 1 && call->strides[a->slot][axis] != call->strides[b->slot][axis])
            return false;
    }
    return a->start == b->start && a->end == b->end;
}

static inline bool call_has_work(const Call *call) {
    for (int i = 0; i < call->region_count; i++)
        if (call->regions[i].access == WRITE) return true;
    return false;
}

/* Whether the job would be safe to run, if it has anything to write. */
static inline fastact_status call_check(const Call *call) {
    if (call->overflowed) return FASTACT_BAD_SIZE;
    if (!call_has_work(call)) return FASTACT_OK;
    const Region *begin = call->regions, *end = begin + call->region_count;
    for (const Region *region = begin; region < end; region++)
        if (!region->start) return FASTACT_NULL_POINTER;
    for (const Region *output = begin; output < end; output++) {
        if (output->access != WRITE) continue;
        if (output->stride < output->width) return FASTACT_OVERLAP;
        for (const Region *other = begin; other < end; other++) {
            if (other == output || other->end <= output->start || output->end <= other->start)
                continue;
            if (!share_bytes(output, other)) continue;
            if (other->access == WRITE || !same_elements(call, output, other))
                return FASTACT_OVERLAP;
        }
    }
    return FASTACT_OK;
}
