// The baseline: 16-byte registers with no FMA. On x86-64 that is SSE2.
#pragma once
#include "portable.h"

#include "plain_memory.h"

namespace {
namespace reg {

constexpr bool FUSED = false;

inline Reals where(Flags flags, Reals a, Reals b) {
    return (Reals)((flags & (Flags)a) | (~flags & (Flags)b));
}
inline Reals fma(Reals a, Reals b, Reals c) { return a * b + c; }

#ifdef __x86_64__
#define X86(name) PICK(_mm_##name##_ps, _mm_##name##_pd)
inline bool any(Flags a, Flags b) { return X86(movemask)((Reals)(a | b)) != 0; }
inline Reals sqrt(Reals a) { return X86(sqrt)(a); }
inline Reals at_least(Reals a, Reals limit) { return X86(max)(limit, a); }
inline Reals at_most(Reals a, Reals limit) { return X86(min)(limit, a); }
#else
inline bool any(Flags a, Flags b) {
    a |= b;
    return (a[0] | a[1] | PICK(a[2] | a[3], 0)) != 0;
}
inline Reals sqrt(Reals a) {
    for (int i = 0; i < REGISTER_LANES; i++) a[i] = PICK(__builtin_sqrtf, __builtin_sqrt)(a[i]);
    return a;
}
inline Reals at_least(Reals a, Reals limit) { return where(less(a, limit), limit, a); }
inline Reals at_most(Reals a, Reals limit) { return where(less(limit, a), limit, a); }
#endif

#if !VARIANT_DOUBLE
constexpr word REBIAS = (127 - 15) << 23;  // from float16's exponent to float32's

inline Reals from_float16(Halves a) {
    Words bits = widen(a), size = (bits & 0x7fff) << 13;
    Reals normal = (Reals)(size + REBIAS);
    Reals subnormal = (Reals)(size + REBIAS + (1 << 23)) - 0x1p-14f;
    Reals finite = where(less(normal, splat(0x1p-14f)), subnormal, normal);
    Reals value = where(less(normal, splat(0x1p16f)), finite, (Reals)(size | 0x7f800000));
    return (Reals)((Words)value | (bits & 0x8000) << 16);
}

inline Halves to_float16(Reals a) {
    Reals size = at_most((Reals)((Words)a & ~SIGN_BIT), splat(0x1p16f));
    Words normal = ((Words)size - REBIAS + 0xfff + ((Words)size >> 13 & 1)) >> 13;
    Words subnormal = (Words)(size + 0.5f) - (Words)splat(0.5f);  // the sum rounds to 2**-24
    Reals bits = where(less(size, splat(0x1p-14f)), (Reals)subnormal, (Reals)normal);
    bits = where(unequal(a, a), (Reals)(Words{} + 0x7e00), bits);
    return narrow((Words)bits | ((Words)a & SIGN_BIT) >> 16);
}
#endif

}  // namespace reg
}  // namespace
