/* What must hold before a job runs. The C entry points and the NumPy extension share these. */
#pragma once
#include "fastact.h"
#include "jobs.h"

/* Whether they lie in their domains. It fills in those that are quotients of others. */
bool check_parameters(int kernel, Storage storage, double *parameters);

/* The row's length, and overlap. `outputs` has a bit for each that may share memory. */
fastact_status check_layout(const Job *job, unsigned outputs);

/* From 0 up to `limit`, which is excluded and is a power of two or infinity. */
typedef struct {
    double limit;
    bool is_signed; /* the negatives of those numbers are in it too */
    bool lacks_minus_zero;
} Range;

/* Whether every number of an operand lies in the range, once it has the compute type. NaN does not. */
bool all_within(const Job *job, int slot, Range range);

/* Whether the operands that must be finite and not negative are. `run_loss` checks its own. */
bool check_values(const Job *job);

/* For an elementwise kernel with one output: whether that is each input or lies apart from it. */
static inline bool check_contiguous(char *const *data, int inputs, size_t bytes) {
    uintptr_t out = (uintptr_t)data[inputs];
    for (int slot = 0; slot < inputs; slot++) {
        uintptr_t in = (uintptr_t)data[slot];
        if (in && in != out && (in - out < bytes || out - in < bytes)) return false;
    }
    return true;
}
