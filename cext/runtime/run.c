/* Where every job starts. The formulas find table entries by rounding to nearest, so a caller's
 * other rounding mode is set aside for the time of the call. */
#include <float.h>
#include <math.h>

#include "float_mode.h"
#include "jobs.h"
#include "schedulers.h"

/* Cheaper than reading the control register, and it asks the unit that the kernels use. */
static inline bool rounds_to_nearest(void) {
    static const volatile float tiny = 0x1p-40f;
    float step = tiny;
    return 1 + step == 1 - step;
}

#define ROUNDING_TO_NEAREST(call)                                                                  \
    if (__builtin_expect(rounds_to_nearest(), true)) {                                             \
        call;                                                                                      \
    } else {                                                                                       \
        FloatMode callers;                                                                         \
        get_float_mode(&callers);                                                                  \
        round_to_nearest();                                                                        \
        call;                                                                                      \
        set_float_mode(&callers);                                                                  \
    }

/* Whether a 16-bit job has floats of another type, which its buffers would round. A result for each
 * row passes through none. */
static bool needs_float32(const Job *job) {
    const Kernel *kernel = &kernels[job->kernel];
    unsigned exempt = kernel->wide | kernel->unused | (kernel->per_row & ~0u << kernel->first_output);
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        if (!job->operands[slot].data || exempt >> slot & 1) continue;
        Storage own = unswapped(job->operands[slot].storage);
        if ((int)own < FLOAT_STORAGES && own != job->storage) return true;
    }
    return false;
}

/* Whether a float64 job has no use for its digits: its inputs are integers that float32 holds
 * exactly, its outputs are no wider than that, and its parameters are within that range. */
static bool fits_float32(const Job *job) {
    const Kernel *kernel = &kernels[job->kernel];
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        if (!job->operands[slot].data) continue;
        if (operand_bytes(job, slot) > (slot < kernel->first_output ? 2 : 4)) return false;
        if (kernel->wide >> slot & 1) return false;
    }
    for (int i = 0; i < kernel->parameter_count; i++) {
        double size = fabs(job->parameters[i]);
        if (size != 0 && size != INFINITY && (size < FLT_MIN || size > FLT_MAX)) return false;
    }
    return !kernel->counts_positions;
}

void run_job(const Job *job) {
    Job in_float32;
    if (job->storage != STORAGE_F32 && (job->storage == STORAGE_F64 ? fits_float32 : needs_float32)(job)) {
        in_float32 = *job;
        in_float32.storage = STORAGE_F32;
        job = &in_float32;
    }
    ROUNDING_TO_NEAREST((job->kernel < FIRST_ROW_KERNEL ? schedule_elementwise : schedule_rows)(job))
}

void run_segments(const Job *job, const Offset *offsets, size_t count) {
    ROUNDING_TO_NEAREST(schedule_segments(job, offsets, count))
}

void run_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                    const double *parameters) {
    ROUNDING_TO_NEAREST(schedule_contiguous(kernel, storage, data, n, parameters))
}
