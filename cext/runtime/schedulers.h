/* What fastact/compiled/scheduler offers. It orders and merges the axes, and uses the thread pool
 * where that pays. */
#pragma once
#include "jobs.h"

#ifdef __cplusplus
extern "C" {
#endif

void schedule_elementwise(const Job *job);
void schedule_rows(const Job *job);
void schedule_segments(const Job *job, const Offset *offsets, size_t count);
void schedule_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                         const double *parameters);

#ifdef __cplusplus
}
#endif
