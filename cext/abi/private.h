/* The NumPy extension's way into libfastact.
 *
 * The extension is not linked to the library: the dynamic loader would then settle for any copy of
 * that name, from LD_LIBRARY_PATH or loaded earlier, and kernels go by index. It opens the package's
 * own file instead, and finds this table there.
 */
#pragma once
#include "checks.h"
#include "loss.h"
#include "by_segment.h"

typedef struct {
    bool (*check_parameters)(int, Storage, double *);
    fastact_status (*check_layout)(const Job *, unsigned);
    bool (*check_values)(const Job *);
    int (*run_loss)(const Job *, LossOptions, double *);
    double (*pairwise_sum)(const char *, ptrdiff_t, bool);
    void (*run_job)(const Job *);
    void (*run_contiguous)(int, Storage, char *const *, size_t, const double *);
    void (*run_segments)(const Job *, const Offset *, size_t);
    bool (*are_offsets)(const Offset *, size_t, size_t);
    ptrdiff_t (*find_changes)(const void *, size_t, size_t, size_t, int64_t *);
    const char *(*isa)(void);
    const char *(*environment_error)(void);
    bool (*is_memory_limited)(void);
    int (*get_num_threads)(void);
    fastact_status (*set_num_threads)(int);
    int (*cap_threads)(int);
} Library;
