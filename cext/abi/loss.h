/* The two steps of a loss, which the C entry points and the NumPy extension share. */
#pragma once
#include "jobs.h"

/* The slot that gets each row's loss. Both steps need it contiguous, and of the compute type. */
static inline int sums_slot(const Job *job) {
    return 31 - __builtin_clz(kernels[job->kernel].per_row);
}

/* For a loss without an axis: one long row is quickest, unless weights make it start anew. */
void choose_rows(Job *job);

/* The mean's divisor, or NaN if a target is invalid. It writes the sums alone. */
double tally_loss(const Job *job);

/* Runs the kernel with its gradient divided by `divisor`. If that is 0, so is the gradient. */
void run_loss(const Job *job, double divisor);

/* What the rows' sums add up to. */
double total_of_rows(const Job *job);

double pairwise_sum(const char *terms, ptrdiff_t count, bool are_doubles);
