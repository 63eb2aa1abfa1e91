/* The public entry points, one function for each form of signature. They check, then run a job. */
#pragma once
#include <stdbool.h>

#include "fastact.h"
#include "jobs.h"

/* As in the catalogue. */
typedef enum { FINITE, POSITIVE, NONNEGATIVE, NONZERO, ANY, NOT_BELOW_PREVIOUS } Domain;

/* These two fit in a register. */
typedef struct {
    uint16_t index;
    uint8_t storage, inputs, outputs, domains[2];
} Elementwise;

typedef struct {
    uint16_t index;
    uint8_t storage;
    bool takes_grad;
    bool reduces;          /* the forward gives, and the backward takes, one value per row */
    bool counts_positions; /* so MAX_POSITIONS applies */
} Rowwise;

typedef struct {
    const void *data;
    size_t stride;
} Matrix;

/* A kernel with one input gets it twice. */
fastact_status checked_contiguous(Elementwise kernel, const void *first, const void *second,
                                  void *out, size_t n, double p0, double p1);

/* `matrices` lists the inputs, then the outputs. Here and below, `bias` points to the caller's
 * argument, or is NULL if the signature has none. */
fastact_status checked_strided(Elementwise kernel, const Matrix *matrices, const void *const *bias,
                               size_t rows, size_t cols, double p0, double p1);

fastact_status checked_prelu(Elementwise kernel, const void *x, const void *weight,
                             const void *const *bias, void *y, size_t outer, size_t channels,
                             size_t inner);

fastact_status checked_prelu_backward(Rowwise kernel, const void *grad, const void *x,
                                      const void *weight, const void *const *bias, void *dx,
                                      void *dweight, size_t outer, size_t channels, size_t inner);

fastact_status checked_rows(Rowwise kernel, const void *grad, const void *x, void *out,
                            size_t outer, size_t len, size_t inner, double scale);

/* `matrices` lists grad, x, the mask and the output. */
fastact_status checked_masked(Rowwise kernel, const Matrix *matrices, size_t batch, size_t rows,
                              size_t cols, size_t mask_batch_stride, double scale, int causal);

/* `targets` are labels if there is an `ignore_index`, and otherwise probabilities. */
fastact_status checked_cross_entropy(Rowwise kernel, const void *logits, const void *targets,
                                     void *losses, void *dlogits, size_t rows, size_t classes,
                                     double smoothing, const int64_t *ignore_index, int mean);
