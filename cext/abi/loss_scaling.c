#include "loss_scaling.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Contiguous numbers of the compute type, which need not be aligned. */
typedef struct {
    char *data; /* NULL if absent */
    size_t count;
    bool are_doubles;
} Numbers;

/* What to divide each kind of weight by, as a power of two. */
typedef struct {
    int samples, classes;
} Exponents;

static double number_at(Numbers numbers, size_t i) {
    float narrow;
    double wide;
    if (numbers.are_doubles) {
        memcpy(&wide, numbers.data + i * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, numbers.data + i * sizeof narrow, sizeof narrow);
    return narrow;
}

static void set_number(Numbers numbers, size_t i, double wide) {
    float narrow = (float)wide;
    if (numbers.are_doubles) memcpy(numbers.data + i * sizeof wide, &wide, sizeof wide);
    else memcpy(numbers.data + i * sizeof narrow, &narrow, sizeof narrow);
}

/* The operand in the one slot of a set, which may be empty. */
static Numbers numbers_in(const Call *call, unsigned slots) {
    Numbers numbers = {.are_doubles = call->job.storage == STORAGE_F64};
    if (slots & call->present) {
        int slot = __builtin_ctz(slots);
        numbers.data = call->job.operands[slot].data;
        numbers.count = call->spans[slot] / operand_bytes(&call->job, slot);
    }
    return numbers;
}

/* Only what counts in the divisor has a say: an ignored row or an absent class may weigh anything.
 * `samples` holds each sample's weight, 0 if it is ignored, and NaN if its targets are invalid. */
static bool find_exponents(Numbers samples, Numbers classes, const char *labels, Exponents *found) {
    enum { NONE = 4 * DBL_MIN_EXP };
    int of_sample = NONE, of_class = NONE, of_product = NONE;
    for (size_t i = 0; i < samples.count; i++) {
        double sample = number_at(samples, i), class_weight = 1;
        if (isnan(sample)) return false;
        if (sample && classes.data) {
            int64_t label;
            memcpy(&label, labels + i * sizeof label, sizeof label);
            class_weight = number_at(classes, (size_t)label);
        }
        if (!sample || !class_weight) continue;
        int s = ilogb(sample), c = ilogb(class_weight);
        of_sample = s > of_sample ? s : of_sample;
        of_class = c > of_class ? c : of_class;
        of_product = s + c > of_product ? s + c : of_product;
    }
    /* The greatest product becomes about 1. If the heaviest samples have the lightest classes, both
     * kinds must then exceed 1, and they share that excess equally. */
    int excess = of_sample + of_class - of_product;
    found->classes = of_product == NONE ? 0 : of_class - excess / 2;
    found->samples = of_product == NONE ? 0 : of_product - found->classes;
    return true;
}

/* Points the job's operand at a scaled copy in `room`. One that does not count may overflow, and
 * is kept finite. */
static void scale(Job *job, unsigned slots, Numbers weights, int exponent, char *room) {
    if (!weights.data) return;
    Numbers copy = {room, weights.count, weights.are_doubles};
    double largest = weights.are_doubles ? DBL_MAX : FLT_MAX;
    for (size_t i = 0; i < weights.count; i++) {
        double scaled = ldexp(number_at(weights, i), -exponent);
        set_number(copy, i, scaled < largest ? scaled : largest);
    }
    job->operands[__builtin_ctz(slots)].data = room;
}

/* The caller's terms, if it asked for them, are to hold its own weights and not the scaled ones. */
static void unscale_terms(const Call *call, int exponent) {
    const Kernel *kernel = &kernels[call->job.kernel];
    Numbers terms = numbers_in(call, 1u << kernel->first_output);
    for (size_t i = 0; i < terms.count; i++) set_number(terms, i, ldexp(number_at(terms, i), exponent));
}

fastact_status run_scaled_mean(const Call *call, double *loss) {
    Job job = call->job;
    const Kernel *kernel = &kernels[job.kernel];
    const LossRules *rules = &loss_rules[job.kernel];
    unsigned class_slots = rules->in_divisor & kernel->columns;
    unsigned sample_slots = rules->in_divisor & ~kernel->columns;
    Numbers classes = numbers_in(call, class_slots), samples = numbers_in(call, sample_slots);

    size_t size = item_bytes(compute_storage(job.storage));
    size_t rows = rules->has_axis ? (size_t)(job.shape[0] * job.shape[2]) : samples.count;
    char *room = calloc(rows + classes.count + 1, size);
    if (!room) return FASTACT_NO_MEMORY;

    Numbers counted = samples; /* without an axis, only a weight of 0 ignores a sample */
    if (rules->has_axis) {
        Job unweighted = job;
        if (class_slots) unweighted.operands[__builtin_ctz(class_slots)].data = NULL;
        tally_rows(&unweighted, room);
        counted = (Numbers){room, rows, samples.are_doubles};
    }
    const char *labels = kernel->indices ? job.operands[__builtin_ctz(kernel->indices)].data : NULL;
    Exponents exponents;
    fastact_status status = FASTACT_BAD_LABEL;
    if (find_exponents(counted, classes, labels, &exponents)) {
        scale(&job, sample_slots, samples, exponents.samples, room);
        scale(&job, class_slots, classes, exponents.classes, room + rows * size);
        status = run_loss(&job, (LossOptions){.is_mean = true, .is_scaled = true}, loss);
        if (status == FASTACT_OK) unscale_terms(call, exponents.samples + exponents.classes);
    }
    free(room);
    return status;
}
