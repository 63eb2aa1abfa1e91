#include "loss.h"

/* These are written so that the compiler keeps the sums side by side in SIMD registers. */
enum { SUMS = 16 };

#define SUM_OF(real)                                                                               \
    typedef real Unaligned __attribute__((aligned(1)));                                            \
    const Unaligned *term = (const Unaligned *)terms;                                              \
    for (; count >= SUMS; count -= SUMS, term += SUMS)                                             \
        _Pragma("GCC unroll 16") for (int i = 0; i < SUMS; i++) sums[i] += term[i];                \
    for (; count; count--) rest += *term++;

double pairwise_sum(const char *terms, ptrdiff_t count, bool are_doubles) {
    if (count > SUMS * (are_doubles ? 8 : 256)) {
        ptrdiff_t half = count / 2 & -SUMS;
        return pairwise_sum(terms, half, are_doubles) +
               pairwise_sum(terms + half * (are_doubles ? 8 : 4), count - half, are_doubles);
    }
    double sums[SUMS] = {0}, rest = 0;
    if (are_doubles) {
        SUM_OF(double)
    } else {
        SUM_OF(float)
    }
    _Pragma("GCC unroll 4") for (int width = SUMS / 2; width; width /= 2)
        _Pragma("GCC unroll 8") for (int i = 0; i < width; i++) sums[i] += sums[i + width];
    return sums[0] + rest;
}

void choose_rows(Job *job) {
    bool weighted = false;
    for (unsigned slots = kernels[job->kernel].extras; slots; slots &= slots - 1)
        weighted |= job->operands[__builtin_ctz(slots)].data != NULL;
    job->row_axes = 0;
    for (int axis = job->ndim - 1; axis >= 0 && !(weighted && job->row_axes); axis--)
        job->row_axes |= (uint64_t)(job->shape[axis] != 1) << axis;
}

double total_of_rows(const Job *job) {
    ptrdiff_t rows = 1;
    for (int axis = 0; axis < job->ndim; axis++)
        rows *= job->row_axes >> axis & 1 ? 1 : job->shape[axis];
    return pairwise_sum(job->operands[sums_slot(job)].data, rows, job->storage == STORAGE_F64);
}

double tally_loss(const Job *job) {
    Job tally = *job;
    tally.kernel = kernels[job->kernel].tally;
    run_job(&tally);
    return total_of_rows(job);
}

void run_loss(const Job *job, double divisor) {
    Job scaled = *job;
    double grad = job->storage == STORAGE_F64 ? job->parameters[0] : (float)job->parameters[0];
    scaled.parameters[0] = divisor ? grad / divisor : 0;
    run_job(&scaled);
}
