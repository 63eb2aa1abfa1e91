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

/* How numbers lie in memory. The loops take the floats, and compute the 16-bit ones in float32. */
typedef enum {
    STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16,
    STORAGE_BOOL, STORAGE_I8, STORAGE_U8, STORAGE_I16, STORAGE_U16,
    STORAGE_I32, STORAGE_U32, STORAGE_I64, STORAGE_U64,
    STORAGE_SWAPPED = 16 /* added to any of those, it reverses the bytes */
} Storage;

enum { FLOAT_STORAGES = STORAGE_BF16 + 1, STORAGES = STORAGE_U64 + 1 };

static inline Storage unswapped(Storage storage) { return (Storage)(storage & ~STORAGE_SWAPPED); }

/* Of a float that the loops take. */
static inline size_t item_bytes(Storage storage) {
    return storage == STORAGE_F32 ? 4 : storage == STORAGE_F64 ? 8 : 2;
}

/* Of any number. */
static inline size_t stored_bytes(Storage storage) {
    static const uint8_t bytes[STORAGES] = {4, 8, 2, 2, 1, 1, 1, 2, 2, 4, 4, 8, 8};
    return bytes[unswapped(storage)];
}

/* For each float, in its lowest bytes. */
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
    bool smooth, counts_positions, gives_logarithms, takes_probabilities;
    int tally; /* of a loss: an index into `kernels` */
    Domain domains[MAX_PARAMETERS];
} Kernel;

extern const Kernel kernels[];

typedef struct {
    char *data;               /* NULL if absent */
    const ptrdiff_t *strides; /* in bytes, one per axis; 0 broadcasts */
    Storage storage;          /* it is converted on the way, unless this is its `loop_storage` */
} Operand;

typedef struct {
    int kernel; /* an index into `kernels` */
    Storage storage; /* of the floats in the loops. `run_job` widens it if an operand needs that */
    int ndim;
    const ptrdiff_t *shape;
    Operand operands[MAX_OPERANDS]; /* those with one value per row have stride 0 along the row */
    double parameters[MAX_PARAMETERS];

    /* Row kernels only. */
    uint64_t row_axes; /* bit a is set if axis a runs along a row; none: rows of one entry */
    int causal;        /* needs ndim >= 2, and the last axis as the only row axis */
    bool ignores;      /* the rows whose label is: */
    int64_t ignore_index;
} Job;

/* The type in which the loops take an operand. A mask or an index must have it already. */
static inline Storage loop_storage(const Job *job, int slot) {
    const Kernel *kernel = &kernels[job->kernel];
    if (kernel->masks >> slot & 1) return STORAGE_BOOL;
    if (kernel->indices >> slot & 1) return STORAGE_I64;
    return kernel->wide >> slot & 1 ? compute_storage(job->storage) : job->storage;
}

static inline size_t operand_bytes(const Job *job, int slot) {
    return stored_bytes(job->operands[slot].storage);
}

/* A two-dimensional view: `along` a row, and to the `next` row, in bytes. */
typedef struct {
    char *data;
    ptrdiff_t along, next;
} Grid;

/* Copies numbers into floats of another type, rounding once. The two must not overlap, and only
 * one may be swapped. */
void convert_grid(Grid to, Storage to_storage, Grid source, Storage source_storage, size_t rows,
                  size_t columns);

typedef int64_t Offset __attribute__((aligned(1)));

/* These check nothing: see abi/checks.h. Data needs no alignment, and a job may be empty. */
void run_job(const Job *job);
/* Segment i of the one row axis, from offsets[i] to offsets[i + 1], is a row. An operand with a value
 * per row has one for each segment along that axis. No optional operand is given, and the others have
 * the job's storage. Those with a value for each entry have the same strides. */
void run_segments(const Job *job, const Offset *offsets, size_t count);
/* The short way for an elementwise kernel on contiguous operands, of which there are MAX_OPERANDS. */
void run_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                    const double *parameters);

#ifdef __cplusplus
}
#endif
