// Where the scheduler finds the loops, by instruction set and then by precision.
#include "loops.h"

#define DECLARE(loops, Work, isa) extern const Loops<Work> loops##_##isa##_f32, loops##_##isa##_f64;
#define BOTH(loops, isa) {&loops##_##isa##_f32, &loops##_##isa##_f64}

#if defined(__x86_64__)
#define VARIANTS(loops) {BOTH(loops, generic), {}, BOTH(loops, avx2), BOTH(loops, avx512)}
#elif defined(__aarch64__)
#define VARIANTS(loops) {BOTH(loops, generic), BOTH(loops, neon)}
#else
#define VARIANTS(loops) {BOTH(loops, generic)}
#endif

#define DEFINE(table, loops, Work)                                                                 \
    DECLARE(loops, Work, generic) DECLARE(loops, Work, neon)                                       \
    DECLARE(loops, Work, avx2) DECLARE(loops, Work, avx512)                                        \
    const Loops<Work> *const table[ISA_COUNT][2] = VARIANTS(loops);

extern "C" {
DEFINE(elementwise_variants, elementwise_loops, Span)
DEFINE(row_variants, row_loops, Rows)
}
