#include "checked.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "call.h"

uint32_t fastact_abi_version(void) { return FASTACT_ABI_VERSION; }

const char *fastact_status_string(fastact_status status) {
    switch (status) {
    case FASTACT_OK: return "success";
    case FASTACT_NULL_POINTER: return "a buffer is NULL";
    case FASTACT_OVERLAP: return "an output overlaps itself, another output, or part of an input";
    case FASTACT_BAD_SIZE: return "the sizes or strides are too large";
    case FASTACT_BAD_PARAMETER: return "a parameter is outside its domain";
    case FASTACT_BAD_LABEL: return "a label is neither a class nor ignore_index";
    }
    return "unknown status";
}

static double rounded(Storage storage, double value) {
    return storage == STORAGE_F64 ? value : (float)value;
}

/* A table, because a switch's indirect jump would be a good part of a small call's time. */
static bool in_domain(Domain domain, double value) {
    static const struct {
        double lowest, highest;
        bool has_zero;
    } RANGES[] = {
        [FINITE] = {-DBL_MAX, DBL_MAX, true}, [NONZERO] = {-DBL_MAX, DBL_MAX, false},
        [NONNEGATIVE] = {0, DBL_MAX, true},   [POSITIVE] = {0, DBL_MAX, false},
        [ANY] = {-INFINITY, INFINITY, true},  [NOT_BELOW_PREVIOUS] = {-INFINITY, INFINITY, true},
    };
    return value >= RANGES[domain].lowest && value <= RANGES[domain].highest &&
           (RANGES[domain].has_zero || value != 0);
}

static inline bool accepts(Elementwise kernel, double p0, double p1) {
    p0 = rounded(kernel.storage, p0);
    p1 = rounded(kernel.storage, p1);
    return in_domain(kernel.domains[0], p0) && in_domain(kernel.domains[1], p1) &&
           (kernel.domains[1] != NOT_BELOW_PREVIOUS || p1 >= p0);
}

static inline fastact_status run(const Call *call, void (*runner)(const Job *)) {
    fastact_status status = call_check(call);
    if (status == FASTACT_OK && call_has_work(call)) runner(&call->job);
    return status;
}

/* ---- Elementwise ---- */

static bool overlap_in_part(uintptr_t a, uintptr_t b, size_t bytes) {
    return a != b && (a - b < bytes || b - a < bytes);
}

/* Small calls come this way, so it does without a Call. */
fastact_status checked_contiguous(Elementwise kernel, const void *first, const void *second,
                                  void *out, size_t n, double p0, double p1) {
    if (!accepts(kernel, p0, p1)) return FASTACT_BAD_PARAMETER;
    if (n == 0) return FASTACT_OK;
    ptrdiff_t bytes;
    if (__builtin_mul_overflow(n, item_bytes(kernel.storage), &bytes)) return FASTACT_BAD_SIZE;
    if (!first || !second || !out) return FASTACT_NULL_POINTER;
    if (overlap_in_part((uintptr_t)first, (uintptr_t)out, (size_t)bytes) ||
        overlap_in_part((uintptr_t)second, (uintptr_t)out, (size_t)bytes))
        return FASTACT_OVERLAP;
    char *data[ELEMENTWISE_OPERANDS] = {
        [INPUT_0] = (char *)first,
        [INPUT_1] = kernel.inputs > 1 ? (char *)second : NULL,
        [OUTPUT_0] = out,
    };
    fastact_private_contiguous(kernel.index, kernel.storage, data, n, (double[]){p0, p1});
    return FASTACT_OK;
}

fastact_status checked_strided(Elementwise kernel, const Matrix *matrices, const void *const *bias,
                               size_t rows, size_t cols, double p0, double p1) {
    if (!accepts(kernel, p0, p1)) return FASTACT_BAD_PARAMETER;
    Call call;
    call_begin(&call, kernel.index, kernel.storage, 1, rows, cols);
    for (int i = 0; i < kernel.inputs; i++, matrices++)
        call_add_strided(&call, INPUT_0 + i, READ, matrices->data, matrices->stride);
    for (int i = 0; i < kernel.outputs; i++, matrices++)
        call_add_strided(&call, OUTPUT_0 + i, WRITE, matrices->data, matrices->stride);
    if (bias) call_add_dense(&call, BIAS, READ, *bias, LAST);
    call.job.parameters[0] = p0;
    call.job.parameters[1] = p1;
    return run(&call, fastact_private_elementwise);
}

fastact_status checked_prelu(Elementwise kernel, const void *x, const void *weight,
                             const void *const *bias, void *y, size_t outer, size_t channels,
                             size_t inner) {
    Call call;
    call_begin(&call, kernel.index, kernel.storage, outer, channels, inner);
    call_add_dense(&call, INPUT_0, READ, x, ALL_AXES);
    call_add_dense(&call, INPUT_1, READ, weight, MIDDLE);
    if (bias) call_add_dense(&call, BIAS, READ, *bias, MIDDLE);
    call_add_dense(&call, OUTPUT_0, WRITE, y, ALL_AXES);
    return run(&call, fastact_private_elementwise);
}

/* ---- Rows ---- */

fastact_status checked_prelu_backward(Rowwise kernel, const void *grad, const void *x,
                                      const void *weight, const void *const *bias, void *dx,
                                      void *dweight, size_t outer, size_t channels, size_t inner) {
    Call call;
    call_begin(&call, kernel.index, kernel.storage, outer, channels, inner);
    call.job.row_axes = FIRST | LAST;
    call_add_dense(&call, ROW_GRAD, READ, grad, ALL_AXES);
    call_add_dense(&call, ROW_X, READ, x, ALL_AXES);
    call_add_dense(&call, ROW_FACTOR, READ, weight, MIDDLE);
    if (bias) call_add_dense(&call, ROW_BIAS, READ, *bias, MIDDLE);
    call_add_dense(&call, ROW_OUT, WRITE, dx, ALL_AXES);
    call_add_dense(&call, ROW_RESULT, WRITE, dweight, MIDDLE);
    return run(&call, fastact_private_rows);
}

static bool is_too_long(Rowwise kernel, size_t len) {
    return kernel.counts_positions && kernel.storage != STORAGE_F64 && len > MAX_POSITIONS;
}

static inline fastact_status run_scaled(Call *call, double scale) {
    if (!in_domain(POSITIVE, rounded(call->job.storage, scale))) return FASTACT_BAD_PARAMETER;
    call->job.parameters[0] = scale;
    return run(call, fastact_private_rows);
}

fastact_status checked_rows(Rowwise kernel, const void *grad, const void *x, void *out,
                            size_t outer, size_t len, size_t inner, double scale) {
    if (is_too_long(kernel, len)) return FASTACT_BAD_SIZE;
    Call call;
    call_begin(&call, kernel.index, kernel.storage, outer, len, inner);
    call.job.row_axes = MIDDLE;
    call_add_dense(&call, ROW_X, READ, x, ALL_AXES);
    if (kernel.takes_grad && kernel.reduces)
        call_add_dense(&call, ROW_FACTOR, READ, grad, FIRST | LAST);
    else if (kernel.takes_grad)
        call_add_dense(&call, ROW_GRAD, READ, grad, ALL_AXES);
    if (kernel.reduces && !kernel.takes_grad)
        call_add_dense(&call, ROW_RESULT, WRITE, out, FIRST | LAST);
    else
        call_add_dense(&call, ROW_OUT, WRITE, out, ALL_AXES);
    return run_scaled(&call, scale);
}

fastact_status checked_masked(Rowwise kernel, const Matrix *matrices, size_t batch, size_t rows,
                              size_t cols, size_t mask_batch_stride, double scale, int causal) {
    const Matrix grad = matrices[0], x = matrices[1], mask = matrices[2], out = matrices[3];
    Call call;
    call_begin(&call, kernel.index, kernel.storage, batch, rows, cols);
    call.job.row_axes = LAST;
    call.job.causal = causal != 0;
    call_add_strided(&call, ROW_X, READ, x.data, x.stride);
    if (mask.data) call_add_mask(&call, mask.data, mask_batch_stride, mask.stride);
    if (kernel.takes_grad && kernel.reduces)
        call_add_dense(&call, ROW_FACTOR, READ, grad.data, FIRST | MIDDLE);
    else if (kernel.takes_grad)
        call_add_strided(&call, ROW_GRAD, READ, grad.data, grad.stride);
    if (kernel.reduces && !kernel.takes_grad)
        call_add_dense(&call, ROW_RESULT, WRITE, out.data, FIRST | MIDDLE);
    else
        call_add_strided(&call, ROW_OUT, WRITE, out.data, out.stride);
    return run_scaled(&call, scale);
}

fastact_status checked_cross_entropy(Rowwise kernel, const void *logits, const void *targets,
                                     void *losses, void *dlogits, size_t rows, size_t classes,
                                     double smoothing, const int64_t *ignore_index, int mean) {
    double fraction = rounded(kernel.storage, smoothing);
    if (!in_domain(NONNEGATIVE, fraction) || fraction > 1) return FASTACT_BAD_PARAMETER;
    if (is_too_long(kernel, classes)) return FASTACT_BAD_SIZE;
    Call call;
    call_begin(&call, kernel.index, kernel.storage, 1, rows, classes);
    call.job.row_axes = LAST;
    call_add_dense(&call, ROW_X, READ, logits, ALL_AXES);
    if (ignore_index)
        call_add_labels(&call, targets);
    else
        call_add_dense(&call, ROW_GRAD, READ, targets, ALL_AXES);
    call_add_dense(&call, ROW_RESULT, WRITE, losses, FIRST | MIDDLE);
    call_add_dense(&call, ROW_OUT, WRITE, dlogits, ALL_AXES);
    fastact_status status = call_check(&call);
    if (status != FASTACT_OK || rows == 0) return status;

    size_t counted = rows;
    if (ignore_index) {
        call.job.ignore_index = *ignore_index;
        for (size_t row = 0; row < rows; row++) {
            int64_t label;
            memcpy(&label, (const char *)targets + row * sizeof label, sizeof label);
            if (label == *ignore_index)
                counted--;
            else if ((uint64_t)label >= classes)
                return FASTACT_BAD_LABEL;
        }
    }
    call.job.parameters[0] = 1 - smoothing;
    call.job.parameters[1] = classes ? smoothing / (double)classes : 0;
    call.job.parameters[2] = mean && counted ? 1 / (double)counted : 1;
    fastact_private_rows(&call.job);
    return FASTACT_OK;
}
