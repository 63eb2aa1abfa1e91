/* A job of three axes, put together from a C caller's pointers and sizes, none of them trusted. */
#pragma once
#include <stdbool.h>

#include "fastact.h"
#include "jobs.h"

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

static inline size_t item_size(Storage storage) {
    return storage == STORAGE_F32 ? 4 : storage == STORAGE_F64 ? 8 : 2;
}

void call_begin(Call *call, int kernel, Storage storage, size_t first, size_t middle, size_t last);

/* Add an operand that is contiguous over `axes`, and the same all along the others. */
void call_add_dense(Call *call, int slot, Access access, const void *data, unsigned axes);

/* Add an operand whose rows, along the last axis, start `stride` elements apart. */
void call_add_strided(Call *call, int slot, Access access, const void *data, size_t stride);

void call_add_mask(Call *call, const uint8_t *mask, size_t batch_stride, size_t stride);
void call_add_labels(Call *call, const int64_t *labels);

/* Whether the job would be safe to run, if it has anything to write. */
fastact_status call_check(const Call *call);
bool call_has_work(const Call *call);
