/* Where every job starts. The formulas find table entries by rounding to nearest, so a caller's
 * other rounding mode is set aside for the time of the call. */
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

void run_job(const Job *job) {
    ROUNDING_TO_NEAREST((job->kernel < FIRST_ROW_KERNEL ? schedule_elementwise : schedule_rows)(job))
}

void run_contiguous(int kernel, Storage storage, char *const *data, size_t n,
                    const double *parameters) {
    ROUNDING_TO_NEAREST(schedule_contiguous(kernel, storage, data, n, parameters))
}
