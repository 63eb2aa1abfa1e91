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

/* The driver that `schedule_segments` gives its plan to. */
int run_short_segments(const void *plan, size_t first, size_t last);
/* For sorted ids of 4 or 8 bytes: see ragged.h. */
ptrdiff_t find_changes(const void *ids, size_t size, size_t first, size_t last, int64_t *changes);

#ifdef __cplusplus
}
#endif
