#include "loss.h"

#include <math.h>
#include <stdlib.h>

/* A mean's weights are taken as they are if each is below this, and the divisor lies between it and
 * its reciprocal. A weight that is small enough to underflow then counts for nothing. */
static const double USUAL_WEIGHT = 0x1p40;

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

/* Of the axes that are not `taken`, the one with the logits' least stride, or -1. */
static int next_axis(const Job *job, uint64_t taken) {
    const ptrdiff_t *strides = job->operands[kernels[job->kernel].leader].strides;
    int next = -1;
    for (int axis = 0; axis < job->ndim; axis++) {
        if (job->shape[axis] == 1 || taken >> axis & 1) continue;
        if (next < 0 || llabs(strides[axis]) <= llabs(strides[next])) next = axis;
    }
    return next;
}

static bool axes_merge(const Job *job, int inner, int outer) {
    for (const Operand *each = job->operands; each < job->operands + MAX_OPERANDS; each++)
        if (each->data && each->strides[outer] != each->strides[inner] * job->shape[inner]) return false;
    return true;
}

static int longest_axis(const Job *job) {
    int longest = 0;
    for (int axis = 1; axis < job->ndim; axis++)
        if (job->shape[axis] >= job->shape[longest]) longest = axis;
    return longest;
}

/* For a loss without an axis. A long row is quickest, so it goes on until some operand must start
 * anew. If that is soon, there would be nearly as many sums as entries. */
static void choose_rows(Job *job) {
    enum { SHORT_ROW = 16 };
    ptrdiff_t length = 1;
    job->row_axes = 0;
    for (int inner = -1, axis; (axis = next_axis(job, job->row_axes)) >= 0; inner = axis) {
        if (inner >= 0 && !axes_merge(job, inner, axis)) {
            if (length < SHORT_ROW) job->row_axes = (uint64_t)1 << longest_axis(job);
            return;
        }
        job->row_axes |= (uint64_t)1 << axis;
        length *= job->shape[axis];
    }
}

static ptrdiff_t count_rows(const Job *job) {
    ptrdiff_t rows = 1;
    for (int axis = 0; axis < job->ndim; axis++)
        rows *= job->row_axes >> axis & 1 ? 1 : job->shape[axis];
    return rows;
}

/* The output that gets one sum for each row. */
static Operand *row_sums(Job *job) {
    return &job->operands[31 - __builtin_clz(kernels[job->kernel].per_row)];
}

/* Makes contiguous memory that output, in the order of the logits, so that axes which merge there
 * still do. `strides` must last as long as the job. */
static void put_sums_in(Job *job, char *sums, ptrdiff_t *strides) {
    Storage storage = compute_storage(job->storage);
    ptrdiff_t step = (ptrdiff_t)item_bytes(storage);
    uint64_t taken = job->row_axes;
    for (int axis = 0; axis < job->ndim; axis++) strides[axis] = 0;
    for (int axis; (axis = next_axis(job, taken)) >= 0; taken |= (uint64_t)1 << axis) {
        strides[axis] = step;
        step *= job->shape[axis];
    }
    *row_sums(job) = (Operand){sums, strides, storage};
}

void tally_rows(const Job *job, char *terms) {
    Job tally = *job;
    ptrdiff_t strides[MAX_DIMS];
    put_sums_in(&tally, terms, strides);
    tally.kernel = kernels[job->kernel].tally;
    /* It reads no logits, so targets for each entry had better decide the order of the work. */
    const Kernel *kernel = &kernels[tally.kernel];
    if (!kernel->indices) tally.operands[kernel->leader] = tally.operands[kernel->leader + 1];
    run_job(&tally);
}

static int check_weights(const Job *job, LossOptions options) {
    const LossRules *rules = &loss_rules[job->kernel];
    unsigned may_be_negative = options.is_mean ? 0 : rules->signed_unless_mean;
    unsigned may_need_scaling = options.is_mean && !options.is_scaled ? rules->in_divisor : 0;
    int outcome = FASTACT_OK;
    for (unsigned slots = kernels[job->kernel].nonnegative; slots; slots &= slots - 1) {
        int slot = __builtin_ctz(slots);
        if (!job->operands[slot].data) continue;
        if (may_need_scaling >> slot & 1) {
            /* -0 may be all that narrowing has left of a negative weight: the caller must look. */
            Range usual = {.limit = USUAL_WEIGHT, .lacks_minus_zero = true};
            if (all_within(job, slot, usual)) continue;
            outcome = NEEDS_SCALING;
        }
        Range allowed = {.limit = INFINITY, .is_signed = may_be_negative >> slot & 1};
        if (!all_within(job, slot, allowed)) return FASTACT_BAD_PARAMETER;
    }
    return outcome;
}

static bool has_weighted_divisor(const Job *job) {
    for (unsigned slots = loss_rules[job->kernel].in_divisor; slots; slots &= slots - 1)
        if (job->operands[__builtin_ctz(slots)].data) return true;
    return false;
}

/* `room` holds one number for each of the `rows`. The tally goes there, since nothing of the
 * caller's may be written before the targets have passed. */
static int tally_and_run(Job *job, LossOptions options, char *room, ptrdiff_t rows, double *loss) {
    bool are_doubles = job->storage == STORAGE_F64;
    double divisor = (double)rows;
    if (!options.trusts_targets) {
        tally_rows(job, room);
        divisor = pairwise_sum(room, rows, are_doubles);
        if (!isfinite(divisor)) return FASTACT_BAD_LABEL;
    }
    if (!options.is_mean) divisor = 1;
    bool is_usual = divisor > 1 / USUAL_WEIGHT && divisor < USUAL_WEIGHT;
    if (!is_usual && !options.is_scaled && has_weighted_divisor(job)) return NEEDS_SCALING;

    ptrdiff_t strides[MAX_DIMS];
    if (!row_sums(job)->data) put_sums_in(job, room, strides);
    double grad = are_doubles ? job->parameters[0] : (float)job->parameters[0];
    job->parameters[0] = divisor ? grad / divisor : 0;
    run_job(job);
    if (loss) *loss = divisor ? pairwise_sum(row_sums(job)->data, rows, are_doubles) / divisor : 0;
    return FASTACT_OK;
}

int run_loss(const Job *given, LossOptions options, double *loss) {
    Job job = *given;
    if (!loss_rules[job.kernel].has_axis) choose_rows(&job);
    int outcome = check_weights(&job, options);
    if (outcome != FASTACT_OK) return outcome;

    ptrdiff_t rows = count_rows(&job), bytes;
    if (__builtin_mul_overflow(rows, item_bytes(compute_storage(job.storage)), &bytes))
        return FASTACT_BAD_SIZE;
    double on_stack[256];
    char *room = (size_t)bytes <= sizeof on_stack ? (char *)on_stack : malloc((size_t)bytes);
    if (!room) return FASTACT_NO_MEMORY;
    outcome = tally_and_run(&job, options, room, rows, loss);
    if (room != (char *)on_stack) free(room);
    return outcome;
}
