// Where the scheduler finds the loops, by instruction set and then by precision.
#include "loops.h"

#define DECLARE(loops, Loops, isa) extern const Loops loops##_##isa##_f32, loops##_##isa##_f64;
#define BOTH(loops, isa) {&loops##_##isa##_f32, &loops##_##isa##_f64}

#if defined(__x86_64__)
#define VARIANTS(loops) {BOTH(loops, generic), {}, BOTH(loops, avx2), BOTH(loops, avx512)}
#elif defined(__aarch64__)
#define VARIANTS(loops) {BOTH(loops, generic), BOTH(loops, neon)}
#else
#define VARIANTS(loops) {BOTH(loops, generic)}
#endif

#define DEFINE(table, loops, Loops)                                                                \
    DECLARE(loops, Loops, generic) DECLARE(loops, Loops, neon)                                       \
    DECLARE(loops, Loops, avx2) DECLARE(loops, Loops, avx512)                                        \
    const Loops *const table[ISA_COUNT][2] = VARIANTS(loops);

extern "C" {
DEFINE(elementwise_variants, elementwise_loops, SpanLoops)
DEFINE(row_variants, row_loops, RowLoops)
}
