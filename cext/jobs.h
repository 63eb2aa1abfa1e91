/* The private way into libfastact, shared by the public C entry points and the NumPy extension.
 *
 * Nothing here is checked. Callers make sure that parameters lie in their domains, and that each
 * output either is an input, element for element, or shares no memory with any other operand.
 * Data needs no alignment, and a job may be empty.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_DIMS = 64, MAX_OPERANDS = 8, MAX_PARAMETERS = 3 };

/* How numbers lie in memory. The 16-bit types are computed in float32. */
typedef enum { STORAGE_F32, STORAGE_F64, STORAGE_F16, STORAGE_BF16 } Storage;

static inline size_t item_bytes(Storage storage) {
    return storage == STORAGE_F32 ? 4 : storage == STORAGE_F64 ? 8 : 2;
}

/* The operands of an elementwise kernel: its inputs and outputs in the catalogue's order. */
enum { INPUT_0, INPUT_1, INPUT_2, BIAS, OUTPUT_0, OUTPUT_1, ELEMENTWISE_OPERANDS };

/* The operands of a row kernel. Those with one value per row have stride 0 along the row. */
enum {
    ROW_X,      /* the forward's input; its output for a _backward_from_output */
    ROW_GRAD,   /* the incoming gradient; the target probabilities for cross_entropy_soft */
    ROW_BIAS,   /* optional, prelu_backward alone: added to x */
    ROW_MASK,   /* optional, uint8_t: 0 leaves an entry out */
    ROW_OUT,
    ROW_FACTOR, /* per row: logsumexp's incoming gradient, or prelu's weight */
    ROW_LABELS, /* per row, int64_t: in range, or equal to ignore_index */
    ROW_RESULT, /* per row, written as result_storage: logsumexp, the loss, or dweight */
    ROW_OPERANDS
};

/* hardmax and cross_entropy tell at most this many entries of a row apart, unless in float64. */
#define MAX_POSITIONS 0x7f000000

typedef struct {
    char *data;               /* NULL if absent */
    const ptrdiff_t *strides; /* in bytes, one per axis; 0 broadcasts */
} Operand;

typedef struct {
    int kernel; /* an index into the catalogue's KERNELS or ROW_KERNELS */
    Storage storage;
    int ndim;
    const ptrdiff_t *shape;
    Operand operands[MAX_OPERANDS];
    double parameters[MAX_PARAMETERS];

    /* Row kernels only. */
    uint64_t row_axes; /* bit a is set if axis a runs along a row; none: rows of one entry */
    Storage result_storage; /* `storage`, or its compute type */
    int causal; /* needs ndim >= 2, and the last axis as the only row axis */
    int64_t ignore_index;
} Job;

/* Both order and merge the axes themselves, and use the thread pool where that pays. */
void fastact_private_elementwise(const Job *job);
void fastact_private_rows(const Job *job);

/* The short way for contiguous operands: ELEMENTWISE_OPERANDS pointers, two parameters. */
void fastact_private_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                                const double *parameters);

#ifdef __cplusplus
}
#endif
