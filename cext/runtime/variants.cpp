// Where the scheduler finds the loops, by instruction set and then by precision.
#include "copies.h"
#include "loops.h"
#include "ragged.h"

#if defined(__x86_64__)
#define VARIANTS(variant, loops) {variant(loops, generic), {}, variant(loops, avx2), variant(loops, avx512)}
#elif defined(__aarch64__)
#define VARIANTS(variant, loops) {variant(loops, generic), variant(loops, neon)}
#else
#define VARIANTS(variant, loops) {variant(loops, generic)}
#endif

#define DECLARE(loops, Loops, bits)                                                                \
    extern const Loops loops##_generic_##bits, loops##_neon_##bits, loops##_avx2_##bits,           \
        loops##_avx512_##bits;
#define ONE(loops, isa) &loops##_##isa##_f32
#define BOTH(loops, isa) {ONE(loops, isa), &loops##_##isa##_f64}

#define DEFINE(table, loops, Loops)                                                                \
    DECLARE(loops, Loops, f32) DECLARE(loops, Loops, f64)                                          \
    const Loops *const table[ISA_COUNT][2] = VARIANTS(BOTH, loops);

extern "C" {
DEFINE(elementwise_variants, elementwise_loops, SpanLoops)
DEFINE(row_variants, row_loops, RowLoops)
DECLARE(conversion_loops, Conversions, f32)
const Conversions *const conversion_variants[ISA_COUNT] = VARIANTS(ONE, conversion_loops);
DECLARE(copy_loops, Copies, f32)
const Copies *const copy_variants[ISA_COUNT] = VARIANTS(ONE, copy_loops);
DECLARE(ragged_loops, RaggedLoops, f32)
const RaggedLoops *const ragged_variants[ISA_COUNT] = VARIANTS(ONE, ragged_loops);
}
