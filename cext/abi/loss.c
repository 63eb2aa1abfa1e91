#include "loss.h"

#include <string.h>

enum { SIDE_BY_SIDE = 8 }; /* sums, which hide each other's latency */

double pairwise_sum(const char *terms, ptrdiff_t count, bool are_doubles) {
    ptrdiff_t size = are_doubles ? sizeof(double) : sizeof(float);
    if (count > SIDE_BY_SIDE * (are_doubles ? 8 : 256)) {
        ptrdiff_t half = count / 2 & -SIDE_BY_SIDE;
        return pairwise_sum(terms, half, are_doubles) +
               pairwise_sum(terms + half * size, count - half, are_doubles);
    }
    typedef double Doubles __attribute__((vector_size(16)));
    typedef float Floats __attribute__((vector_size(8)));
    Doubles sums[SIDE_BY_SIDE / 2] = {0}, doubles = {0};
    Floats floats = {0};
    for (; count >= SIDE_BY_SIDE; count -= SIDE_BY_SIDE) {
        for (int i = 0; i < SIDE_BY_SIDE / 2; i++, terms += 2 * size) {
            are_doubles ? memcpy(&doubles, terms, sizeof doubles) : memcpy(&floats, terms, sizeof floats);
            sums[i] += are_doubles ? doubles : __builtin_convertvector(floats, Doubles);
        }
    }
    double rest = 0;
    for (; count; count--, terms += size) {
        are_doubles ? memcpy(&doubles, terms, sizeof(double)) : memcpy(&floats, terms, sizeof(float));
        rest += are_doubles ? doubles[0] : floats[0];
    }
    Doubles both = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return (both[0] + both[1]) + rest;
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
