/* A job is one kernel on operands of any shape and strides. The public C entry points and the
 * NumPy extension both describe their calls as jobs.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "catalogue.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_DIMS = 64 };

/* How numbers lie in memory. The 16-bit types are computed in float32. */
typedef enum { STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16 } Storage;

static inline size_t item_bytes(Storage storage) {
    return storage == STORAGE_F32 ? 4 : storage == STORAGE_F64 ? 8 : 2;
}

/* For each storage, in its lowest bytes. */
static const uint64_t MINUS_INFINITY[] = {0xff800000, 0xfff0000000000000, 0xfc00, 0xff80};

static inline Storage compute_storage(Storage storage) {
    return storage == STORAGE_F64 ? STORAGE_F64 : STORAGE_F32;
}

/* fastact/catalogue/schema.py explains these two, and the build fills `kernels` from there. */
typedef struct {
    double lowest, highest;
    bool has_zero, above_previous, is_quotient;
    int8_t dividend; /* a parameter's index, or -1 for the number 1 */
} Domain;

typedef struct {
    uint8_t operand_count, first_output, leader, parameter_count;
    /* Sets of operands, with a bit for each slot. */
    uint16_t per_row, columns, masks, indices, wide, nonnegative, unused, extras, may_repeat;
    bool smooth, counts_positions, gives_logarithms;
    int tally; /* of a loss: an index into `kernels` */
    Domain domains[MAX_PARAMETERS];
} Kernel;

extern const Kernel kernels[];

typedef struct {
    char *data;               /* NULL if absent */
    const ptrdiff_t *strides; /* in bytes, one per axis; 0 broadcasts */
} Operand;

typedef struct {
    int kernel; /* an index into `kernels` */
    Storage storage;
    int ndim;
    const ptrdiff_t *shape;
    Operand operands[MAX_OPERANDS]; /* those with one value per row have stride 0 along the row */
    double parameters[MAX_PARAMETERS];

    /* Row kernels only. */
    uint64_t row_axes;      /* bit a is set if axis a runs along a row; none: rows of one entry */
    Storage result_storage; /* of an output with one value per row: `storage`, or its compute type */
    int causal;             /* needs ndim >= 2, and the last axis as the only row axis */
    bool ignores;           /* the rows whose label is: */
    int64_t ignore_index;
} Job;

static inline size_t operand_bytes(const Job *job, int slot) {
    const Kernel *kernel = &kernels[job->kernel];
    if (kernel->masks >> slot & 1) return 1;
    if (kernel->indices >> slot & 1) return sizeof(int64_t);
    if (slot >= kernel->first_output && kernel->per_row >> slot & 1)
        return item_bytes(job->result_storage);
    return item_bytes(kernel->wide >> slot & 1 ? compute_storage(job->storage) : job->storage);
}

/* These check nothing: see abi/checks.h. Data needs no alignment, and a job may be empty. */
void run_job(const Job *job);
/* The short way for an elementwise kernel on contiguous operands, of which there are MAX_OPERANDS. */
void run_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                    const double *parameters);

#ifdef __cplusplus
}
#endif
